import { runningListener } from "../../platform/gateway-listener.ts";
import type { OperationContext } from "../../platform/operation.ts";
import { approvalWithinReach, projectWithinReach } from "../../platform/remote-scope.ts";
import type { Store } from "../../platform/store/store.ts";
import { isFailure, isWorkComplete } from "../../schema/execution-status.ts";
import type { Overview, OverviewItem, Section } from "../../schema/records/overview.ts";
import { stateOf } from "../../schema/records/task-wording.ts";
import { commandFor, stateOfWait } from "../../schema/wait-wording.ts";
import { getApproval, PENDING_APPROVALS, waitFor } from "../../services/inbox/inbox.ts";
import { sessionById } from "../../services/sessions/sessions.ts";
import { totalsBetween, unattendedCostSince } from "../../services/usage/report.ts";
import { toExecution, verificationOf } from "./executions/records.ts";
import { type ExecutionRow, getRow, TO_REVIEW, UNSTARTED } from "./executions/rows.ts";
import { getRoutine } from "./routines.ts";
import { unsettledTasks } from "./tasks/tasks.ts";

/** An item is built only if it is shown, since a thousand may wait. */
type Entry = () => OverviewItem;

const FAILED = "status IN ('failed', 'blocked', 'interrupted') AND stop IS NULL";

/** All unattended work that the caller may see, by what it needs. */
export function overviewOf(context: OperationContext, since: string, limit: number): Overview {
  const { store, caller } = context;
  const section = (entries: Entry[]): Section => ({
    total: entries.length,
    items: entries.slice(0, limit).map((build) => build()),
  });
  const ended = (rows: ExecutionRow[], verb: "land" | "review"): Section =>
    section(rows.toSorted(latestFirst).map((row) => () => endedItem(store, row, verb)));
  const { failed, ready, others } = endedWork(context, since);
  const parked = parkedWork(context);
  const { known_cost_usd: total_usd, unpriced_requests } = totalsBetween(context, { since });
  const executions = `SELECT count(*) FROM executions WHERE ${projectWithinReach(caller, "workspace")}`;
  const counts = `SELECT (${executions} AND status = 'running') AS running,
    (${executions} AND ${UNSTARTED}) AS queued,
    (${executions} AND status = 'completed' AND finished_at >= ?) AS completed,
    (SELECT count(*) FROM routines WHERE enabled AND deleted_at IS NULL AND NOT is_task AND ${projectWithinReach(caller)}) AS routines`;
  return {
    since,
    scheduler_running: runningListener(context)?.status === "serving",
    ...(store.get(counts, since) as Pick<Overview, "running" | "queued" | "completed" | "routines">),
    needs_you: section([...pausedRoutines(context), ...parked.stuck, ...openRequests(context)]),
    waiting: section(parked.timed),
    failed: ended(failed, "review"),
    ready: ended(ready, "land"),
    to_review: ended(others, "review"),
    cost: { tasks_and_routines_usd: unattendedCostSince(context, since), total_usd, unpriced_requests },
  };
}

function openRequests({ store, caller }: OperationContext): Entry[] {
  const sql = `${PENDING_APPROVALS} AND ${approvalWithinReach(caller)} ORDER BY seq`;
  return store.all<{ id: string }>(sql).map(({ id }) => () => {
    const approval = getApproval(store, id);
    const wait = waitFor(approval);
    const { reason, since } = wait;
    const asked = { state: stateOfWait(wait), reason, since, wait, command: commandFor(wait) ?? null };
    const row = store.get<ExecutionRow>("SELECT * FROM executions WHERE session_id = ?", approval.session_id);
    if (row) return { ...itemOf(store, row), ...asked };
    const title = sessionById(store, approval.session_id)?.title ?? "A request";
    return { type: "approval", id, title, workspace: approval.cwd, cost_usd: null, ...asked };
  });
}

function pausedRoutines({ store, caller }: OperationContext): Entry[] {
  const sql = `SELECT id FROM routines WHERE paused_reason IS NOT NULL AND deleted_at IS NULL
    AND ${projectWithinReach(caller)} ORDER BY updated_at`;
  return store.all<{ id: string }>(sql).map(({ id }) => () => {
    const { name: title, workspace, paused_reason: reason, updated_at } = getRoutine(store, id);
    const last = "SELECT max(finished_at) AS at FROM executions WHERE routine_id = ? AND status <> 'skipped'";
    const since = store.get<{ at: string | null }>(last, id)?.at ?? updated_at;
    const command = `palyra routines enable ${id.slice(0, 8)}`;
    return {
      type: "routine",
      id,
      title,
      workspace,
      state: "paused",
      reason,
      since,
      wait: null,
      command,
      cost_usd: null,
    };
  });
}

