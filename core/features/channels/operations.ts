import { randomUUID } from "node:crypto";
import * as z from "zod";
import { refuseInAgentShell } from "../../base/agent-shell.ts";
import { PalyraError } from "../../base/errors.ts";
import { pageInput, pageOf } from "../../base/page.ts";
import { operation, type OperationContext } from "../../platform/operation.ts";
import type { IncomingMessage } from "../../schema/chat-platform.ts";
import { ChatRoute, decide, routeOf } from "../chat/router.ts";
import { accountOf, withPlatform } from "./account.ts";
import { Channel, ChannelSettings, findChannel, listChannels, readId } from "./channel.ts";
import { LogEntry, readLog } from "./log.ts";
import { addRule, listRules, NewRule, removeRule, RouterRule } from "./rules.ts";
import { assertUnnamed, ChannelChange, DEFAULTS, removeChannel, saveChannel } from "./save.ts";
import { readAddress, recipientAt } from "./send.ts";
import { ChannelStatus, channelStatusOf, warningsFor } from "./status.ts";

/** Without an id, the only channel. */
const Named = z.object({ id: z.string().optional() });
const Saved = ChannelStatus.extend({ warnings: z.array(z.string()) });

function saved(context: OperationContext, id: string, warnings: string[]): z.output<typeof Saved> {
  const channel = findChannel(context.store, id);
  return { ...channelStatusOf(context, channel), warnings: [...warnings, ...warningsFor(context, channel)] };
}

export const add = operation({
  name: "channels.add",
  input: ChannelChange.required({ tokens: true, workspace: true }).extend({
    provider: ChannelSettings.shape.provider,
    id: z
      .string()
      .trim()
      .toLowerCase()
      .regex(/^[a-z\d][\w-]{0,31}$/, "expected one word of up to 32 letters, digits and dashes")
      .optional(),
  }),
  output: Saved,
  async run(context, { provider, id = provider, ...change }) {
    assertUnnamed(context, id);
    const blank = { ...DEFAULTS, id, provider, workspace: change.workspace };
    return saved(context, id, await saveChannel(context, blank, change));
  },
});

export const update = operation({
  name: "channels.update",
  input: ChannelChange.extend(Named.shape),
  output: Saved,
  async run(context, { id, ...change }) {
    const before = findChannel(context.store, id);
    if (Object.values(change).every((setting) => setting === undefined)) {
      throw new PalyraError("invalid", "There is nothing to change. palyra channels update --help lists the settings.");
    }
    return saved(context, before.id, await saveChannel(context, before, change));
  },
});

export const remove = operation({
  name: "channels.remove",
  input: Named.required(),
  output: Channel,
  run(context, { id }) {
    const channel = findChannel(context.store, id);
    removeChannel(context, channel);
    return channel;
  },
});

export const list = operation({
  name: "channels.list",
  input: Named,
  output: pageOf(ChannelStatus),
  run(context, { id }) {
    const channels = id === undefined ? listChannels(context.store) : [findChannel(context.store, id)];
    return { items: channels.map((channel) => channelStatusOf(context, channel)), next: null };
  },
});

export const logs = operation({
  name: "channels.logs",
  input: Named.extend({ limit: pageInput.limit, after: z.coerce.number().int().optional() }),
  output: pageOf(LogEntry),
  run: ({ store }, { id, ...page }) => readLog(store, { ...page, channel: id && findChannel(store, id).id }),
});

/** It goes straight to the platform, so that it needs no gateway and fails with the platform's own reason. */
export const test = operation({
  name: "channels.test",
  input: Named.extend({ to: z.string().optional() }),
  output: z.object({ id: z.string(), bot: z.string(), to: z.string(), warnings: z.array(z.string()) }),
  async run(context, input) {
    refuseInAgentShell(context.env, "send to a chat");
    const channel = findChannel(context.store, input.id);
    const to = readAddress(channel, input.to);
    const recipient = recipientAt(channel, to);
    return withPlatform(context, accountOf(context, channel), async (platform) => {
      const bot = await platform.identify();
      const place = "user" in recipient ? await platform.directTo(to) : recipient;
      await platform.send(place, { blocks: [{ type: "plain", text: "Palyra can reach you here." }] }, randomUUID());
      const disabled = channel.enabled ? [] : ["It is disabled, so it hears nothing. Run palyra channels enable."];
      return { id: channel.id, bot: bot.name, to, warnings: [...disabled, ...warningsFor(context, channel)] };
    });
  },
});

export const preview = operation({
  name: "channels.preview",
  input: z.object({
    channel: z.string().optional(),
    sender: z.string(),
    /** That of a group. Without it, the sender's direct chat. */
    conversation: z.string().optional(),
    mention: z.boolean().default(false),
    text: z.string().max(100_000).default("Hello"),
  }),
  output: z.object({
    outcome: z.enum(["ignored", "command", "routine", "run"]),
    reason: z.string(),
    route: ChatRoute.omit({ session_key: true }).nullable(),
  }),
  run(context, { sender, conversation, mention, text, ...input }) {
    const channel = findChannel(context.store, input.channel);
    const { provider } = channel;
    const id = readId(provider, sender, "user");
    const heard: IncomingMessage = {
      id: "preview",
      place: { conversation: conversation === undefined ? id : readId(provider, conversation, "conversation") },
      sender: { id, name: id },
      fromBot: false,
      inGroup: conversation !== undefined,
      mentioned: mention,
      text,
      hasAttachment: false,
    };
    const { outcome, reason } = decide(context, channel, heard);
    if (outcome !== "run") return { outcome, reason, route: null };
    const { session_key: _, ...route } = routeOf(context, channel, heard);
    return { outcome, reason, route };
  },
});

export const rules = operation({
  name: "channels.rules.list",
  input: z.object({ channel: z.string().optional() }),
  output: pageOf(RouterRule),
  run: ({ store }, { channel }) => ({ items: listRules(store, channel && findChannel(store, channel).id), next: null }),
});

export const ruleAdd = operation({ name: "channels.rules.add", input: NewRule, output: RouterRule, run: addRule });

export const ruleRemove = operation({
  name: "channels.rules.remove",
  input: z.object({ id: z.string() }),
  output: RouterRule,
  run: (context, { id }) => removeRule(context, id),
});
