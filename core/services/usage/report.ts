import * as z from "zod";
import { choice } from "../../base/choice.ts";
import { type Page, toPage } from "../../base/page.ts";
import type { Caller, OperationContext } from "../../platform/operation.ts";
import { projectWithinReach } from "../../platform/remote-scope.ts";
import type { Store } from "../../platform/store/store.ts";

const tokenCounts = {
  /** The whole prompt, cached tokens included. */
  input_tokens: z.number(),
  cache_read_tokens: z.number(),
  cache_write_tokens: z.number(),
  output_tokens: z.number(),
};

export const Totals = z.object({
  requests: z.number(),
  ...tokenCounts,
  /** Null where the price of any request is unknown. */
  cost_usd: z.number().nullable(),
  /** The cost of those whose price is known. */
  known_cost_usd: z.number(),
  unpriced_requests: z.number(),
  estimated_requests: z.number(),
});
export type Totals = z.infer<typeof Totals>;

export const Grouping = choice(["model", "session", "routine", "day", "purpose"]);
export type Grouping = z.infer<typeof Grouping>;

export const Group = Totals.extend({
  /** What its requests have in common. Null for those of no routine. */
  id: z.string().nullable(),
  /** A session's, unless it was deleted. */
  title: z.string().nullable(),
});
export type Group = z.infer<typeof Group>;

export const Entry = z.object({
  id: z.string(),
  at: z.string(),
  session_id: z.string(),
  run_id: z.string(),
  model: z.string(),
  purpose: z.string(),
  status: z.enum(["running", "done", "failed", "cancelled", "interrupted"]),
  estimated: z.boolean(),
  ...tokenCounts,
  cost_usd: z.number().nullable(),
});
export type Entry = z.infer<typeof Entry>;

interface Query {
  since: string;
  until?: string;
  limit: number;
  after?: number;
}

const TOTALS = `count(*) AS requests, total(input_tokens) AS input_tokens, total(cache_read_tokens) AS cache_read_tokens,
  total(cache_write_tokens) AS cache_write_tokens, total(output_tokens) AS output_tokens,
  iif(count(cost_usd) = count(*), round(total(cost_usd), 9), NULL) AS cost_usd,
  round(total(cost_usd), 9) AS known_cost_usd, count(*) - count(cost_usd) AS unpriced_requests,
  total(estimated) AS estimated_requests`;

const KEYS: Record<Grouping, string> = {
  model: "model",
  session: "session_id",
  routine: "routine_id",
  day: "date(at, 'localtime')",
  purpose: "purpose",
};

export function totalsBetween(
  { store, caller }: OperationContext,
  { since, until }: Pick<Query, "since" | "until">,
): Totals {
  return store.get(`SELECT ${TOTALS} FROM ledger WHERE ${inRange(caller)}`, since, until ?? null) as Totals;
}

export function totalsOfRun(store: Store, runId: string): Totals {
  return store.get(`SELECT ${TOTALS} FROM ledger WHERE run_id = ?`, runId) as Totals;
}

/** After a failover, it is not the one that the run started on. */
export function lastModelOfRun(store: Store, runId: string): string | undefined {
  const sql = "SELECT model FROM ledger WHERE run_id = ? AND purpose = 'reply' ORDER BY seq DESC LIMIT 1";
  return store.get<{ model: string }>(sql, runId)?.model;
}

/** The latest day first, and otherwise the dearest. */
export function groupUsage(
  { store, caller }: OperationContext,
  by: Grouping,
  { since, until, limit, after = 0 }: Query,
): Page<Group> {
  const title = by === "session" ? "(SELECT coalesce(label, title) FROM sessions WHERE id = session_id)" : "NULL";
  const order = by === "day" ? "id DESC" : "known_cost_usd DESC, input_tokens DESC, id";
  const sql = `SELECT ${KEYS[by]} AS id, ${title} AS title, ${TOTALS} FROM ledger WHERE ${inRange(caller)}
    GROUP BY 1 ORDER BY ${order} LIMIT ? OFFSET ?`;
  return toPage(store.all<Group>(sql, since, until ?? null, limit + 1, after), limit, () => String(after + limit));
}

/** The latest first. */
export function listEntries({ store, caller }: OperationContext, { since, until, limit, after }: Query): Page<Entry> {
  const sql = `SELECT CAST(seq AS TEXT) AS id, at, session_id, run_id, model, purpose, status, estimated,
      input_tokens, cache_read_tokens, cache_write_tokens, output_tokens, cost_usd
    FROM ledger WHERE ${inRange(caller)} AND seq < ? ORDER BY seq DESC LIMIT ?`;
  const rows = store.all<Omit<Entry, "estimated"> & { estimated: number }>(
    sql,
    since,
    until ?? null,
    after ?? Number.MAX_SAFE_INTEGER,
    limit + 1,
  );
  const entries = rows.map((row) => ({ ...row, estimated: row.estimated === 1 }));
  return toPage(entries, limit, ({ id }) => id);
}

function inRange(caller: Caller): string {
  return `at >= ? AND at < coalesce(?, '9') AND ${projectWithinReach(caller)}`;
}
