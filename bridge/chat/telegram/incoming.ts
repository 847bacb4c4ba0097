import type { CallbackQuery, Message, MessageEntity, User } from "grammy/types";
import type { ButtonClick, IncomingMessage, Person } from "../../../core/schema/chat-platform.ts";
import { trimMessage } from "../../../core/schema/slash-commands.ts";

const ATTACHMENTS = [
  "photo",
  "document",
  "audio",
  "voice",
  "video",
  "video_note",
  "animation",
  "sticker",
  "location",
  "contact",
  "poll",
  "dice",
  "story",
] as const;

export function personOf({ id, username, first_name }: User): Person {
  return { id: String(id), name: username ?? first_name };
}

export function toIncomingMessage(message: Message, bot: Person): IncomingMessage | undefined {
  const { chat, from, sender_chat, reply_to_message: repliedTo } = message;
  const typed = message.text ?? message.caption ?? "";
  const hasAttachment = ATTACHMENTS.some((kind) => kind in message);
  if (!from || (typed === "" && !hasAttachment)) return undefined;

  const text = withoutMentions(typed, message.entities ?? message.caption_entities ?? [], bot);
  // Every message in a topic counts as a reply to the one that opened it.
  const repliesToBot = String(repliedTo?.from?.id) === bot.id && !repliedTo?.forum_topic_created;
  // Outside a forum, `message_thread_id` names a chain of replies, to which nothing can be sent.
  const topic = message.is_topic_message ? { thread: String(message.message_thread_id) } : {};
  return {
    // Each bot's chat with a user counts from 1, and a channel can be given another bot.
    id: `${bot.id}:${chat.id}:${message.message_id}`,
    place: { conversation: String(chat.id), ...topic },
    sender: personOf(from),
    fromBot: from.is_bot || sender_chat !== undefined,
    inGroup: chat.type !== "private",
    mentioned: text !== typed || repliesToBot,
    ...(repliesToBot && { repliesTo: String(repliedTo?.message_id) }),
    text: trimMessage(text),
    hasAttachment,
  };
}

export function toButtonClick({ id, from, message, data }: CallbackQuery): ButtonClick | undefined {
  if (!message || data === undefined) return undefined;
  return { id, conversation: String(message.chat.id), sender: personOf(from), value: data };
}

/** Takes the bot's name out of `@bot hello` and of `/new@bot`. */
function withoutMentions(typed: string, entities: MessageEntity[], bot: Person): string {
  const handle = `@${bot.name}`.toLowerCase();
  const names = entities.filter(({ type }) => type === "mention" || type === "bot_command");
  return names.reduceRight((text, { offset, length }) => {
    const end = offset + length;
    const isBot = text.slice(offset, end).toLowerCase().endsWith(handle);
    return isBot ? text.slice(0, end - handle.length) + text.slice(end) : text;
  }, typed);
}
