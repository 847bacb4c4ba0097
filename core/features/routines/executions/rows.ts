import { PalyraError } from "../../../base/errors.ts";
import { DELIVERIES } from "../../../platform/outbox/outbox.ts";
import type { SqlValue, Store } from "../../../platform/store/store.ts";
import type { Status } from "../../../schema/execution-status.ts";
import type { TriggerEvent } from "../../../schema/trigger.ts";
import type { Wait } from "../../../schema/wait.ts";
import { QUARANTINED_RUNS } from "../../../services/sessions/runs/records.ts";

/** The topic of `Store.changes` on which a request to stop is announced. */
export const STOPS = "executions";

/** An SQL condition. A patch is stored before the actions, but can be applied only once they are over. */
export const TO_REVIEW =
  "patch_status = 'waiting' AND (status NOT IN ('running', 'waiting') OR work_status IS NOT NULL)";

/** An SQL condition. */
export const UNSTARTED = "status IN ('pending', 'delayed')";

/** An SQL condition: it is in the queue, for a worker to start or to resume. */
export const IS_OFFERED = "ticket IS NOT NULL AND status IN ('pending', 'waiting')";

/** An SQL condition: see `isSlot`. */
export const IS_SLOT = "(NOT by_hand AND event ->> 'type' = 'cron')";

/** An execution as it is stored. */
export interface ExecutionRow {
  seq: number;
  id: string;
  routine_id: string;
  status: Status;
  reason: string | null;
  chain: string;
  attempt: number;
  by_hand: number;
  due_at: string;
  start_at: string;
  /** It waits for the routine's running execution to end, or for the routine to be enabled. */
  queued: number;
  awaits_model: number;
  ticket: string | null;
  owner: string | null;
  stop: string | null;
  started_at: string | null;
  finished_at: string | null;
  workspace: string;
  clone: string | null;
  /** The workspace's own folder in the clone. */
  cwd: string | null;
  base_commit: string | null;
  session_id: string | null;
  run_id: string | null;
  noteworthy: number | null;
  patch_status: "waiting" | "applied" | "discarded" | null;
  /** The workspace's patch that applies it. `patch_status` follows that patch, through a trigger. */
  patch_id: string | null;
  held_reason: string | null;
  notes: string;
  summary: string | null;
  setup: string | null;
  event: string;
  task_id: string | null;
  /** A `Base`, as JSON. */
  base: string | null;
  /** A `Verification`, as JSON. */
  verification: string | null;
  feedback: string | null;
  runner: string | null;
  /** A `Wait`, as JSON. */
  wait: string | null;
  resume_at: string | null;
  restarts: number;
  worked_ms: number;
  failures_returned: number;
  submitted: string | null;
  lent_to_session: string | null;
  lent_to_call: string | null;
  temporary_folder: string | null;
  lacks_model: number;
  model_server: string | null;
  work_status: "completed" | "blocked" | null;
  work_reason: string | null;
}

export function findRow(store: Store, id: string): ExecutionRow | undefined {
  return store.get("SELECT * FROM executions WHERE id = ?", id);
}

export function getRow(store: Store, id: string): ExecutionRow {
  return findRow(store, id) as ExecutionRow;
}

export function updateRow(store: Store, id: string, fields: Partial<ExecutionRow>): void {
  const assignments = Object.keys(fields).map((column) => `${column} = ?`);
  store.run(`UPDATE executions SET ${assignments.join(", ")} WHERE id = ?`, ...Object.values<SqlValue>(fields), id);
}

export function addNote(store: Store, id: string, note: string): void {
  const isNew = "NOT EXISTS (SELECT 1 FROM json_each(notes) WHERE value = ?1)";
  store.run(`UPDATE executions SET notes = json_insert(notes, '$[#]', ?1) WHERE id = ?2 AND ${isNew}`, note, id);
}

export function removeNote(store: Store, id: string, note: string): void {
  const others = "SELECT json_group_array(value) FROM json_each(notes) WHERE value <> ?";
  store.run(`UPDATE executions SET notes = (${others}) WHERE id = ?`, note, id);
}

export function eventOf({ event }: ExecutionRow): TriggerEvent {
  return JSON.parse(event) as TriggerEvent;
}

export function waitOf(row: ExecutionRow): Wait | null {
  return row.status === "waiting" ? lastWaitOf(row) : null;
}

/** Also once it has been resumed. */
export function lastWaitOf({ wait }: ExecutionRow): Wait | null {
  return wait === null ? null : (JSON.parse(wait) as Wait);
}

/** For what can be done only with an execution that has ended. */
export function notOverError(row: ExecutionRow): PalyraError {
  const [noun, group] = row.task_id ? ["task", "tasks"] : ["execution", "routines"];
  const id = (row.task_id ?? row.id).slice(0, 8);
  const wayOut =
    row.status === "waiting"
      ? `See why with palyra ${group} ${row.task_id ? "show" : "review"} ${id}, or stop it first with palyra ${group} cancel ${id}, which keeps its changes.`
      : `Wait for it ${row.task_id ? "with palyra tasks wait" : "to end"}.`;
  return new PalyraError("precondition", `That ${noun} is ${row.status}. ${wayOut}`);
}

/** What works in the clone of a task that has no run of its own. */
export type Borrower = "worktree" | "subagent";

export function borrowerOf(row: ExecutionRow): Borrower | undefined {
  const { type, name } = eventOf(row);
  return type === "task" ? (name as Borrower | undefined) : undefined;
}

export function isUnstarted({ status }: ExecutionRow): boolean {
  return status === "pending" || status === "delayed";
}

/** It comes from the routine's schedule. Every other execution is an event's. */
export function isSlot(row: ExecutionRow): boolean {
  return !row.by_hand && eventOf(row).type === "cron";
}

export function askToStop(store: Store, id: string, reason: string): void {
  updateRow(store, id, { stop: reason });
  store.changes.notify(STOPS);
}

/** Leaves those that still hold something: a patch to review, a clone to prune, news to deliver or an event to run again. */
export function deleteExecutionsBefore(store: Store, time: string, dryRun: boolean): number {
  const old = `FROM executions WHERE finished_at < ? AND patch_status IS NOT 'waiting' AND clone IS NULL
    AND NOT awaits_model
    AND NOT EXISTS (${DELIVERIES} = executions.id AND status = 'pending')
    AND NOT EXISTS (SELECT 1 ${QUARANTINED_RUNS} AND execution_id = executions.id)`;
  return dryRun ? store.all(`SELECT 1 ${old}`, time).length : store.run(`DELETE ${old}`, time);
}
