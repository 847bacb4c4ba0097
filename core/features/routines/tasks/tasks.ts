import { PalyraError } from "../../../base/errors.ts";
import { type Page, toPage } from "../../../base/page.ts";
import { findProject } from "../../../base/project-folders.ts";
import type { OperationContext } from "../../../platform/operation.ts";
import { projectWithinReach } from "../../../platform/remote-scope.ts";
import type { Services } from "../../../platform/services.ts";
import { resolveId, type Store } from "../../../platform/store/store.ts";
import { isOver, isWorkComplete, isWorkOver, type Status } from "../../../schema/execution-status.ts";
import { type Attempt, Task } from "../../../schema/records/task.ts";
import { askedInSession } from "../../../services/inbox/inbox.ts";
import { lastRunEvent } from "../../../services/sessions/journal.ts";
import { toExecution, verificationOf } from "../executions/records.ts";
import { borrowerOf, eventOf, type ExecutionRow, notOverError } from "../executions/rows.ts";
import { previewPatch } from "../patch/apply.ts";
import { getRoutine } from "../routines.ts";
import { STEPS_REMAIN } from "../steps/rows.ts";

/** Tasks and their attempts can be named alike. */
const IDS =
  "(SELECT task_id AS id FROM executions WHERE task_id IS NOT NULL UNION SELECT id FROM executions WHERE task_id IS NOT NULL)";

/** The folders that have tasks. It steps from one to the next in the index, where DISTINCT would read every task. */
const FOLDERS = `WITH RECURSIVE folders (workspace) AS (
  SELECT min(workspace) FROM executions WHERE task_id IS NOT NULL UNION ALL
  SELECT (SELECT min(workspace) FROM executions WHERE task_id IS NOT NULL AND workspace > folders.workspace)
  FROM folders WHERE workspace IS NOT NULL) SELECT workspace FROM folders`;

/** What an id stands for: a whole task, or one attempt at it. */
export interface Named {
  id: string;
  attempts: ExecutionRow[];
}

/** By the start of its id, if the caller may see it. */
export function findNamed({ store, caller }: OperationContext, typed: string): Named {
  const id = resolveId(store, IDS, "task", typed);
  const select = (column: string): ExecutionRow[] =>
    store.all(
      `SELECT * FROM executions WHERE ${column} = ? AND ${projectWithinReach(caller, "workspace")} ORDER BY seq`,
      id,
    );
  const attempts = select("task_id");
  if (attempts.length === 0) attempts.push(...select("id"));
  if (attempts.length === 0) throw new PalyraError("not_found", `There is no task "${typed}".`);
  return { id, attempts };
}

/** The attempt that an id stands for. It refuses a task that has not ended, whose best attempt is not yet known. */
export function findTask(context: OperationContext, typed: string): ExecutionRow {
  const { attempts } = findNamed(context, typed);
  const live = attempts.find((row) => !isWorkOver(row));
  if (live) throw notOverError(live);
  return preferred(context, attempts);
}

/** The same, for a change to the task itself, which its outward steps must not outlast. */
export function findEndedTask(context: OperationContext, typed: string): ExecutionRow {
  const row = findTask(context, typed);
  if (!findNamed(context, typed).attempts.every(isOver)) throw new PalyraError("precondition", STEPS_REMAIN);
  return row;
}

/** The tasks that `tasks land` takes unless it is given ids, the oldest first. */
export function verifiedTasks(context: OperationContext, cwd: string): ExecutionRow[] {
  return tasksOf(context, { cwd, having: "max(patch_status = 'waiting')" })
    .filter(({ attempts }) => attempts.every(isWorkOver))
    .map(({ attempts }) => preferred(context, attempts))
    .filter((row) => isWorkComplete(row) && row.patch_status === "waiting")
    .filter((row) => verificationOf(row).status === "verified")
    .reverse();
}

/** The preferred attempt of each task that is over, and has a patch that waits or has `failed`, an SQL condition. */
export function unsettledTasks(context: OperationContext, failed: string): ExecutionRow[] {
  const having = `NOT max(finished_at IS NULL AND work_status IS NULL) AND NOT max(patch_status IS 'applied')
    AND (max(patch_status IS 'waiting') OR max(${failed}) AND NOT max(patch_status IS 'discarded'))`;
  return tasksOf(context, { having }).map(({ attempts }) => preferred(context, attempts));
}

export interface TaskFilter {
  /** Only those of this folder's project. */
  cwd?: string;
  /** Only those that have not ended. */
  live?: boolean;
  limit: number;
  after?: number;
}

/** The latest first. */
export function listTasks(context: OperationContext, { cwd, live, limit, after }: TaskFilter): Page<Task> {
  const having = live ? "max(finished_at IS NULL)" : "true";
  const found = tasksOf(context, { cwd, having, after, limit: limit + 1 });
  const { items, next } = toPage(found, limit, ({ attempts }) => String(attempts[0]?.seq));
  return { items: items.map((named) => toTask(context, named)), next };
}

