import { backoff, pause } from "../../core/base/clock.ts";
import { PalyraError, toFailure } from "../../core/base/errors.ts";
import type { ChatListener } from "../../core/schema/chat-platform.ts";

const FIRST_WAIT_MS = 250;
/** Discord resets the token of a bot that starts 1,000 sessions in a day. */
const LONGEST_WAIT_MS = 120_000;
const STEADY_MS = 60_000;

/**
 * Connects again and again, until `signal` aborts or the platform refuses the bot. `connect` lasts as long as its
 * connection, and throws why that ended.
 */
export async function stayConnected(
  chatListener: ChatListener,
  signal: AbortSignal,
  connect: () => Promise<void>,
): Promise<void> {
  let retries = 0;
  while (!signal.aborted) {
    const startedAt = Date.now();
    try {
      await connect();
    } catch (error) {
      if (signal.aborted) return;
      if (error instanceof PalyraError && (error.kind === "auth" || error.kind === "denied")) throw error;
      chatListener.disconnected(toFailure(error).message);
    }
    if (Date.now() - startedAt > STEADY_MS) retries = 0;
    await pause(backoff(FIRST_WAIT_MS, retries++, LONGEST_WAIT_MS), signal);
  }
}
