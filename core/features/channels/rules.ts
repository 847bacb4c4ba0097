import { randomUUID } from "node:crypto";
import * as z from "zod";
import { refuseInAgentShell } from "../../base/agent-shell.ts";
import { PalyraError } from "../../base/errors.ts";
import type { OperationContext } from "../../platform/operation.ts";
import { resolveId, type Store } from "../../platform/store/store.ts";
import { Mode } from "../../schema/modes.ts";
import { appendAudit } from "../../services/audit/log.ts";
import { findChannel, readId } from "./channel.ts";
import { checkRunOptions, RunOptions } from "./save.ts";

/** Null matches every sender or conversation, and leaves a workspace, mode or model as it is. */
export const RouterRule = z.object({
  id: z.string(),
  channel: z.string(),
  sender: z.string().nullable(),
  conversation: z.string().nullable(),
  workspace: z.string().nullable(),
  mode: Mode.nullable(),
  model: z.string().nullable(),
});
export type RouterRule = z.output<typeof RouterRule>;

export const NewRule = RunOptions.extend({
  channel: z.string().optional(),
  sender: z.string().optional(),
  conversation: z.string().optional(),
});

/** In the order that they are applied in: a conversation's, a sender's, and then those for both. */
export function listRules(store: Store, channel?: string): RouterRule[] {
  const sql = `SELECT * FROM channel_rules WHERE coalesce(channel = ?, true)
    ORDER BY channel, sender IS NOT NULL, conversation IS NOT NULL, rowid`;
  return store.all<RouterRule>(sql, channel ?? null).map((rule) => ({ ...rule }));
}

/** It takes the place of a rule for the same sender and conversation. */
export function addRule(context: OperationContext, wanted: z.output<typeof NewRule>): RouterRule {
  const { store, env } = context;
  refuseInAgentShell(env, "change a channel");
  const { id: channel, provider, workspace: home } = findChannel(store, wanted.channel);
  const sender = wanted.sender === undefined ? null : readId(provider, wanted.sender, "user");
  const conversation = wanted.conversation === undefined ? null : readId(provider, wanted.conversation, "conversation");
  const { workspace = null, mode = null, model = null } = checkRunOptions(context, wanted, home);
  if (!sender && !conversation) {
    const wayOut = "For the whole channel, use palyra channels update.";
    throw new PalyraError("invalid", `A rule needs a sender, a conversation or both. ${wayOut}`);
  }
  if (!workspace && !mode && !model) throw new PalyraError("invalid", "A rule needs a workspace, a mode or a model.");

  const rule = { id: randomUUID(), channel, sender, conversation, workspace, mode, model };
  store.durably(() => {
    const same = "channel = ? AND sender IS ? AND conversation IS ?";
    store.run(`DELETE FROM channel_rules WHERE ${same}`, channel, sender, conversation);
    const sql = `INSERT INTO channel_rules (${Object.keys(rule).join(", ")}) VALUES (?, ?, ?, ?, ?, ?, ?)`;
    store.run(sql, ...Object.values(rule));
    appendAudit(context, context.caller, { event: "channel.saved", subject: channel, input: { added: rule } });
  });
  return rule;
}

export function removeRule(context: OperationContext, typedId: string): RouterRule {
  const { store, env } = context;
  refuseInAgentShell(env, "change a channel");
  return store.durably(() => {
    const id = resolveId(store, "channel_rules", "router rule", typedId);
    const rule = RouterRule.parse(store.get("DELETE FROM channel_rules WHERE id = ? RETURNING *", id));
    appendAudit(context, context.caller, { event: "channel.saved", subject: rule.channel, input: { removed: rule } });
    return rule;
  });
}
