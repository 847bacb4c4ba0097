import { nameOf } from "../../base/http/address.ts";
import { excerpt, printable, startOf } from "../../base/text.ts";
import { chosenAnswer, messageToUser, type Question } from "../../schema/action.ts";
import type { Approval } from "../../schema/approval.ts";
import type { Answer } from "../../schema/approval-answer.ts";
import type { Block, Button, Post } from "../../schema/chat-platform.ts";
import { type Choice, type ChoiceId, choicesFor, describeRules } from "../../schema/choices.ts";
import { diffHeading, diffLines } from "../../schema/file-preview.ts";
import { withoutArguments } from "../../services/policy/call-permissions.ts";

/** About eight messages on Discord. */
const MAX_DETAIL_LENGTH = 16_000;
const MAX_CAUSE_LENGTH = 1000;
/** A post has at most five buttons, and one declines. */
const MAX_OPTION_BUTTONS = 4;
const MAX_LABEL_LENGTH = 39;

const BUTTONS: Record<ChoiceId, Omit<Button, "value">> = {
  "allow-once": { label: "Allow once", style: "primary" },
  "allow-session": { label: "Allow in this session" },
  "allow-always": { label: "Always allow" },
  "reject-once": { label: "Deny", style: "danger" },
  "reject-always": { label: "Always deny" },
};

/** An approval as a chat shows it: with buttons while it is pending, and afterwards with how it ended. */
export function questionOf(approval: Approval, asker: string): Post {
  const { id, status, cause, offers, plan } = approval;
  if (plan.type === "question") return modelsQuestion(approval, plan, asker);
  const detail = detailOf(approval);
  const heading = [
    `${asker} asks: ${requestOf(approval)}`,
    cause !== detail?.text && excerpt(withoutArguments(cause), MAX_CAUSE_LENGTH),
  ];
  const blocks = [plain(...heading), ...(detail ? [shown(detail)] : [])];
  const cut = isCut(detail) && `Only its start is shown. For all of it: palyra approvals show ${id.slice(0, 8)}`;
  if (status !== "pending") return { blocks: [...blocks, plain(cut, endingOf(approval))] };

  const choices = choicesIn(approval);
  const footer = [
    cut,
    choices.some((choice) => choice.id === "allow-always") && `Rule to allow: ${describeRules(offers.allow)}`,
    choices.some((choice) => choice.id === "reject-always") && `Rule to deny: ${describeRules(offers.deny)}`,
  ];
  return {
    blocks: [...blocks, plain(...footer)].filter(({ text }) => text),
    buttons: choices.map((choice) => ({ ...BUTTONS[choice.id], value: `${id}:${choice.id}` })),
  };
}

/** Options that get no button can still be chosen by their numbers. */
function modelsQuestion(approval: Approval, question: Question, asker: string): Post {
  const { id, status } = approval;
  const asked = plain(`${asker} asks:`, messageToUser(question) ?? "");
  if (status !== "pending") return { blocks: [asked, plain(endingOf(approval))] };
  const options = question.options.slice(0, MAX_OPTION_BUTTONS).map((option, index) => ({
    label: printable(excerpt(`${index + 1}. ${option}`, MAX_LABEL_LENGTH)),
    value: `${id}:option-${index}`,
  }));
  return {
    blocks: [asked, plain(`Reply to this message, or write: !answer ${id.slice(0, 8)} YOUR ANSWER`)],
    buttons: [...options, { label: "Decline", style: "danger", value: `${id}:reject-once` }],
  };
}

/** The decision that a button stands for, by the end of its value. */
export function decisionOf(approval: Approval, button: string): Omit<Answer, "id"> | undefined {
  const { plan } = approval;
  const option = plan.type === "question" && plan.options.find((_, index) => button === `option-${index}`);
  if (option) return { decision: "allow", reason: option };
  const choice = choicesIn(approval).find(({ id }) => id === button);
  return choice && { decision: choice.decision, scope: choice.scope };
}

/** The end of a command could do anything, so one that is cut cannot be allowed here. A diff can be undone. */
function choicesIn(approval: Approval): Choice[] {
  const isUnseen = approval.plan.type !== "edit" && isCut(detailOf(approval));
  return choicesFor(approval.offers).filter(({ decision }) => decision === "deny" || !isUnseen);
}

export function endingOf({ status, principal, surface, scope, reason, plan }: Approval): string {
  if (plan.type === "question" && status === "denied") return `Declined by ${principal} (${surface}).`;
  if (plan.type === "question" && status === "allowed") {
    return `Answered by ${principal} (${surface}): ${excerpt(chosenAnswer(plan, reason ?? ""), MAX_CAUSE_LENGTH)}`;
  }
  if (status === "expired") return reason?.startsWith("Nobody") ? reason : `Nobody answered. ${reason ?? ""}`.trim();
  if (status !== "allowed" && status !== "denied") return `Closed as ${status}. ${reason ?? ""}`.trim();
  const [verb, lasting] = [status === "allowed" ? "Allowed" : "Denied", scope === "once" ? "" : `, scope ${scope}`];
  return `${verb} by ${principal} (${surface})${lasting}.`;
}

/** These summaries are the detail over again, and that of a command has no limit. */
function requestOf({ plan, summary }: Approval): string {
  if (plan.type === "command") return "Run this command";
  if (plan.type === "connect") return `Let this command connect to ${nameOf(plan)}`;
  if (plan.type === "send") return `Send this to ${plan.channel}/${plan.to}`;
  if (plan.type === "node") return `Use ${plan.capability} of the device ${plan.device}`;
  if (plan.type === "mcp") return `Use ${plan.tool} of ${plan.server}`;
  return excerpt(summary, MAX_CAUSE_LENGTH);
}

/** All that would be done, where the summary may not say it. */
function detailOf({ plan, cwd }: Approval): Block | undefined {
  const code = (text: string, language?: string): Block => ({ type: "code", text, language });
  if (plan.type === "command" || plan.type === "connect") return code(plan.command, "sh");
  if (plan.type === "mcp") return code(JSON.stringify(plan.arguments, null, 2), "json");
  if (plan.type === "node") return code(JSON.stringify(plan.input, null, 2), "json");
  if (plan.type === "send" || plan.type === "remember") return code(plan.text);
  if (plan.type === "fetch") return code(plan.url);
  if (plan.type === "verify" && plan.doubt) return { type: "plain", text: plan.doubt };
  if (plan.type === "routine") return { type: "plain", text: plan.detail };
  if (plan.type === "exit_plan") return { type: "plain", text: plan.plan };
  if (plan.type !== "edit") return undefined;
  const headings = plan.files.map((file) => diffHeading(file, cwd));
  const diff = plan.files.flatMap((file) => diffLines(file, cwd).map(({ text }) => text)).join("\n");
  // What is cut off must not hide that a file is touched.
  return code(
    diff.length > MAX_DETAIL_LENGTH && headings.length > 1 ? `${headings.join("\n")}\n\n${diff}` : diff,
    "diff",
  );
}

function isCut(detail: Block | undefined): boolean {
  return detail !== undefined && detail.text.length > MAX_DETAIL_LENGTH;
}

function shown(detail: Block): Block {
  return { ...detail, text: printable(startOf(detail.text, MAX_DETAIL_LENGTH)) };
}

function plain(...lines: (string | false)[]): Block {
  return { type: "plain", text: printable(lines.filter(Boolean).join("\n").toWellFormed()) };
}
