import { GatewayCloseCodes, RESTJSONErrorCodes } from "@discordjs/core/http-only";
import { DiscordAPIError, RateLimitError } from "@discordjs/rest";
import { type Failure, PalyraError } from "../../../core/base/errors.ts";
import { type CallFailure, unreachable } from "../call.ts";

const BAD_TOKEN: Failure = {
  kind: "auth",
  message: "Discord refused the bot token. Reset it on the Bot page of the Developer Portal, and use the new one.",
};
const NO_INTENT =
  "Discord does not let this bot read messages. Turn on Message Content Intent on the Bot page of the Developer Portal.";

export function explain(error: unknown): CallFailure {
  if (error instanceof RateLimitError) return { waitMs: error.retryAfter };
  if (!(error instanceof DiscordAPIError)) return unreachable("Discord", error);
  if (error.status === 401) return BAD_TOKEN;
  const kind = error.code === RESTJSONErrorCodes.UnknownMessage ? "not_found" : "denied";
  return { kind, message: `Discord refused: ${error.message}` };
}

export function explainClose(code: number | undefined, isFinal: boolean): PalyraError {
  if (code === GatewayCloseCodes.AuthenticationFailed) return new PalyraError(BAD_TOKEN.kind, BAD_TOKEN.message);
  if (code === GatewayCloseCodes.DisallowedIntents) return new PalyraError("denied", NO_INTENT);
  if (isFinal) return new PalyraError("denied", `Discord refused the connection with code ${code}.`);
  return new PalyraError("connectivity", `The connection to Discord closed${code ? ` with code ${code}` : ""}.`);
}
