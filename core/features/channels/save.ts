import { randomUUID } from "node:crypto";
import { resolve } from "node:path";
import * as z from "zod";
import { refuseInAgentShell } from "../../base/agent-shell.ts";
import { PalyraError, toFailure } from "../../base/errors.ts";
import { assertFolder, projectOf } from "../../base/project.ts";
import type { OperationContext } from "../../platform/operation.ts";
import type { Services } from "../../platform/services.ts";
import { Mode } from "../../schema/modes.ts";
import { appendAudit } from "../../services/audit/log.ts";
import { nameOfChoice } from "../../services/models/choose.ts";
import { sendCancel } from "../../services/sessions/runs/inputs.ts";
import { assertOffered } from "../../services/sessions/sessions.ts";
import { inProject } from "../../services/settings/project.ts";
import { accountOf, readTokens, storedTokens, storeTokens, type Tokens, withPlatform } from "./account.ts";
import { type Channel, ChannelSettings, CONNECTING, listChannels, lookUpChannel, readUserIds } from "./channel.ts";
import { openMessages } from "./log.ts";
import { abandonPosts } from "./outbox.ts";

const Ids = z.array(z.string().max(10_000)).max(1000);

/** Where and how a message's run works. Null leaves one to the default. */
export const RunOptions = z.object({
  workspace: z.string().optional(),
  mode: Mode.nullish(),
  model: z.string().trim().min(1).nullish(),
});
type RunOptions = z.output<typeof RunOptions>;

export const ChannelChange = RunOptions.extend({
  tokens: z.array(z.string().max(1000)).optional(),
  allow_from: Ids.optional(),
  approvers: Ids.nullish(),
  require_mention: z.boolean().optional(),
  forward_after_ms: z.int().min(0).nullish(),
  api_url: z.url({ protocol: /^https?$/, error: "expected an http or https address" }).nullish(),
  enabled: z.boolean().optional(),
});
type ChannelChange = z.output<typeof ChannelChange>;

export const DEFAULTS = {
  allow_from: [],
  approvers: null,
  require_mention: true,
  mode: null,
  model: null,
  forward_after_ms: null,
  api_url: null,
  enabled: true,
} satisfies Partial<Channel>;

/** Refuses now what would fail at the first message, and returns it in its lasting form. */
export function checkRunOptions(services: Services, { workspace, mode, model }: RunOptions, home: string): RunOptions {
  if (workspace !== undefined) assertFolder(projectOf(workspace));
  if (mode) assertOffered(services, mode);
  const name = model && nameOfChoice(inProject(services, workspace ?? home), model);
  return { workspace: workspace && resolve(workspace), mode, model: name };
}

/** Returns what its owner should be warned of. */
export async function saveChannel(
  context: OperationContext,
  before: Channel,
  change: ChannelChange,
): Promise<string[]> {
  const { store, caller, env } = context;
  refuseInAgentShell(env, "change a channel");
  const { id, provider } = before;
  const { tokens: typedTokens, allow_from, approvers, ...rest } = change;
  const given = {
    ...rest,
    ...checkRunOptions(context, change, before.workspace),
    allow_from: allow_from && readUserIds(provider, allow_from),
    approvers: approvers && readUserIds(provider, approvers),
  };
  const changed = Object.fromEntries(Object.entries(given).filter(([, set]) => set !== undefined));
  const tokens = typedTokens && readTokens(provider, typedTokens);
  const warnings = tokens ? await tryTokens(context, { ...before, ...changed }, tokens) : [];

  store.durably(() => {
    // Read again, so that a change made while the token was tried is not taken back.
    const channel = { ...(lookUpChannel(store, id) ?? before), ...changed };
    const sql = `INSERT INTO channels (id, settings, enabled, revision) VALUES (?1, ?2, ?3, ?4)
      ON CONFLICT DO UPDATE SET settings = ?2, enabled = ?3`;
    store.run(sql, id, JSON.stringify(ChannelSettings.parse(channel)), Number(channel.enabled), randomUUID());
    if (tokens || change.enabled !== undefined || channel.api_url !== before.api_url) {
      // What a new bot was sent before now is not this channel's to answer.
      const afresh = `UPDATE channels SET revision = ?1, bookmark = iif(?2, NULL, bookmark),
        link = json_set(?3, '$.checked_at', iif(?2, ?4, link ->> 'checked_at')) WHERE id = ?5`;
      store.run(
        afresh,
        randomUUID(),
        Number(tokens !== undefined),
        JSON.stringify(CONNECTING),
        context.clock.now(),
        id,
      );
    }
    appendAudit(context, caller, { event: "channel.saved", subject: id, input: channel });
    if (tokens) storeTokens(context, id, tokens);
  });
  return warnings;
}

export function assertUnnamed({ store }: Services, id: string): void {
  if (!lookUpChannel(store, id)) return;
  const wayOut = "Change it with palyra channels update, or give the new one a --name.";
  throw new PalyraError("precondition", `There is a channel ${id} already. ${wayOut}`);
}

export function removeChannel(context: OperationContext, { id }: Channel): void {
  const { store, caller, env } = context;
  refuseInAgentShell(env, "remove a channel");
  store.durably(() => {
    for (const { channel, run } of openMessages(store)) if (channel === id && run) sendCancel(store, run.runId);
    store.run("DELETE FROM channels WHERE id = ?", id);
    abandonPosts(store, id);
    appendAudit(context, caller, { event: "channel.removed", subject: id, input: { id } });
    storeTokens(context, id, undefined);
  });
}

/** A token that is refused is refused here too. A platform that is out of reach only earns a warning. */
async function tryTokens(context: OperationContext, channel: Channel, tokens: Tokens): Promise<string[]> {
  const others = listChannels(context.store).filter(({ id }) => id !== channel.id);
  const twin = others.find(({ id }) => storedTokens(context, id).token === tokens.token);
  if (twin) throw new PalyraError("precondition", `The channel ${twin.id} has that token. One bot is one channel.`);
  try {
    await withPlatform(context, accountOf(context, channel, tokens), (platform) => platform.identify());
    return [];
  } catch (error) {
    const { kind, message } = toFailure(error);
    if (kind !== "connectivity") throw error;
    return [`The token could not be checked. ${message}`];
  }
}
