import { type Page, toPage } from "../../../base/page.ts";
import type { OperationContext } from "../../../platform/operation.ts";
import { sessionWithinReach } from "../../../platform/remote-scope.ts";
import { allOf, type Filter, resolveId, type Store } from "../../../platform/store/store.ts";
import type { EventOf } from "../../../schema/events.ts";
import { RunRecord, RunUsage } from "../../../schema/records/session.ts";
import { titleOf } from "../../../schema/run-request.ts";
import { currentWait } from "../../inbox/inbox.ts";
import { lastModelOfRun, totalsOfRun } from "../../usage/report.ts";
import { lastRunEvent } from "../journal.ts";
import { wordsOf } from "../search.ts";

type Row = Omit<RunRecord, "wait" | "model" | "title" | "limit" | "error" | "usage">;

const SELECT = `SELECT id, session_id, (SELECT cwd FROM sessions WHERE sessions.id = session_id) AS cwd,
  status, mode, started_at, finished_at, worker_name AS worker, quarantine
  FROM runs LEFT JOIN worker_claims ON run_id = runs.id`;

/** SQL for the runs that are quarantined. Callers may add conditions. */
export const QUARANTINED_RUNS = "FROM worker_claims JOIN runs ON runs.id = run_id WHERE quarantine IS NOT NULL";

export function hasRun(store: Store, id: string | null): boolean {
  return store.get("SELECT 1 FROM runs WHERE id = ?", id) !== undefined;
}

export function lastFinishedRunId(store: Store): string | undefined {
  const sql = "SELECT id FROM runs WHERE finished_at IS NOT NULL ORDER BY finished_at DESC, rowid LIMIT 1";
  return store.get<{ id: string }>(sql)?.id;
}

/** By the start of its id. */
export function findRun(store: Store, typed: string): RunRecord {
  return toRecord(store, store.get(`${SELECT} WHERE id = ?`, resolveId(store, "runs", "run", typed)) as Row);
}

interface RunFilter {
  sessionId?: string;
  status?: string;
  /** Words that were all said in the run. */
  query?: string;
  since?: string;
  quarantined?: boolean;
  limit: number;
  after?: string;
}

export function listRuns({ store, caller }: OperationContext, filter: RunFilter): Page<RunRecord> {
  const { limit, query } = filter;
  const last = filter.after === undefined ? undefined : findRun(store, filter.after);
  const said = query?.trim() ? wordsOf(store, query) : [];
  const { where, values } = allOf([
    ["session_id = ?", filter.sessionId],
    ["status = ?", filter.status],
    ["started_at >= ?", filter.since],
    ...said.map(({ events, value }): Filter => [`id IN (SELECT run_id FROM ${events})`, value]),
  ]);
  const sql = `${SELECT} WHERE ${where} AND ${filter.quarantined ? "quarantine IS NOT NULL" : "true"}
    AND NOT is_copy AND ${sessionWithinReach(caller)} AND (started_at, id) < (?, ?)
    ORDER BY started_at DESC, id DESC LIMIT ?`;
  const rows = store.all<Row>(sql, ...values, last?.started_at ?? "9", last?.id ?? "", limit + 1);
  const records = rows.map((row) => toRecord(store, row));
  return toPage(records, limit, ({ id }) => id);
}

function toRecord(store: Store, row: Row): RunRecord {
  const first = <Type extends "run.started" | "user.message" | "run.finished">(type: Type): EventOf<Type> | null => {
    const sql = "SELECT data FROM events WHERE seq = (SELECT min(seq) FROM events WHERE run_id = ? AND type = ?)";
    return JSON.parse(store.get<{ data: string }>(sql, row.id, type)?.data ?? "null") as EventOf<Type> | null;
  };
  const finished = first("run.finished");
  const parked = row.status === "waiting" ? lastRunEvent(store, row.id, ["run.parked"]) : undefined;
  return {
    ...row,
    wait: parked?.type === "run.parked" ? currentWait(store, parked.wait) : null,
    model: lastModelOfRun(store, row.id) ?? first("run.started")?.model ?? "",
    title: titleOf(first("user.message")?.prompt ?? []),
    limit: finished?.limit ?? null,
    error: finished?.error ?? null,
    usage: RunUsage.parse(totalsOfRun(store, row.id)),
  };
}

/** Whether any run was under way at that time. */
export function wasRunning(store: Store, time: Date): boolean {
  const sql = "SELECT 1 FROM runs WHERE started_at <= ? AND (finished_at IS NULL OR finished_at >= ?) LIMIT 1";
  return store.get(sql, time.toISOString(), time.toISOString()) !== undefined;
}
