import type { Update } from "grammy/types";
import { Api, GrammyError, HttpError } from "grammy/web";
import { startOf } from "../../../core/base/text.ts";
import type { Account, ChatListener, Person, Platform } from "../../../core/schema/chat-platform.ts";
import { type CallFailure, intercepted, unreachable, withRateLimitRetry } from "../call.ts";
import { boundedFetch, TIMEOUT_SECONDS } from "../fetch.ts";
import { stayConnected } from "../stay-connected.ts";
import { personOf, toButtonClick, toIncomingMessage } from "./incoming.ts";
import { fits, keyboard, render } from "./render.ts";

const POLL_SECONDS = TIMEOUT_SECONDS - 10;
const MAX_NOTICE_LENGTH = 200;
const NO_PREVIEW = { link_preview_options: { is_disabled: true } };

export function openTelegram(account: Account, signal: AbortSignal): Platform {
  const apiRoot = account.apiUrl?.replace(/\/$/, "");
  const api = new Api(account.token, { apiRoot, fetch: boundedFetch(signal) }).raw;
  const call = withRateLimitRetry(account, signal, explain);
  const identify = async (): Promise<Person> => personOf(await call(() => api.getMe()));
  /** Asking from here on is what acknowledges the updates before it. Telegram keeps the others for a day. */
  let offset: number | undefined;

  async function poll(chatListener: ChatListener): Promise<void> {
    const bot = await identify();
    // The first request returns at once, to show that the bot is heard.
    for (let timeout = 0; !signal.aborted; timeout = POLL_SECONDS) {
      const request = { offset, timeout, allowed_updates: ["message", "callback_query"] as const };
      const updates = await call(() => api.getUpdates(request));
      if (timeout === 0) chatListener.connected(bot);
      // After a quiet week the ids start anew at random, and an old offset could skip them.
      offset = undefined;
      for (const update of updates) {
        receive(update, bot, chatListener);
        offset = update.update_id + 1;
      }
    }
  }

  function receive({ message, callback_query: query }: Update, bot: Person, chatListener: ChatListener): void {
    const heard = message && toIncomingMessage(message, bot);
    if (heard) chatListener.heard(heard);
    const press = query && toButtonClick(query);
    if (!press) return;
    const notice = chatListener.pressed(press);
    const text = notice && startOf(notice, MAX_NOTICE_LENGTH);
    const answer = { callback_query_id: press.id, text, show_alert: text !== undefined };
    // The press is stored. Telegram refuses the answer to an old one, and then nobody is waiting for it.
    call(() => api.answerCallbackQuery(answer)).catch(() => undefined);
  }

  return {
    // A chat takes a message a second, and a group, whose id is negative, 20 a minute.
    paceMs: ({ conversation }) => (conversation.startsWith("-") ? 3000 : 1000),
    fits,
    identify,
    listen: (chatListener) => stayConnected(chatListener, signal, () => poll(chatListener)),
    directTo: async (userId) => ({ conversation: userId }),
    async send({ conversation, thread }, { blocks, buttons }) {
      const target = { chat_id: conversation, message_thread_id: thread ? Number(thread) : undefined };
      const message = { ...target, ...render(blocks), ...NO_PREVIEW, reply_markup: keyboard(buttons) };
      return String((await call(() => api.sendMessage(message))).message_id);
    },
    async edit({ conversation }, messageId, { blocks, buttons }) {
      const target = { chat_id: conversation, message_id: Number(messageId) };
      const message = { ...target, ...render(blocks), ...NO_PREVIEW, reply_markup: keyboard(buttons) };
      await call(() =>
        api.editMessageText(message).catch((error: unknown) => {
          if (!isUnchanged(error)) throw error;
        }),
      );
    },
  };
}

function explain(error: unknown): CallFailure {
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

function isUnchanged(error: unknown): boolean {
  return error instanceof GrammyError && error.message.includes("message is not modified");
}

function conflict(description: string): string {
  return description.includes("webhook")
    ? "Telegram sends this bot's messages to a webhook. Remove it with deleteWebhook, or give Palyra a bot of its own."
    : "Another program is reading this Telegram bot's messages, and only one can. Stop it, or give Palyra a bot of its own.";
}
