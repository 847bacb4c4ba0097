import { CancellationTokenSource, window } from "vscode";
import { withoutIcons } from "../editor/messages.ts";
import type { Inbox, Waiting } from "./inbox.ts";
import { askerOf, plainSentence, subjectOf, visible } from "./wording.ts";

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
