import type { Clock } from "../../base/clock.ts";
import { type FailureReason, ModelError } from "./model-error.ts";

/** The pause before each further attempt, in seconds. Other failures are not retried. */
const PAUSES: Partial<Record<FailureReason, number[]>> = {
  transient: [1, 2, 4, 8],
  unresponsive: [0.5, 1],
};

const LONGEST_WAIT_MS = 5 * 60_000;

export interface RetryLimits {
  attempts: number;
  longestWaitMs: number;
}

interface RetryOptions {
  clock: Clock;
  signal: AbortSignal;
  /** Called before each wait, with a sentence for the user. */
  onRetry: (notice: string) => Promise<void>;
  /** Tighter limits, for when another model could answer, or the run can wait in another way. */
  limits?: RetryLimits;
}

/** Repeats `attempt` while it fails in a way that may pass. */
export async function withRetries<T>(attempt: () => Promise<T>, options: RetryOptions): Promise<T> {
  const { clock, signal, onRetry, limits } = options;
  for (let attempts = 1; ; attempts++) {
    try {
      return await attempt();
    } catch (error) {
      signal.throwIfAborted();
      if (!(error instanceof ModelError)) throw error;
      const pauses = PAUSES[error.reason]?.slice(0, limits && limits.attempts - 1);
      if (!pauses?.length) throw error;
      const pause = pauses[attempts - 1];
      if (pause === undefined) throw givingUp(error, `Gave up after ${attempts} attempts.`);

      const wait = requestedWait(error, clock) ?? pause * 1000;
      if (wait > (limits?.longestWaitMs ?? LONGEST_WAIT_MS))
        throw givingUp(error, `It asks for a wait of ${duration(wait)}, so Palyra stopped.`);
      await onRetry(`${error.summary} Retrying in ${duration(wait)}, attempt ${attempts + 1} of ${pauses.length + 1}.`);
      await clock.sleep(wait, signal);
    }
  }
}

export function requestedWait({ details: { retryAfter } }: ModelError, clock: Clock): number | undefined {
  if (retryAfter === undefined) return undefined;
  return Math.max(0, "ms" in retryAfter ? retryAfter.ms : retryAfter.at - clock.now());
}

function givingUp({ reason, summary, details }: ModelError, why: string): ModelError {
  return new ModelError(reason, `${summary} ${why}`, { ...details, advice: details.advice ?? "Try again later." });
}

export function duration(ms: number): string {
  const seconds = ms / 1000;
  if (seconds < 120) return `${Number(seconds.toFixed(1))} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}
