import {
  type APIChannel,
  type APIInteraction,
  type APIUser,
  ChannelType,
  type GatewayMessageCreateDispatchData as Message,
  InteractionType,
  MessageType,
} from "@discordjs/core/http-only";
import type { ButtonClick, IncomingMessage, Person, Place } from "../../../core/schema/chat-platform.ts";
import { trimMessage } from "../../../core/schema/slash-commands.ts";

const THREADS = new Set([ChannelType.PublicThread, ChannelType.PrivateThread, ChannelType.AnnouncementThread]);

export function personOf({ id, username }: APIUser): Person {
  return { id, name: username };
}

/** To Discord, a thread is a channel of its own. */
export function placeOf(channel: Pick<APIChannel, "id" | "type"> & { parent_id?: string | null }): Place {
  const parent = THREADS.has(channel.type) ? channel.parent_id : undefined;
  return parent ? { conversation: parent, thread: channel.id } : { conversation: channel.id };
}

/** Joins, pins and the like come as messages too, and so do the bot's own. */
export function isSpokenTo(bot: Person, { type, author }: Message): boolean {
  return author.id !== bot.id && (type === MessageType.Default || type === MessageType.Reply);
}

/** `ownRole` is the bot's role, if the message names it. */
export function toIncomingMessage(
  message: Message,
  place: Place,
  bot: Person,
  ownRole: string | undefined,
): IncomingMessage {
  const { author, content, mentions, referenced_message: repliedTo } = message;
  const names = [bot.id, `!${bot.id}`, ...(ownRole ? [`&${ownRole}`] : [])];
  const text = names.reduce((rest, name) => rest.replaceAll(`<@${name}>`, ""), content);
  return {
    id: message.id,
    place,
    sender: personOf(author),
    fromBot: Boolean(author.bot || author.system || message.webhook_id),
    inGroup: message.guild_id !== undefined,
    mentioned: ownRole !== undefined || mentions.some(({ id }) => id === bot.id) || repliedTo?.author.id === bot.id,
    ...(repliedTo?.author.id === bot.id && { repliesTo: repliedTo.id }),
    text: trimMessage(text),
    hasAttachment: [message.attachments, message.sticker_items, message.message_snapshots].some((list) => list?.length),
  };
}

export function toButtonClick(interaction: APIInteraction): ButtonClick | undefined {
  const user = interaction.member?.user ?? interaction.user;
  if (interaction.type !== InteractionType.MessageComponent || !user) return undefined;
  const { conversation } = placeOf(interaction.channel);
  return { id: interaction.id, conversation, sender: personOf(user), value: interaction.data.custom_id };
}
