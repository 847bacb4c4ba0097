import { nameOf } from "../../core/base/http/address.ts";
import { messageToUser } from "../../core/schema/action.ts";
import type { Approval } from "../../core/schema/approval.ts";
import { splitCodeSpans } from "../code-spans.ts";

/** What would be done, in full. */
export function subjectOf({ plan, summary }: Approval): string {
  if (plan.type === "mcp") return `Use ${plan.tool} of ${plan.server} with ${JSON.stringify(plan.arguments)}`;
  if (plan.type === "node") return `Use ${plan.capability} of ${plan.device} with ${JSON.stringify(plan.input)}`;
  if (plan.type === "send") return `Send to ${plan.to} on ${plan.channel}: ${plan.text}`;
  if (plan.type === "connect") return `Connect to ${nameOf(plan)} for: ${plan.command}`;
  return plan.type === "command" ? plan.command : summary;
}

/** The same, as a document. What a routine would do, or a device offers, may be too long for any box. */
export function accountOf(approval: Approval): string {
  const { plan, cause } = approval;
  if (plan.type === "question") return wrapped(messageToUser(plan) ?? "");
  const more = plan.type === "routine" ? plan.detail : (plan.type === "pairing" || plan.type === "verify") && cause;
  return more ? `${subjectOf(approval)}\n\n${wrapped(more)}` : subjectOf(approval);
}

/** Who asks. A routine's folder is a clone, whose name says nothing. */
export function askerOf({ approval, routine }: { approval: Approval; routine?: string }): string {
  if (approval.plan.type === "pairing") return `The device “${visible(approval.plan.device)}”`;
  return routine === undefined ? `Palyra in ${approval.cwd}` : `The routine “${visible(routine)}”`;
}

function wrapped(text: string): string {
  return text.replace(/(?=.{81})(.{1,80}) /g, "$1\n");
}

/** On one line, with nothing that could hide or reorder text. */
export function visible(text: string): string {
  return text
    .replace(/\r?\n/g, " ⏎ ")
    .replace(/[\p{Cc}\p{Cf}]/gu, (char) => (char === "\t" ? " " : `\\u{${char.codePointAt(0)?.toString(16)}}`));
}

/** A sentence of the agent's, for a place that cannot set its paths and commands as code. */
export function plainSentence(text: string): string {
  const pieces = splitCodeSpans(visible(text));
  return pieces.map((piece, index) => (index % 2 === 0 ? piece : `“${piece}”`)).join("");
}
