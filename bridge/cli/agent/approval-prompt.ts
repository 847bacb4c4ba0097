import type { Gateway } from "../../../core/app/gateway.ts";
import { printable } from "../../../core/base/text.ts";
import type { ApprovalRequest } from "../../../core/schema/approval.ts";
import { type ChoiceId, choicesFor } from "../../../core/schema/choices.ts";
import { answerApproval } from "../../answer-approval.ts";
import type { Input } from "./input.ts";

/** What chooses each answer. The first is the one shown. */
const WORDS: Record<ChoiceId, [string, ...string[]]> = {
  "allow-once": ["y", "yes"],
  "allow-session": ["s", "session"],
  "allow-always": ["a", "always"],
  "reject-once": ["n", "no", ""],
  "reject-always": ["never"],
};

const NO_ANSWER = "There was no answer.";

/** Anything else that is typed denies, and is the reason that the model is given. */
export async function askApproval(
  gateway: Gateway,
  request: ApprovalRequest,
  input: Input,
  withdrawn: AbortSignal,
): Promise<void> {
  const id = request.approval_id;
  const choices = choicesFor(request.offers);
  const menu = choices.map((choice) => `  ${WORDS[choice.id][0].padEnd(5)}  ${choice.label}`);
  process.stderr.write(`${printable([request.cause, ...menu].join("\n"))}\n`);
  for (;;) {
    const typed = await input.answer("Allow? Choose one, or type a reason to deny: ", isChoice, withdrawn);
    if (withdrawn.aborted) return;
    const answer = typed?.trim() ?? NO_ANSWER;
    const word = answer.toLowerCase();
    const chosen = choices.find((choice) => WORDS[choice.id].includes(word));
    if (chosen) return answerApproval(gateway, { id, decision: chosen.decision, scope: chosen.scope });
    if (!isChoice(answer)) {
      return answerApproval(gateway, { id, decision: "deny", reason: answer });
    }
    process.stderr.write("No rule can cover this call, so that is not on offer.\n");
  }
}

function isChoice(line: string): boolean {
  return Object.values(WORDS).flat().includes(line.trim().toLowerCase());
}
