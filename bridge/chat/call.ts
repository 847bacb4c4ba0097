import { pause } from "../../core/base/clock.ts";
import { errorCode, type Failure, PalyraError, toFailure } from "../../core/base/errors.ts";
import type { Account } from "../../core/schema/chat-platform.ts";

/** A rate limit may name no time, and platforms ban those who keep asking. */
const SHORTEST_WAIT_MS = 1000;

/** What a library's error comes to: a failure, or a rate limit. */
export type CallFailure = Failure | { waitMs: number };

/** Makes a request of a platform, again after each rate limit. It throws nothing but a `PalyraError`. */
export type Call = <Result>(request: () => Promise<Result>) => Promise<Result>;

export function withRateLimitRetry(
  account: Account,
  signal: AbortSignal,
  explain: (error: unknown) => CallFailure,
): Call {
  return async (request) => {
    while (!signal.aborted) {
      try {
        return await request();
      } catch (error) {
        const failure = explain(error);
        // No `cause`, since the libraries' errors hold the request and so the token.
        if ("kind" in failure) throw new PalyraError(failure.kind, withoutTokens(failure.message, account));
        await pause(Math.max(failure.waitMs, SHORTEST_WAIT_MS), signal);
      }
    }
    throw new PalyraError("connectivity", "The channel was closed.");
  };
}

export function unreachable(platform: string, error: unknown): Failure {
  // All that `fetch` itself says is "fetch failed".
  const cause = error instanceof Error && error.cause instanceof Error ? error.cause : error;
  const reason = toFailure(cause).message || errorCode(cause);
  return { kind: "connectivity", message: `${platform} could not be reached: ${reason}` };
}

/** For an answer that is not the platform's own, such as a proxy's error or a Wi-Fi login page. */
export function intercepted(platform: string): Failure {
  return unreachable(platform, "something else answered in its place");
}

function withoutTokens(message: string, { token, appToken }: Account): string {
  const tokens = [token, appToken ?? ""].filter((secret) => secret !== "");
  return tokens.reduce((text, secret) => text.replaceAll(secret, "[token]"), message);
}
