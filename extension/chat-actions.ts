import { resolve } from "node:path";
import { commands, env, FileType, Range, Uri, workspace } from "vscode";
import { ErrorCodes, type MessageConnection, type NotificationType, ResponseError } from "vscode-jsonrpc";
import { failureOf } from "./agent/failure.ts";
import { textPrompt } from "./chat/blocks.ts";
import { useCode } from "./chat/code-blocks.ts";
import { findMentions, toPrompt } from "./chat/mentions.ts";
import type { RemedyId } from "./chat/remedies.ts";
import { reporting } from "./editor/messages.ts";
import type { Parts } from "./parts.ts";
import { toHost } from "./protocol.ts";
import { SCHEMES } from "./review/documents.ts";
import { warnIfNoSandbox } from "./sandbox.ts";

/** Does what the user asks for in the chat view. */
export function serveChat(webview: MessageConnection, parts: Parts): void {
  const { chat, inbox } = parts;
  const on = <Params>(type: NotificationType<Params>, action: (params: Params) => unknown): void => {
    webview.onNotification(type.method, reporting(action));
  };

  webview.onRequest(toHost.send, ({ text, attachments }) =>
    toPrompt(text, attachments)
      .then((prompt) => chat.send(prompt))
      .catch(refuse),
  );
  webview.onRequest(toHost.findMentions, ({ query }, cancellation) => {
    const outdated = new AbortController();
    cancellation.onCancellationRequested(() => outdated.abort());
    return findMentions(query, parts.ripgrep() ?? "rg", outdated.signal).catch(refuse);
  });
  on(toHost.stop, () => chat.current?.stop());
  on(toHost.pick, async ({ picker, value }) => {
    const session = chat.current;
    await session?.pick(picker, value);
    if (session && picker === "mode" && value === "auto") await warnIfNoSandbox(await chat.connection(), session.root);
  });
  on(toHost.answer, ({ approvalId, choice, reason }) => inbox.answer(approvalId, choice, reason));
  on(toHost.keep, ({ approvalId, id, kept }) => inbox.mark(approvalId, id, kept ? undefined : "rejected"));
  on(toHost.openDiff, ({ itemId, path }) => openDiff(parts, itemId, path));
  on(toHost.openFile, ({ path, line }) => openFile(resolve(chat.root ?? "", path), line));
  on(toHost.openLink, ({ url }) => /^https?:\/\//i.test(url) && env.openExternal(Uri.parse(url)));
  on(toHost.useCode, (block) => useCode(chat, block));
  on(toHost.undoRun, ({ runId }) => chat.command(`/undo ${runId}`));
  on(toHost.remedy, ({ id }) => remediesOf(parts)[id as RemedyId]());
}

/** Without this, the message would begin with the request's name. */
function refuse(error: unknown): never {
  throw new ResponseError(ErrorCodes.InternalError, failureOf(error).message);
}

function remediesOf({ chat }: Parts): Record<RemedyId, () => unknown> {
  const run = (command: string, ...args: unknown[]): Thenable<unknown> => commands.executeCommand(command, ...args);
  return {
    setup: () => run("palyra.setUpModel"),
    key: () => run("palyra.setUpModel"),
    continue: () => chat.send(textPrompt("/continue")),
    retry: () => chat.send(chat.current?.lastPrompt ?? textPrompt("Continue.")),
    "new-session": () => run("palyra.newSession"),
    restart: () => run("palyra.restart"),
    log: () => run("palyra.showLog"),
    settings: () => run("workbench.action.openSettings", "palyra"),
    config: async () => openFile(await chat.faultyConfig(), undefined),
    trust: () => run("workbench.trust.manage"),
    "open-folder": () => run("vscode.openFolder"),
  };
}

async function openDiff({ chat, inbox, diffs, documents }: Parts, itemId: number, path: string): Promise<void> {
  const session = chat.current;
  const file = session?.transcript.previews(itemId).find((preview) => preview.path === path);
  if (!session || !file) return;
  const item = session.transcript.page(itemId + 1).items.at(-1);
  const waiting = item?.kind === "tool" && item.approval && inbox.get(item.approval.id);
  if (waiting) return diffs.open(waiting, file);
  await documents.openDiff(SCHEMES.made, `${session.id}.${itemId}.${file.after_sha256}`, file, "focused");
}

async function openFile(path: string, line: number | undefined): Promise<void> {
  const uri = Uri.file(path);
  const stats = await workspace.fs.stat(uri).then(undefined, () => undefined);
  if (!stats) throw new Error(`${path} does not exist.`);
  if (stats.type & FileType.Directory) return commands.executeCommand("revealInExplorer", uri);
  const selection = line ? new Range(line - 1, 0, line - 1, 0) : undefined;
  await commands.executeCommand("vscode.open", uri, { selection, preview: true });
}
