import type { PromptResponse, StopReason } from "@agentclientprotocol/sdk";
import { PalyraError } from "../../core/base/errors.ts";
import type { RunOutcome } from "../../core/schema/events.ts";
import { describeOutcome } from "../../core/schema/run-outcome.ts";
import type { UserQuestion } from "./elicitation.ts";

export const STOP_REASONS: Record<NonNullable<RunOutcome["limit"]>, StopReason> = {
  max_steps: "max_turn_requests",
  max_tokens: "max_tokens",
  refusal: "refusal",
};

/** A prompt of the client's that has not been answered yet. */
export class Turn {
  readonly cancelled = new AbortController();
  /** Unset until the gateway has accepted the prompt. */
  runId: string | undefined;
  /** Those of its run that have no reply yet. */
  questions: UserQuestion[] = [];
  starting: Promise<unknown> | undefined;
  end!: (outcome: RunOutcome) => void;
  fail!: (error: unknown) => void;
  readonly ended = new Promise<RunOutcome>((resolve, reject) => {
    this.end = resolve;
    this.fail = reject;
  });
  /** Resolves either way. */
  readonly over = this.ended.catch(() => {});

  async response(): Promise<PromptResponse> {
    const outcome = await this.ended;
    if (this.cancelled.signal.aborted || outcome.status === "cancelled") return { stopReason: "cancelled" };
    if (outcome.status === "done") return { stopReason: outcome.limit ? STOP_REASONS[outcome.limit] : "end_turn" };
    const kind = outcome.error?.kind ?? "internal";
    // Those two have codes that would blame the request, and it was the run that failed.
    throw new PalyraError(kind === "invalid" || kind === "not_found" ? "internal" : kind, describeOutcome(outcome));
  }
}
