import { WebAPIPlatformError, WebAPIRateLimitedError, WebAPIRequestError } from "@slack/web-api";
import { type CallFailure, intercepted, unreachable } from "../call.ts";

const BAD_TOKEN = /^(invalid_auth|not_authed|account_inactive|token_revoked|token_expired|not_allowed_token_type)$/;
const PASSING = /^(internal_error|fatal_error|service_unavailable|request_timeout|ratelimited|rate_limited)$/;

/** `tokenName` says which of the app's two tokens the request carried. */
export function explain(error: unknown, tokenName: string): CallFailure {
  if (error instanceof WebAPIRateLimitedError) return { waitMs: error.retryAfter * 1000 };
  if (error instanceof WebAPIRequestError) return unreachable("Slack", error.original);
  if (!(error instanceof WebAPIPlatformError)) return unreachable("Slack", error);

  const code = error.data.error;
  // The library passes on a body that is not JSON as the code.
  if (!/^\w+$/.test(code)) return intercepted("Slack");
  if (PASSING.test(code)) return { kind: "connectivity", message: `Slack failed: ${code}` };
  if (BAD_TOKEN.test(code)) {
    return {
      kind: "auth",
      message: `Slack refused the ${tokenName} (${code}). Copy it again from the app's settings.`,
    };
  }
  if (code === "missing_scope" && "needed" in error.data) {
    const scope = String(error.data.needed);
    return { kind: "denied", message: `Slack's ${tokenName} lacks the scope ${scope}. Add it, and reinstall the app.` };
  }
  return { kind: code === "message_not_found" ? "not_found" : "denied", message: `Slack refused: ${code}` };
}