/** Without subagents' clones, and those that wait for an open request. One that is `stuck` has no time at which it would go on. */
function parkedWork({ store, caller }: OperationContext): { timed: Entry[]; stuck: Entry[] } {
  const sql = `SELECT id, resume_at FROM executions WHERE status = 'waiting' AND ${projectWithinReach(caller, "workspace")}
    AND lent_to_session IS NULL AND coalesce(wait ->> 'approval_id', '') NOT IN (${PENDING_APPROVALS}) ORDER BY resume_at, seq`;
  const rows = store.all<Pick<ExecutionRow, "id" | "resume_at">>(sql);
  const entries = (isTimed: boolean): Entry[] =>
    rows
      .filter(({ resume_at }) => (resume_at !== null) === isTimed)
      .map((row) => () => itemOf(store, getRow(store, row.id)));
  return { timed: entries(true), stuck: entries(false) };
}

function endedWork(context: OperationContext, since: string): Record<"failed" | "ready" | "others", ExecutionRow[]> {
  const { store, caller } = context;
  const tasks = unsettledTasks(context, FAILED);
  const failed = [...tasks.filter((row) => isFailure(row) && row.stop === null), ...failedExecutions(context, since)];
  const failedIds = new Set(failed.map(({ id }) => id));
  const sql = `SELECT * FROM executions WHERE task_id IS NULL AND ${TO_REVIEW} AND ${projectWithinReach(caller, "workspace")}`;
  const patches = [...tasks, ...store.all<ExecutionRow>(sql)].filter(
    ({ id, patch_status }) => patch_status === "waiting" && !failedIds.has(id),
  );
  const isReady = (row: ExecutionRow): boolean =>
    isWorkComplete(row) && row.held_reason === null && verificationOf(row).status === "verified";
  return { failed, ready: patches.filter(isReady), others: patches.filter((row) => !isReady(row)) };
}

/** The recent ones, and each enabled routine's last result however old. Not one that was run again or dealt with. */
function failedExecutions({ store, caller }: OperationContext, since: string): ExecutionRow[] {
  const lastResults = `SELECT (SELECT seq FROM executions WHERE routine_id = routines.id AND finished_at IS NOT NULL
      AND status <> 'skipped' ORDER BY seq DESC LIMIT 1)
    FROM routines WHERE NOT is_task AND deleted_at IS NULL AND (enabled OR paused_reason IS NOT NULL)`;
  const reruns = "SELECT event ->> 'rerun_of' FROM executions WHERE by_hand";
  const retries = `SELECT routine_id, attempt - 1, json_remove(event, '$.dedupe_key') FROM executions WHERE attempt > 1`;
  const sql = `SELECT * FROM executions WHERE task_id IS NULL AND ${FAILED} AND ${projectWithinReach(caller, "workspace")}
    AND coalesce(patch_status, 'waiting') = 'waiting' AND (finished_at >= ? OR seq IN (${lastResults}))
    AND (id IN (${reruns})) IS NOT true
    AND (routine_id, attempt, json_remove(event, '$.dedupe_key')) NOT IN (${retries})`;
  return store.all(sql, since);
}

function endedItem(store: Store, row: ExecutionRow, verb: "land" | "review"): OverviewItem {
  const item = itemOf(store, row);
  const group = row.task_id || verb === "land" ? "tasks" : "routines";
  return { ...item, command: `palyra ${group} ${verb} ${item.id.slice(0, 8)}` };
}

function itemOf(store: Store, row: ExecutionRow): OverviewItem {
  const execution = toExecution(store, row);
  const { routine_name: title, workspace, wait, usage, held_reason, finished_at, due_at } = execution;
  return {
    type: row.task_id ? "task" : "execution",
    id: row.task_id ?? row.id,
    title,
    workspace,
    state: stateOf(execution),
    reason: wait?.reason ?? held_reason ?? row.reason,
    since: wait?.since ?? finished_at ?? due_at,
    wait,
    command: (wait && commandFor(wait)) ?? null,
    cost_usd: usage?.cost_usd ?? null,
  };
}

function latestFirst(a: ExecutionRow, b: ExecutionRow): number {
  return (b.finished_at ?? b.due_at).localeCompare(a.finished_at ?? a.due_at) || b.seq - a.seq;
}
