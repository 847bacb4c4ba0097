import { commands, type CommentThread, type Disposable, env, type Uri, window } from "vscode";
import type { Waiting } from "./approvals/inbox.ts";
import { askInQuickPick, pickWaiting } from "./approvals/view.ts";
import { accountOf } from "./approvals/wording.ts";
import { applyPatch, isPatch } from "./chat/code-blocks.ts";
import { fileMention, selectionMention } from "./chat/mentions.ts";
import { reporting } from "./editor/messages.ts";
import { remove, rename, showHistory } from "./history.ts";
import type { Parts } from "./parts.ts";
import { routineCommands } from "./routines/commands.ts";
import { allowRegistries, setUpModel } from "./setup.ts";

/** Every command of the manifest. */
export function registerCommands(parts: Parts): Disposable[] {
  const { agent, chat, view, inbox, diffs, log } = parts;
  const used = (): { id: string; title: string } => {
    if (!chat.current || chat.current.transcript.isEmpty) throw new Error("This session has no messages yet.");
    return { id: chat.current.id, title: chat.current.details.title };
  };
  const actions: Record<string, (argument?: never) => unknown> = {
    openChat: () => view.focus(),
    newSession: () => view.focus().then(() => chat.newSession()),
    showHistory: () => showHistory(chat, () => view.focus()),
    renameSession: () => rename(chat, used()),
    deleteSession: () => remove(chat, used()),
    stop: () => chat.current?.stop(),
    addSelection: () => view.focus(window.activeTextEditor ? [selectionMention(window.activeTextEditor)] : []),
    addFile: (clicked?: Uri) =>
      view.focus([clicked ?? window.activeTextEditor?.document.uri ?? []].flat().map(fileMention)),
    applyPatch: () => applyFoundPatch(parts),
    setUpModel: () => setUpModel(chat).then(() => view.focus()),
    allowRegistries: () => allowRegistries(chat),
    restart: () => agent.restart(),
    showLog: () => log.show(),
    "approvals.allow": (id?: string) =>
      id && (inbox.get(id)?.approval.plan.type === "question" ? review(parts, id) : inbox.answer(id, "allow-once")),
    "approvals.deny": (id?: string) => id && inbox.answer(id, "reject-once"),
    "approvals.review": (id?: string) => review(parts, id),
    "review.acceptHunk": (bar?: CommentThread) => diffs.markHunk("accepted", bar),
    "review.rejectHunk": (bar?: CommentThread) => diffs.markHunk("rejected", bar),
    "review.acceptFile": (uri?: Uri) => diffs.markFile("accepted", uri),
    "review.rejectFile": (uri?: Uri) => diffs.markFile("rejected", uri),
    ...routineCommands(parts),
  };
  return Object.entries(actions).map(([name, action]) =>
    commands.registerCommand(
      `palyra.${name}`,
      reporting((argument?: never) => {
        agent.start();
        return action(argument);
      }),
    ),
  );
}

/** Takes the selection or the active file if that is a patch, and else the clipboard. */
async function applyFoundPatch({ chat, view }: Parts): Promise<void> {
  const editor = window.activeTextEditor;
  const open = editor ? [editor.document.getText(editor.selection)] : [];
  if (editor?.document.languageId === "diff" || editor?.document.isUntitled) open.push(editor.document.getText());
  const patch = [...open, await env.clipboard.readText(), editor?.document.getText() ?? ""].find(isPatch);
  if (!patch) throw new Error("There is no patch in the active file or the clipboard. Open or copy a diff first.");
  await view.focus();
  await applyPatch(chat, patch);
}

/** Shows all that an approval is about, with every answer to it. */
async function review(parts: Parts, id: string | undefined): Promise<void> {
  const { inbox, diffs } = parts;
  const waiting = id ? inbox.get(id) : await pickWaiting(inbox);
  if (!waiting) return;
  const [file] = waiting.files;
  if (file) await diffs.open(waiting, file, "front");
  return waiting.isOwn ? showCard(parts, waiting) : askOfOtherProcess(parts, waiting);
}

async function showCard({ chat, view }: Parts, { approval }: Waiting): Promise<void> {
  if (chat.current?.id !== approval.session_id) await chat.open({ id: approval.session_id, root: approval.cwd });
  await view.focus();
}

async function askOfOtherProcess({ inbox, documents }: Parts, waiting: Waiting): Promise<void> {
  const { approval, files } = waiting;
  if (files.length === 0) {
    const name = approval.plan.type === "command" ? "command.sh" : "request.txt";
    await documents.openText(approval.id, name, accountOf(approval));
  }
  await askInQuickPick(inbox, waiting);
}
