import * as z from "zod";
import type { Services } from "../../platform/services.ts";
import type { IncomingMessage } from "../../schema/chat-platform.ts";
import { Mode } from "../../schema/modes.ts";
import { type ChatCommand, commandIn } from "../../schema/slash-commands.ts";
import type { TriggerEvent } from "../../schema/trigger.ts";
import { projectSettings } from "../../services/settings/project.ts";
import type { Channel } from "../channels/channel.ts";
import { listRules } from "../channels/rules.ts";
import type { Routine } from "../routines/routine.ts";
import { routinesFiredBy } from "../routines/triggers/fire.ts";

export type RouterDecision = { reason: string } & (
  | { outcome: "ignored" }
  | { outcome: "command"; command: ChatCommand }
  | { outcome: "routine"; routines: Routine[] }
  | { outcome: "run" }
);

export const ChatRoute = z.object({
  workspace: z.string(),
  mode: Mode,
  /** Null for the workspace's default. */
  model: z.string().nullable(),
  session_key: z.string(),
  /** The ids of the rules that had a say. */
  rules: z.array(z.string()),
});
export type ChatRoute = z.output<typeof ChatRoute>;

/** What becomes of a message. It changes nothing, so a preview is the very decision. */
export function decide({ store }: Services, channel: Channel, heard: IncomingMessage): RouterDecision {
  const refusal = refusalOf(channel, heard);
  if (refusal) return { outcome: "ignored", reason: refusal };
  const isAddressed = isForTheBot(channel, heard);
  const command = isAddressed ? commandIn(heard.text) : undefined;
  if (command) return { outcome: "command", command, reason: `It is the command ${command}.` };
  const routines = routinesFiredBy(store, eventOf(channel, heard));
  if (routines.length > 0) {
    const names = routines
      .map(({ name, enabled }) => `"${name}"${enabled ? "" : " (paused, so this waits)"}`)
      .join(", ");
    return { outcome: "routine", routines, reason: `It triggers the routine ${names}.` };
  }
  if (!isAddressed) return { outcome: "ignored", reason: "It is in a group, and does not mention the bot." };
  if (heard.text.trim()) return { outcome: "run", reason: "Its sender is allowed." };
  return { outcome: "command", command: "help", reason: "It has no text." };
}

export function refusalOf({ enabled, allow_from }: Channel, { fromBot, sender }: IncomingMessage): string | undefined {
  if (!enabled) return "The channel is disabled.";
  if (fromBot) return "It is from a bot.";
  return allow_from.includes(sender.id) ? undefined : "Its sender is not allowed.";
}

/** The channel's own settings, with each rule that matches laid over them. */
export function routeOf(services: Services, channel: Channel, { sender, place }: IncomingMessage): ChatRoute {
  const rules = listRules(services.store, channel.id).filter(
    (rule) => [null, sender.id].includes(rule.sender) && [null, place.conversation].includes(rule.conversation),
  );
  const workspace = rules.findLast((rule) => rule.workspace)?.workspace ?? channel.workspace;
  const mode = rules.findLast((rule) => rule.mode)?.mode ?? channel.mode;
  return {
    workspace,
    // Never the session's own: in a group, that is the mode of whoever wrote last.
    mode: mode ?? projectSettings(services, workspace).settings.approvals.default_mode,
    model: rules.findLast((rule) => rule.model)?.model ?? channel.model,
    session_key: ["chat", channel.id, place.conversation, place.thread].filter(Boolean).join(":"),
    rules: rules.map(({ id }) => id),
  };
}

export function isForTheBot({ require_mention }: Channel, { inGroup, mentioned }: IncomingMessage): boolean {
  return !inGroup || mentioned || !require_mention;
}

export function eventOf(channel: Channel, heard: IncomingMessage): TriggerEvent {
  const { id, place, sender, text, hasAttachment } = heard;
  return {
    type: `${channel.provider}.message`,
    reason: `${sender.name} wrote on ${channel.id}: ${text}`,
    dedupe_key: `chat ${channel.id} ${id}`,
    facets: {
      channels: [channel.id],
      conversations: [place.conversation],
      senders: [sender.id],
      texts: [text],
      addressed: [String(isForTheBot(channel, heard))],
    },
    payload: { channel: channel.id, ...place, sender, text, ...(hasAttachment && { has_unread_attachment: true }) },
    chat: { channel: channel.id, place, from: { inGroup: heard.inGroup, sender } },
  };
}