function tasksOf(
  { store, caller }: OperationContext,
  query: { cwd?: string; having: string; after?: number; limit?: number },
): Named[] {
  const { cwd, having, after = Number.MAX_SAFE_INTEGER, limit = -1 } = query;
  const project = cwd && findProject(cwd).root.main;
  const folders = store
    .all<{ workspace: string }>(`${FOLDERS} WHERE workspace IS NOT NULL AND ${projectWithinReach(caller, "workspace")}`)
    .flatMap(({ workspace }) => (!project || findProject(workspace).root.main === project ? workspace : []));
  const isThere = "workspace IN (SELECT value FROM json_each(?1))";
  // By each task's first attempt, so that it reads no further than the end of the page.
  const sql = `SELECT task_id AS id FROM executions AS first INDEXED BY listed_tasks WHERE task_id IS NOT NULL AND seq < ?2 AND ${isThere}
    AND (SELECT min(seq) = first.seq AND ${having} FROM executions INDEXED BY executions_by_task WHERE task_id = first.task_id AND ${isThere})
    ORDER BY seq DESC LIMIT ?3`;
  return store
    .all<{ id: string }>(sql, JSON.stringify(folders), after, limit)
    .map(({ id }) => ({ id, attempts: store.all("SELECT * FROM executions WHERE task_id = ? ORDER BY seq", id) }));
}

/** The user's own choice comes first. Then a patch with better proof, then the smaller one, and then the earlier. */
export function preferred(services: Services, attempts: ExecutionRow[]): ExecutionRow {
  const best = (rows: ExecutionRow[], score: (row: ExecutionRow) => number | boolean): ExecutionRow[] => {
    const scores = rows.length > 1 ? rows.map((row) => Number(score(row))) : [0];
    return rows.filter((_, index) => scores[index] === Math.max(...scores));
  };
  const [first] = [
    (row: ExecutionRow): boolean => row.patch_status === "applied",
    (row: ExecutionRow): boolean => row.patch_status !== "discarded",
    // A redo was made for a later state of the checkout than the attempts before it.
    (row: ExecutionRow): number => (isWorkComplete(row) && eventOf(row).rerun_of ? row.seq : 0),
    (row: ExecutionRow): boolean => row.patch_status === "waiting",
    proofOf,
    (row: ExecutionRow): number => -changedLines(services, row),
  ].reduce(best, attempts);
  return first as ExecutionRow;
}

function proofOf(row: ExecutionRow): number {
  if (!isWorkComplete(row)) return 0;
  const { status, red_before } = verificationOf(row);
  return { failed: 0, none: 1, checks_changed: 2, verified: red_before ? 4 : 3 }[status];
}

function changedLines(services: Services, row: ExecutionRow): number {
  const lines = previewPatch(services, row).flatMap(({ hunks }) => hunks.flatMap((hunk) => hunk.lines));
  return lines.filter((line) => /^[-+]/.test(line)).length;
}

/** While any attempt goes on, the task does. */
export function toTask(services: Services, { id, attempts }: Named): Task {
  const { store } = services;
  const live = attempts.filter((row) => !isOver(row));
  const working = live.filter((one) => !isWorkOver(one));
  const having = (wanted: Status): ExecutionRow | undefined => working.find(({ status }) => status === wanted);
  const row = having("running") ?? having("waiting") ?? working[0] ?? preferred(services, attempts);
  const { name: title, instructions: prompt, model, verify } = getRoutine(store, row.routine_id);
  const execution = toExecution(store, row);
  return Task.parse({
    ...execution,
    id,
    status: isOver(row) ? (live[0] ?? row).status : row.status,
    reason: execution.wait?.reason ?? row.reason,
    execution_id: row.id,
    title,
    prompt,
    model,
    verify,
    activity: activityOf(store, row),
    approvals: live.flatMap((one) => approvalsOf(store, one)),
    attempts: attempts.map((one) => toAttempt(store, one, working.length === 0 && one === row)),
  } satisfies Task);
}

function toAttempt(store: Store, row: ExecutionRow, isPreferred: boolean): Attempt {
  const { id, status, verification, patch, held_reason, usage } = toExecution(store, row);
  return {
    id,
    status,
    verification,
    patch,
    held_reason,
    usage,
    model: getRoutine(store, row.routine_id).model,
    preferred: isPreferred,
  };
}

/** Of all its rounds, since an outward step outlasts the run that queued it. */
function approvalsOf(store: Store, { session_id }: ExecutionRow): Task["approvals"] {
  const asked = session_id === null ? [] : askedInSession(store, session_id);
  return asked
    .filter(({ status }) => status === "pending")
    .map(({ id, summary, plan }) => ({ id, summary, ...(plan.type === "question" && { is_question: true }) }));
}

function activityOf(store: Store, row: ExecutionRow): string | null {
  const { status, run_id } = row;
  if (status !== "running") return null;
  if (borrowerOf(row)) return "In use by a chat";
  if (row.work_status) return "Doing its outward steps";
  if (run_id === null) return "Preparing its clone";
  const last = lastRunEvent(store, run_id, ["tool.proposed", "tool.finished", "run.finished"]);
  if (last?.type === "run.finished") return "Checking its patch";
  return last?.type === "tool.proposed" ? last.title : "Waiting for the model";
}
