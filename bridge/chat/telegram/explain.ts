import { GrammyError, HttpError } from "grammy/web";
import { type CallFailure, intercepted, unreachable } from "../call.ts";

export function explain(error: unknown): CallFailure {
  if (!(error instanceof GrammyError)) return unreachable("Telegram", error instanceof HttpError ? error.error : error);
  const { error_code: status, description, parameters } = error;
  // The library takes any JSON without `ok` for an error of Telegram's.
  if (typeof description !== "string") return intercepted("Telegram");
  if (status === 429) return { waitMs: (parameters.retry_after ?? 0) * 1000 };
  if (status >= 500) return { kind: "connectivity", message: `Telegram failed: ${description}` };
  // The token is part of the path, so a malformed one is "not found".
  if (status === 401 || status === 404) {
    return { kind: "auth", message: "Telegram refused the bot token. Ask @BotFather for the current one." };
  }
  if (status === 409) return { kind: "denied", message: conflict(description) };
  const kind = description.includes("message to edit not found") ? "not_found" : "denied";
  return { kind, message: `Telegram refused: ${description}` };
}

export function isUnchanged(error: unknown): boolean {
  return error instanceof GrammyError && error.message.includes("message is not modified");
}

function conflict(description: string): string {
  return description.includes("webhook")
    ? "Telegram sends this bot's messages to a webhook. Remove it with deleteWebhook, or give Palyra a bot of its own."
    : "Another program is reading this Telegram bot's messages, and only one can. Stop it, or give Palyra a bot of its own.";
}
