import { randomUUID } from "node:crypto";
import { count, excerpt } from "../../../base/text.ts";
import type { Store } from "../../../platform/store/store.ts";
import { type ExecutionRow, updateRow } from "../executions/rows.ts";

export interface Claim {
  ticket: string;
  execution_id: string;
  worker_id: string;
  worker_name: string;
  max_retries: number;
}

interface Row extends Claim {
  run_id: string | null;
  effect: string | null;
}

export function recordClaim(store: Store, { ticket, execution_id, worker_id, worker_name, max_retries }: Claim): void {
  const sql = `INSERT INTO worker_claims (ticket, execution_id, worker_id, worker_name, max_retries)
    VALUES (?, ?, ?, ?, ?)`;
  store.run(sql, ticket, execution_id, worker_id, worker_name, max_retries);
}

export function recordRun(store: Store, ticket: string, runId: string): void {
  store.run("UPDATE worker_claims SET run_id = ? WHERE ticket = ?", runId, ticket);
}

export function recordEffect(store: Store, ticket: string, title: string): void {
  store.run("UPDATE worker_claims SET effect = ? WHERE ticket = ? AND effect IS NULL", excerpt(title, 120), ticket);
}

export function closeClaim(store: Store, ticket: string): void {
  store.run("UPDATE worker_claims SET open = false WHERE ticket = ?", ticket);
}

/**
 * For an execution that was interrupted. If that cut off a worker's run, the execution goes back to the queue with its
 * commit, or else the run is quarantined, and `quarantine` says so.
 */
export function takeBack(
  store: Store,
  row: ExecutionRow,
  cause: string,
): "queued" | { quarantine: string } | undefined {
  const claim = store.get<Row>("SELECT * FROM worker_claims WHERE execution_id = ? AND open", row.id);
  if (!claim) return undefined;
  closeClaim(store, claim.ticket);
  const objection = claim.run_id === null ? undefined : objectionTo(store, claim);
  if (objection) {
    store.run("UPDATE worker_claims SET quarantine = ? WHERE ticket = ?", `${cause} ${objection}`, claim.ticket);
    const wayOut = `To run it again all the same: palyra runs requeue ${claim.run_id?.slice(0, 8)}`;
    return { quarantine: `${objection} Its run is quarantined. ${wayOut}` };
  }

  store.run("DELETE FROM execution_files WHERE execution_id = ?", row.id);
  const blank = { session_id: null, run_id: null, summary: null, noteworthy: null, patch_status: null, setup: null };
  const waiting = { status: "pending", owner: null, started_at: null, ticket: randomUUID() } as const;
  const earlier = claim.run_id === null ? [] : [`Run ${claim.run_id.slice(0, 8)} was cut off, and retried. ${cause}`];
  const notes = JSON.stringify([...(JSON.parse(row.notes) as string[]), ...earlier]);
  updateRow(store, row.id, {
    ...blank,
    ...waiting,
    verification: null,
    failures_returned: 0,
    worked_ms: 0,
    notes,
    reason: `${cause} It waits for a worker again.`,
  });
  return "queued";
}

function objectionTo(store: Store, { execution_id, effect, max_retries }: Row): string | undefined {
  if (effect !== null) return `It had started "${effect}", which may have taken effect outside its clone.`;
  const sql = "SELECT count(run_id) AS runs FROM worker_claims WHERE execution_id = ?";
  const { runs } = store.get(sql, execution_id) as { runs: number };
  return runs > max_retries ? `It has been cut off ${count(runs, "time")}, which is too often.` : undefined;
}
