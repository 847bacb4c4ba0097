import { type Page, toPage } from "../../base/page.ts";
import type { OperationContext } from "../../platform/operation.ts";
import { projectWithinReach } from "../../platform/remote-scope.ts";
import type { Store } from "../../platform/store/store.ts";
import type { Caller } from "../../schema/caller.ts";
import { Grouping, Totals, UsageEntry, UsageGroup } from "../../schema/records/usage.ts";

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

/** What tasks and routines have cost, as far as prices are known. */
export function unattendedCostSince({ store, caller }: OperationContext, since: string): number {
  const sql = `SELECT ${TOTALS} FROM ledger WHERE routine_id IS NOT NULL AND ${inRange(caller)}`;
  return (store.get(sql, since, null) as Totals).known_cost_usd;
}

export function totalsOfRun(store: Store, runId: string): Totals {
  return store.get(`SELECT ${TOTALS} FROM ledger WHERE run_id = ?`, runId) as Totals;
}

export function totalsOfSession(store: Store, sessionId: string): Totals {
  return store.get(`SELECT ${TOTALS} FROM ledger WHERE session_id = ?`, sessionId) as Totals;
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
): Page<UsageGroup> {
  const title = by === "session" ? "(SELECT coalesce(label, title) FROM sessions WHERE id = session_id)" : "NULL";
  const order = by === "day" ? "id DESC" : "known_cost_usd DESC, input_tokens DESC, id";
  const sql = `SELECT ${KEYS[by]} AS id, ${title} AS title, ${TOTALS} FROM ledger WHERE ${inRange(caller)}
    GROUP BY 1 ORDER BY ${order} LIMIT ? OFFSET ?`;
  return toPage(store.all<UsageGroup>(sql, since, until ?? null, limit + 1, after), limit, () => String(after + limit));
}

/** The latest first. */
export function listEntries(
  { store, caller }: OperationContext,
  { since, until, limit, after }: Query,
): Page<UsageEntry> {
  const sql = `SELECT CAST(seq AS TEXT) AS id, at, session_id, run_id, model, purpose, status, estimated,
      input_tokens, cache_read_tokens, cache_write_tokens, output_tokens, cost_usd
    FROM ledger WHERE ${inRange(caller)} AND seq < ? ORDER BY seq DESC LIMIT ?`;
  const rows = store.all<Omit<UsageEntry, "estimated"> & { estimated: number }>(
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
