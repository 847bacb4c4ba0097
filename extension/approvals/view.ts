import { basename } from "node:path";
import {
  type CancellationToken,
  CancellationTokenSource,
  Disposable,
  EventEmitter,
  ProgressLocation,
  StatusBarAlignment,
  ThemeColor,
  ThemeIcon,
  type TreeItem,
  type TreeView,
  window,
  workspace,
} from "vscode";
import { startOf } from "../../core/base/text.ts";
import type { Question } from "../../core/schema/action.ts";
import { reporting, withoutIcons, withoutLinks } from "../editor/messages.ts";
import type { Inbox, Waiting } from "./inbox.ts";
import { askerOf, plainSentence, subjectOf, visible } from "./wording.ts";

const ICONS: Record<string, string | undefined> = {
  command: "terminal",
  edit: "edit",
  pairing: "plug",
  question: "question",
  read: "file",
  routine: "calendar",
};

/** The Approvals view, its badge and the status bar item. The view's elements are approval ids. */
export function showInbox(inbox: Inbox, onShown: () => void): Disposable {
  const changes = new EventEmitter<void>();
  const view: TreeView<string> = window.createTreeView("palyra.approvals", {
    treeDataProvider: {
      onDidChangeTreeData: changes.event,
      getChildren: () => inbox.all().map(({ approval }) => approval.id),
      getTreeItem(id) {
        const waiting = inbox.get(id);
        return waiting ? toTreeItem(waiting) : { label: "Answered" };
      },
    },
  });
  view.onDidChangeVisibility(({ visible }) => visible && onShown());

  const item = window.createStatusBarItem("palyra.approvals", StatusBarAlignment.Right);
  item.name = "Palyra Approvals";
  item.command = "palyra.approvals.review";
  item.backgroundColor = new ThemeColor("statusBarItem.warningBackground");

  const refresh = (): void => {
    const count = inbox.all().length;
    const tooltip = `${count} ${count === 1 ? "approval waits" : "approvals wait"} for you`;
    view.badge = count > 0 ? { value: count, tooltip } : undefined;
    item.text = `$(shield) Palyra: ${count} waiting`;
    item.tooltip = tooltip;
    if (count > 0) item.show();
    else item.hide();
    changes.fire();
  };
  inbox.on("changed", refresh).on("ended", refresh);
  return Disposable.from(view, item, changes);
}

function toTreeItem(waiting: Waiting): TreeItem {
  const { approval, isOwn, routine } = waiting;
  const subject = subjectOf(approval);
  return {
    id: approval.id,
    label: withoutIcons(visible(subject)),
    description: isOwn ? undefined : withoutIcons(visible(routine ?? basename(approval.cwd))),
    tooltip: [...subject.split(/\r?\n/).map(visible), "", plainSentence(approval.cause), "", askerOf(waiting)].join(
      "\n",
    ),
    iconPath: new ThemeIcon(ICONS[approval.plan.type] ?? "shield"),
    command: { command: "palyra.approvals.review", title: "Review", arguments: [approval.id] },
  };
}

/** What is longer cannot be read in a notification, and so cannot be allowed from one. */
const LONGEST_SUBJECT = 200;

/**
 * An ordinary notification hides after some seconds, and code cannot close it. One that reports progress stays until
 * it is ended, so it serves here, with links for buttons. Its Cancel stops the run.
 */
export function notifyOfApprovals(inbox: Inbox, isInView: (waiting: Waiting) => boolean, stop: Stop): void {
  const closers = new Map<string, () => void>();
  inbox.on("asked", (waiting) => {
    const when = workspace.getConfiguration("palyra").get<string>("notifyOfApprovals");
    if (when === "never" || (when === "whenChatIsHidden" && isInView(waiting))) return;
    const ended = new Promise<void>((resolve) => closers.set(waiting.approval.id, resolve));
    const options = { location: ProgressLocation.Notification, title: messageOf(waiting), cancellable: true };
    void window.withProgress(options, (progress, cancellation) => {
      // A full bar stands still. Nothing is moving until the user answers.
      progress.report({ increment: 100 });
      cancellation.onCancellationRequested(reporting(() => stop(waiting.approval.session_id)));
      return ended;
    });
  });
  inbox.on("ended", ({ approval }) => {
    closers.get(approval.id)?.();
    closers.delete(approval.id);
  });
}

type Stop = (sessionId: string) => Promise<void> | undefined;

