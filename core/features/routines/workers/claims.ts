import type { Failure } from "../../../base/errors.ts";
import { count } from "../../../base/text.ts";
import type { Store } from "../../../platform/store/store.ts";
import type { RunOutcome } from "../../../schema/events.ts";
import type { ExecutionRow } from "../executions/rows.ts";

export interface Claim {
  ticket: string;
  execution_id: string;
  worker_id: string;
  worker_name: string;
  max_retries: number;
}

/** What the next worker needs to go on with a run, beyond its journal and its patch. */
export interface Progress {
  /** The id of the clone that the run last worked in. */
  clone?: string;
  /** The id of the worker that has that clone, unless it has lost its lease. */
  holder?: string;
  /** How often the present offer was kept from another worker, for the holder's sake. */
  passes?: number;
  /** How often the run has gone on in a new clone, and what the model is told of the last time. */
  moves?: number;
  note?: string;
  /** What the run has changed in its clone that no patch can hold. */
  left?: string[];
  /** Why the stored patch is behind the journal, while it is. */
  problem?: string;
  /** The `seq` after which the present round began. */
  roundStart?: number;
  /** How the model's round ended, while its checks are due. */
  round?: RunOutcome;
  /** What went wrong before or after the run. */
  failure?: Failure;
}

export function recordClaim(store: Store, { ticket, execution_id, worker_id, worker_name, max_retries }: Claim): void {
  const sql = `INSERT INTO worker_claims (ticket, execution_id, worker_id, worker_name, max_retries)
    VALUES (?, ?, ?, ?, ?)`;
  store.run(sql, ticket, execution_id, worker_id, worker_name, max_retries);
}

/** A run belongs to the last claim that has worked on it. Call it inside a transaction. */
export function recordRun(store: Store, ticket: string, runId: string): void {
  store.run("UPDATE worker_claims SET run_id = NULL WHERE run_id = ?", runId);
  store.run("UPDATE worker_claims SET run_id = ? WHERE ticket = ?", runId, ticket);
}

/** Returns how often the execution may be resumed, if a worker had it. */
export function closeClaim(store: Store, executionId: string): number | undefined {
  const sql = "UPDATE worker_claims SET open = false WHERE execution_id = ? AND open RETURNING max_retries";
  return store.get<Pick<Claim, "max_retries">>(sql, executionId)?.max_retries;
}

/** For an execution that is not resumed again. Returns what to tell the user, if its run was a worker's. */
export function quarantine(store: Store, { run_id, restarts }: ExecutionRow, cause: string): string | undefined {
  const why = `It has been cut off ${count(restarts + 1, "time")}, which is too often.`;
  const sql = "UPDATE worker_claims SET quarantine = ? WHERE run_id = ?";
  if (run_id === null || store.run(sql, `${cause} ${why}`, run_id) === 0) return undefined;
  return `${why} Its run is quarantined. To run it again all the same: palyra runs requeue ${run_id.slice(0, 8)}`;
}

/** How the reason of a wait starts that ends when a gateway with a queue is there. */
export const AWAITS_WORKERS = "It waits for a gateway with workers, or for a model on this machine.";

export function wakeForWorkers(store: Store): void {
  const sql = "UPDATE executions SET resume_at = '' WHERE status = 'waiting' AND instr(wait ->> 'reason', ?) = 1";
  store.run(sql, AWAITS_WORKERS);
}

/** It has a run, and no clone on this machine. */
export function ranOnWorker({ run_id, cwd }: ExecutionRow): boolean {
  return run_id !== null && cwd === null;
}

export function progressOf(store: Store, executionId: string): Progress {
  const row = store.get<{ data: string }>("SELECT data FROM worker_progress WHERE execution_id = ?", executionId);
  return JSON.parse(row?.data ?? "{}") as Progress;
}

export function saveProgress(store: Store, executionId: string, change: Progress): void {
  const data = JSON.stringify({ ...progressOf(store, executionId), ...change });
  store.run("INSERT OR REPLACE INTO worker_progress (execution_id, data) VALUES (?, ?)", executionId, data);
}

/** Those of the clones with these ids in which a run may still go on. */
export function wantedClones(store: Store, ids: string[]): string[] {
  const sql = `SELECT data ->> 'clone' AS id FROM executions JOIN worker_progress ON execution_id = executions.id
    WHERE status IN ('running', 'waiting') AND data ->> 'clone' IN (SELECT value FROM json_each(?))`;
  return store.all<{ id: string }>(sql, JSON.stringify(ids)).map(({ id }) => id);
}
