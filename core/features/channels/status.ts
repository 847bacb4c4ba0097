import * as z from "zod";
import type { Services } from "../../platform/services.ts";
import { Channel, LinkState, linkStateOf } from "./channel.ts";

const Counts = z.object({
  /** Messages that run, or wait to. */
  open_messages: z.number(),
  /** Posts that wait to go out. */
  unsent: z.number(),
  /** Posts that were given up on. */
  undelivered: z.number(),
  delivery_error: z.string().nullable(),
});

/** A channel, and how it is doing. */
export const ChannelStatus = Channel.extend({ ...LinkState.shape, ...Counts.shape });
export type ChannelStatus = z.output<typeof ChannelStatus>;

export function channelStatusOf(services: Services, channel: Channel): ChannelStatus {
  const posts = "FROM outbox WHERE channel = ?1";
  const sql = `SELECT (SELECT count(*) FROM channel_log WHERE channel = ?1 AND heard IS NOT NULL) AS open_messages,
    (SELECT count(*) ${posts} AND status = 'pending') AS unsent,
    (SELECT count(*) ${posts} AND status = 'failed') AS undelivered,
    (SELECT error ${posts} AND status <> 'delivered' AND error IS NOT NULL ORDER BY seq DESC) AS delivery_error`;
  return { ...channel, ...linkStateOf(services, channel), ...Counts.parse(services.store.get(sql, channel.id)) };
}

/** What would keep it from hearing its owner. */
export function warningsFor(services: Services, channel: Channel): string[] {
  const { status, problem } = linkStateOf(services, channel);
  const nobody = `Nobody is allowed yet. Write to the bot, find your id in palyra channels logs, and run palyra channels update ${channel.id} --allow-from ID.`;
  return [
    ...(status === "no_gateway" ? ["No gateway is running, so it hears nothing. Run palyra gateway install."] : []),
    ...(status === "failed" ? [`The gateway cannot connect it. ${problem}`] : []),
    ...(channel.allow_from.length === 0 ? [nobody] : []),
  ];
}
