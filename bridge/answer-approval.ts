import type { Gateway } from "../core/app/gateway.ts";
import type { InputOf } from "../core/app/operations.ts";
import { toFailure } from "../core/base/errors.ts";

/** Passes on the answer to a prompt. Losing to an earlier answer is no failure: the journal shows who won. */
export async function answerApproval(gateway: Gateway, answer: InputOf<"approvals.decide">): Promise<void> {
  try {
    await gateway.call("approvals.decide", answer);
  } catch (error) {
    if (toFailure(error).kind !== "precondition") throw error;
  }
}