function messageOf({ approval }: Waiting): string {
  const link = (label: string, command: string): string =>
    `[${label}](command:palyra.approvals.${command}?${encodeURIComponent(JSON.stringify([approval.id]))} "${label}")`;
  const subject = visible(subjectOf(approval));
  const fits = subject.length <= LONGEST_SUBJECT;
  const shown = fits ? subject : `${startOf(subject, LONGEST_SUBJECT)}…`;
  const question = approval.plan.type === "command" ? `Run “${shown}”?` : `${shown}?`;
  // A routine's name does not say what it would run.
  const saysAll = fits && approval.plan.type !== "routine";
  const links = [saysAll && link("Allow\u00a0once", "allow"), link("Deny", "deny"), link("Review", "review")];
  // The editor drops `$(name)` from a progress title, which would hide part of a command or join `]` to `(`.
  // A bracket that is left open would pull the rest of the question into the first link.
  const text = withoutLinks(withoutIcons(question)).replace(/\[(?=[^\]]*$)/g, "\\u{5b}");
  return `${text} ${links.filter(Boolean).join(" · ")}`;
}

/** The approval that a command without an argument means. */
export async function pickWaiting(inbox: Inbox): Promise<Waiting | undefined> {
  const all = inbox.all();
  if (all.length === 0) void window.showInformationMessage("No approval is waiting.");
  if (all.length <= 1) return all[0];
  const items = all.map((waiting) => ({
    label: withoutIcons(visible(subjectOf(waiting.approval))),
    description: withoutIcons(askerOf(waiting)),
    waiting,
  }));
  return (await window.showQuickPick(items, { placeHolder: "Which approval?" }))?.waiting;
}

/** Every answer to an approval whose card is not in this window. It closes if the answer is given elsewhere. */
export async function askInQuickPick(inbox: Inbox, waiting: Waiting): Promise<void> {
  const { approval, card } = waiting;
  const withdrawn = new CancellationTokenSource();
  const onEnded = (ended: Waiting): void => {
    if (ended.approval.id === approval.id) withdrawn.cancel();
  };
  inbox.on("ended", onEnded);
  try {
    if (approval.plan.type === "question") return await askForAnswer(inbox, waiting, approval.plan, withdrawn.token);
    const answers = [
      // The list covers the top of the document that has all of it.
      { id: "allow-once", label: "Allow once", detail: withoutIcons(visible(subjectOf(approval))) },
      { id: "reject-once", label: "Deny" },
      { id: "reject-once", label: "Deny with a reason…", needsReason: true },
      ...card.choices.map(({ id, label }) => ({ id, label: withoutIcons(plainSentence(label)) })),
    ];
    const placeHolder = plainSentence(approval.cause);
    const options = { title: askerOf(waiting), placeHolder, ignoreFocusOut: true };
    const answer = await window.showQuickPick(answers, options, withdrawn.token);
    if (!answer) return;
    if (!("needsReason" in answer)) return await inbox.answer(approval.id, answer.id);
    const prompt =
      approval.plan.type === "pairing"
        ? "The device is told this."
        : "The model reads this, so say what it should do instead.";
    const reason = await window.showInputBox({ title: "Reason", prompt, ignoreFocusOut: true }, withdrawn.token);
    if (reason !== undefined) await inbox.answer(approval.id, answer.id, reason);
  } finally {
    inbox.off("ended", onEnded);
    withdrawn.dispose();
  }
}

/** The options may all be wrong, so there is always room for the user's own words. */
async function askForAnswer(
  inbox: Inbox,
  waiting: Waiting,
  { question, options }: Question,
  withdrawn: CancellationToken,
): Promise<void> {
  const { id } = waiting.approval;
  const [title, prompt] = [askerOf(waiting), visible(question)];
  const items: { label: string; option?: string; declines?: boolean }[] = [
    ...options.map((option, index) => ({ label: withoutIcons(`${index + 1}. ${visible(option)}`), option })),
    { label: "Answer in your own words…" },
    { label: "Decline to answer", declines: true },
  ];
  const picked = await window.showQuickPick(items, { title, placeHolder: prompt, ignoreFocusOut: true }, withdrawn);
  if (!picked) return;
  if (picked.declines) return inbox.answer(id, "reject-once");
  const input = { title, prompt: withoutLinks(prompt), ignoreFocusOut: true };
  const text = picked.option ?? (await window.showInputBox(input, withdrawn));
  if (text?.trim()) await inbox.answer(id, "allow-once", text);
}
