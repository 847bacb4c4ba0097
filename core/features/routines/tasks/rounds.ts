import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { refuseInAgentShell } from "../../../base/agent-shell.ts";
import { PalyraError } from "../../../base/errors.ts";
import type { OperationContext } from "../../../platform/operation.ts";
import type { Approval } from "../../../schema/approval.ts";
import { isOver } from "../../../schema/execution-status.ts";
import { commit } from "../../../services/workspace/commit/commit.ts";
import { withWorkspaceLock } from "../../../services/workspace/commit/lock.ts";
import { openWorkspace } from "../../../services/workspace/recovery.ts";
import { prepareClone } from "../clone/command.ts";
import { answerQuestion, openQuestionsOf } from "../executions/answer.ts";
import type { Job } from "../executions/job.ts";
import { eventOf, type ExecutionRow, getRow, updateRow } from "../executions/rows.ts";
import { runRound, runSession } from "../executions/run.ts";
import { mergeWithMarkers } from "../patch/apply.ts";
import { loadFiles } from "../patch/capture.ts";
import type { Definition } from "../routine.ts";
import { getRoutine, writeTask } from "../routines.ts";
import { definitionOf } from "../save.ts";
import { adoptStrandedTasks, queueTask } from "./runner.ts";
import { addAttempt } from "./start.ts";
import type { Named } from "./tasks.ts";

// Further work on a task that has ended: another round in its clone, or a new attempt on the folder as it is now.

/** What the user may change for that. */
export type Amendment = Partial<Pick<Definition, "max_usd" | "max_tokens" | "verify">>;

/** Where the clone or the conversation has gone, as after a week or a run on a worker, it redoes the task. */
export async function continueTask(
  context: OperationContext,
  row: ExecutionRow,
  feedback: string,
  change: Amendment,
): Promise<void> {
  const { store, caller } = context;
  refuseInAgentShell(context.env, "continue a task");
  const hasClone = row.clone !== null && row.cwd !== null && existsSync(row.cwd);
  if (!hasClone || row.session_id === null || row.patch_status === "applied")
    return redoTask(context, row, feedback, change);
  store.transaction(() => {
    if (!isOver(getRow(store, row.id))) throw new PalyraError("precondition", "That task has been continued already.");
    writeTask(context, row.routine_id, amended(context, row, change), caller.principal);
    updateRow(store, row.id, { status: "pending", feedback, verification: null, held_reason: null, stop: null });
    queueTask(context, row.id, { restarts: 0, worked_ms: 0, failures_returned: 0, work_status: null });
  });
}

/** Returns nothing if the task waits for no answer. */
export function answerTask(
  context: OperationContext,
  { id, attempts }: Named,
  text: string,
  change: Amendment,
): Approval | undefined {
  const { store, caller } = context;
  if (openQuestionsOf(context, id).length === 0) return undefined;
  const question = store.durably(() => {
    const answered = answerQuestion(context, id, text);
    const row = attempts.find(({ run_id }) => run_id === answered.run_id);
    if (row) writeTask(context, row.routine_id, amended(context, row, change), caller.principal);
    return answered;
  });
  adoptStrandedTasks(context);
  return question;
}

export function redoTask(
  context: OperationContext,
  row: ExecutionRow,
  feedback: string,
  change: Amendment,
): Promise<void> {
  refuseInAgentShell(context.env, "redo a task");
  if (row.patch_status === "applied") {
    throw new PalyraError("precondition", "Its patch has been applied. Start a new task for further changes.");
  }
  const why = row.held_reason && `It could not land: ${row.held_reason}`;
  const attempt = { taskId: row.task_id ?? row.id, id: randomUUID(), redoOf: row.id, chat: eventOf(row).chat };
  return addAttempt(
    context,
    { ...attempt, feedback: [why, feedback].filter(Boolean).join("\n\n") },
    amended(context, row, change),
  );
}

function amended({ store }: OperationContext, row: ExecutionRow, change: Amendment): Definition {
  const given = Object.entries(change).filter(([, value]) => value !== undefined);
  return { ...definitionOf(getRoutine(store, row.routine_id)), ...Object.fromEntries(given) };
}

/** Runs what `continueTask` or `redoTask` has queued. */
export async function runFeedback(job: Job, feedback: string): Promise<void> {
  const { id, services, routine, event } = job;
  if (getRow(services.store, id).run_id !== null) return runRound(job, feedback);
  const cwd = await prepareClone(job);
  const carried = event.rerun_of && (await carryOver(job, event.rerun_of, cwd));
  const instructions = [routine.instructions, carried, feedback].filter(Boolean).join("\n\n");
  return runSession({ ...job, routine: { ...routine, instructions } }, cwd);
}

/** Merges an earlier attempt's patch into the new clone. Returns what the model must know of that. */
async function carryOver({ services, signal }: Job, earlierId: string, cwd: string): Promise<string> {
  const changes = loadFiles(services.store, earlierId);
  if (changes.length === 0) return "";
  const { workspace } = await openWorkspace(services, cwd);
  const conflicts = await withWorkspaceLock(workspace, signal, async () => {
    const merged = await mergeWithMarkers(workspace, changes);
    if (merged.plan.changes.length > 0) await commit(workspace, merged.plan);
    return merged.conflicts;
  });
  const intro = `An earlier attempt at this changed ${changes.map(({ path }) => path).join(", ")}. The project may have \
moved on since, so those changes have been merged into it as it is now. Check them, and finish the task.`;
  return conflicts.length > 0
    ? `${intro} First resolve these conflicts, and remove their markers:\n${conflicts.join("\n")}`
    : intro;
}
