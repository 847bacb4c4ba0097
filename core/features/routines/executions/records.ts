import * as z from "zod";
import { PalyraError } from "../../../base/errors.ts";
import { type Page, toPage } from "../../../base/page.ts";
import { projectOf } from "../../../base/project.ts";
import type { OperationContext } from "../../../platform/operation.ts";
import { DELIVERIES } from "../../../platform/outbox/outbox.ts";
import { projectWithinReach } from "../../../platform/remote-scope.ts";
import { allOf, resolveId, type Store } from "../../../platform/store/store.ts";
import type { Status } from "../../../schema/execution-status.ts";
import type { ActionRecord, DeliveryRecord, Execution } from "../../../schema/records/execution.ts";
import { RunRecord } from "../../../schema/records/session.ts";
import { NOT_VERIFIED, type Verification } from "../../../schema/verification.ts";
import { currentWait } from "../../../services/inbox/inbox.ts";
import { totalsOfRun, totalsOfSession } from "../../../services/usage/report.ts";
import { stepRecords } from "../steps/rows.ts";
import { isHeld, whyUnstarted } from "./queue.ts";
import { eventOf, type ExecutionRow, getRow, TO_REVIEW, waitOf } from "./rows.ts";

export interface ExecutionFilter {
  routineId?: string;
  workspace?: string;
  status?: Status;
  /** Only those whose patch waits for a review. */
  waiting?: boolean;
  limit: number;
  after?: number;
}

export function getExecution(store: Store, id: string): Execution {
  return toExecution(store, getRow(store, id));
}

/** By the start of its id, if the caller may see it. */
export function findExecution({ store, caller }: OperationContext, typed: string): ExecutionRow {
  const sql = `SELECT * FROM executions WHERE id = ? AND ${projectWithinReach(caller, "workspace")}`;
  const row = store.get<ExecutionRow>(sql, resolveId(store, "executions", "execution", typed));
  if (!row) throw new PalyraError("not_found", `There is no execution "${typed}".`);
  return row;
}

/** The latest first. */
export function listExecutions({ store, caller }: OperationContext, filter: ExecutionFilter): Page<Execution> {
  const { where, values } = allOf([
    ["seq < ?", filter.after],
    ["routine_id = ?", filter.routineId],
    ["workspace = ?", filter.workspace && projectOf(filter.workspace)],
    ["status = ?", filter.status],
  ]);
  const waiting = filter.waiting ? TO_REVIEW : "true";
  const sql = `SELECT * FROM executions WHERE task_id IS NULL AND ${waiting} AND ${where} AND ${projectWithinReach(caller, "workspace")}
    ORDER BY seq DESC LIMIT ?`;
  const rows = store.all<ExecutionRow>(sql, ...values, filter.limit + 1);
  const { items, next } = toPage(rows, filter.limit, ({ seq }) => String(seq));
  return { items: items.map((row) => toExecution(store, row)), next };
}

export const Summary = z.object({
  routines: z.number(),
  paused: z.number(),
  running: z.number(),
  /** Those that are queued, and those that are parked. */
  waiting: z.number(),
  parked: z.number(),
  patches_to_review: z.number(),
  /** Those that have failed at least once, and are not delivered. */
  undelivered: z.number(),
  next_run: z.string().nullable(),
});

export function summarise({ store, caller }: OperationContext): z.infer<typeof Summary> {
  const routines = `FROM routines WHERE deleted_at IS NULL AND NOT is_task AND ${projectWithinReach(caller)}`;
  const listed = `task_id IS NULL AND ${projectWithinReach(caller, "workspace")}`;
  const executions = `FROM executions WHERE ${listed}`;
  const executionsBy = (index: string): string => `FROM executions INDEXED BY ${index} WHERE ${listed}`;
  const sql = `SELECT (SELECT count(*) ${routines}) AS routines,
    (SELECT count(paused_reason) ${routines}) AS paused,
    (SELECT count(*) ${executions} AND status = 'running') AS running,
    (SELECT count(*) ${executions} AND status IN ('pending', 'delayed', 'waiting')) +
      (SELECT count(*) ${executionsBy("executions_awaiting_model")} AND awaits_model) AS waiting,
    (SELECT count(*) ${executions} AND status = 'waiting') AS parked,
    (SELECT count(*) ${executionsBy("executions_to_review")} AND ${TO_REVIEW}) AS patches_to_review,
    (SELECT count(*) FROM (${DELIVERIES} IS NOT NULL AND error IS NOT NULL AND status <> 'delivered'
      AND EXISTS (SELECT 1 ${executions} AND id = execution_id))) AS undelivered,
    (SELECT min(next_at) FROM triggers WHERE type = 'cron' AND routine_id IN (SELECT id ${routines})) AS next_run`;
  return Summary.parse(store.get(sql));
}

export function toExecution(store: Store, row: ExecutionRow): Execution {
  const { id, routine_id, workspace, status, attempt, due_at, start_at, started_at, finished_at } = row;
  const { session_id, run_id, clone, base_commit, summary, patch_status } = row;
  const event = eventOf(row);
  const stored = waitOf(row);
  const wait = stored && currentWait(store, stored);
  const patchId = patch_status === "applied" ? row.patch_id : null;
  const routine = store.get("SELECT definition ->> 'name' AS name FROM routines WHERE id = ?", routine_id) as {
    name: string;
  };
  const changed = "SELECT count(*) AS files FROM execution_files WHERE execution_id = ?";
  const actions = `SELECT type, status, detail, url FROM execution_actions WHERE execution_id = ? AND approval_id IS NULL
    ORDER BY position`;
  const deliveries = `${DELIVERIES} = ? ORDER BY seq`;
  return {
    id,
    routine_id,
    routine_name: routine.name,
    workspace,
    status,
    reason: whyUnstarted(store, row) ?? wait?.reason ?? row.reason ?? event.reason,
    wait,
    held: isHeld(store, row),
    trigger: event.type,
    trigger_reason: event.reason,
    attempt,
    due_at,
    start_at,
    started_at,
    finished_at,
    session_id,
    run_id,
    clone,
    base_commit,
    summary,
    noteworthy: row.noteworthy === null ? null : row.noteworthy === 1,
    notes: JSON.parse(row.notes) as string[],
    patch: patch_status && { status: patch_status, ...(store.get(changed, id) as { files: number }), id: patchId },
    held_reason: patch_status === "waiting" ? row.held_reason : null,
    verification: verificationOf(row),
    usage: usageOf(store, row),
    actions: store.all<ActionRecord>(actions, id).map((action) => ({ ...action })),
    steps: stepRecords(store, id),
    work_status: row.work_status,
    deliveries: store.all<DeliveryRecord>(deliveries, id).map((delivery) => ({ ...delivery })),
  };
}

export function verificationOf({ verification }: ExecutionRow): Verification {
  return verification === null ? NOT_VERIFIED : (JSON.parse(verification) as Verification);
}

/** Once its session is deleted, only its last run is known. */
function usageOf(store: Store, { session_id, run_id }: ExecutionRow): Execution["usage"] {
  if (run_id === null) return null;
  return RunRecord.shape.usage.parse(session_id ? totalsOfSession(store, session_id) : totalsOfRun(store, run_id));
}
