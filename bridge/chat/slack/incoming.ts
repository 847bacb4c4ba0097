import * as z from "zod";
import type { ButtonClick, IncomingMessage, PastMessage, Person, Place } from "../../../core/schema/chat-platform.ts";
import { trimMessage } from "../../../core/schema/slash-commands.ts";

/** The other subtypes are edits, deletions, joins and the like. */
const Spoken = z.enum(["file_share", "thread_broadcast", "me_message", "bot_message"]);

const MessageEvent = z.object({
  type: z.enum(["message", "app_mention"]),
  subtype: Spoken.optional(),
  // Editing a mention into a message sends an `app_mention` for it.
  edited: z.undefined().optional(),
  channel: z.string(),
  channel_type: z.string().optional(),
  ts: z.string(),
  thread_ts: z.string().optional(),
  parent_user_id: z.string().optional(),
  user: z.string().optional(),
  user_profile: z.object({ name: z.string().optional() }).optional(),
  bot_id: z.string().nullish(),
  text: z.string().default(""),
  files: z.array(z.unknown()).default([]),
  /** Previews of links, and messages that were forwarded. */
  attachments: z.array(z.object({ is_share: z.boolean().optional() })).default([]),
});

const EventCallback = z.object({ event: MessageEvent });

const BlockActions = z.object({
  type: z.literal("block_actions"),
  user: z.object({ id: z.string(), username: z.string().optional() }),
  channel: z.object({ id: z.string() }),
  message: z.object({ thread_ts: z.string().optional() }).optional(),
  actions: z.tuple([z.object({ value: z.string(), action_ts: z.string() })]),
});

export function toIncomingMessage(payload: unknown, bot: Person): IncomingMessage | undefined {
  const event = EventCallback.safeParse(payload).data?.event;
  const senderId = event?.user ?? event?.bot_id;
  if (!event || !senderId || senderId === bot.id) return undefined;

  const inGroup = event.channel_type !== "im";
  const thread = event.thread_ts ?? (inGroup ? event.ts : undefined);
  const text = event.text.replaceAll(new RegExp(`<@${bot.id}(\\|[^>]*)?>`, "g"), "");
  return {
    // Not the event's id: one message can come both as a `message` and as an `app_mention`.
    id: `${event.channel}:${event.ts}`,
    place: { conversation: event.channel, ...(thread && { thread }) },
    sender: { id: senderId, name: event.user_profile?.name ?? senderId },
    fromBot: Boolean(event.bot_id) || senderId === "USLACKBOT",
    inGroup,
    mentioned: text !== event.text || event.parent_user_id === bot.id,
    ...(event.parent_user_id === bot.id && { repliesTo: event.thread_ts }),
    text: trimMessage(asTyped(text)),
    hasAttachment: event.files.length > 0 || event.attachments.some(({ is_share }) => is_share),
  };
}

/** A message of a conversation's history, which does not say where it is, and may have been edited since. */
export function pastMessageOf(message: { ts?: string }, channel: string, bot: Person): PastMessage | undefined {
  const channel_type = channel.startsWith("D") ? "im" : "channel";
  const heard = toIncomingMessage({ event: { ...message, channel, channel_type, edited: undefined } }, bot);
  return heard && { ...heard, writtenAt: Number(message.ts) * 1000 };
}

/** With the place of the message whose button it was. */
export function toButtonClick(payload: unknown): { press: ButtonClick; place: Place } | undefined {
  const { data } = BlockActions.safeParse(payload);
  if (!data) return undefined;
  const { user, channel, message, actions } = data;
  const [{ value, action_ts }] = actions;
  const sender = { id: user.id, name: user.username ?? user.id };
  return {
    press: { id: `${user.id}:${action_ts}`, conversation: channel.id, sender, value },
    place: { conversation: channel.id, thread: message?.thread_ts },
  };
}

/** Slack wraps whatever looks like an address, even `main.py`, and escapes three characters. */
function asTyped(text: string): string {
  return text
    .replaceAll(/<([a-z]+:[^|>]+)(?:\|([^>]*))?>/g, (_, url: string, label: string | undefined) => unwrap(url, label))
    .replaceAll("&lt;", "<")
    .replaceAll("&gt;", ">")
    .replaceAll("&amp;", "&");
}

function unwrap(url: string, label = url): string {
  return label === url || label === url.replace(/^[a-z]+:(\/\/)?/, "") ? label : `${label} (${url})`;
}
