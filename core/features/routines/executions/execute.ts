import { describeSpan, timestamp } from "../../../base/clock.ts";
import { toFailure } from "../../../base/errors.ts";
import type { Services } from "../../../platform/services.ts";
import { Parked } from "../../../schema/wait.ts";
import { recoverRuns } from "../../../services/sessions/runs/ownership.ts";
import type { FeatureEngine } from "../../engine.ts";
import { asAutofix } from "../actions/autofix.ts";
import { performActions } from "../actions/perform.ts";
import { prepareClone } from "../clone/command.ts";
import { removeTemporaryFolders } from "../clone/temporary-folder.ts";
import { removeDeadLandings } from "../landing/turns.ts";
import { settleWaitingPatches } from "../patch/apply.ts";
import { getRoutine } from "../routines.ts";
import { finishSteps, mayActAfterSteps } from "../steps/perform.ts";
import { stepsOf } from "../steps/rows.ts";
import { ranOnWorker } from "../workers/claims.ts";
import { type ExecutionOutcome, finishExecution, type Parking, stoppedBy } from "./finish.ts";
import { endingFor, ExecutionAborted, type Executor, type Job } from "./job.ts";
import { collectResult } from "./result.ts";
import { addNote, borrowerOf, eventOf, getRow, STOPS, updateRow } from "./rows.ts";
import { resumeRun, runSession } from "./run.ts";
import { endingAfterChecks, verifyInRounds, withProjectChecks } from "./verify.ts";

/** Each step stores its result, so an execution that is resumed comes back to the step that it was in. */
const runHere: Executor = async (job, halt) => {
  const row = getRow(job.services.store, job.id);
  const { feedback, run_id } = row;
  if (ranOnWorker(row)) return (await import("../workers/resume-here.ts")).resumeHere(job, halt);
  if (feedback !== null) await (await import("../tasks/rounds.ts")).runFeedback(job, feedback);
  else if (run_id !== null) await resumeRun(job);
  else await runSession(job, await prepareClone(job, { isForRun: true }));
  await verifyInRounds(job);
};

/** Takes a claimed execution through its clone, its run, its checks and its actions. `abort` takes a `ExecutionAborted`. */
export async function execute(
  engine: FeatureEngine,
  id: string,
  abort: AbortController,
  perform = runHere,
): Promise<ExecutionOutcome | Parking> {
  const services = engine.services();
  const claimedAt = timestamp(services.clock);
  const row = getRow(services.store, id);
  const event = eventOf(row);
  const routine = asAutofix(services, getRoutine(services.store, row.routine_id), event);
  const job = { id, engine, services, routine, event, commit: row.base_commit, signal: abort.signal };
  const over = new AbortController();
  obeyStop(job, abort, over.signal).catch((error: unknown) => abort.abort(new ExecutionAborted(endingFor(error))));

  const ending = await workAndSteps(job, abort, perform).catch((error: unknown): ExecutionOutcome | Parking => {
    const cause: unknown = abort.signal.reason ?? error;
    return cause instanceof Parked ? { status: "waiting", wait: cause.wait, claimedAt } : endingFor(cause);
  });
  over.abort();
  return ending;
}

/** Parks or ends the executions whose process has died, keeping what their runs had said and changed. */
export async function endOrphans(services: Services): Promise<string[]> {
  const { store, owners } = services;
  const adopt = "UPDATE executions SET owner = ? WHERE id = ? AND owner = ? AND status = 'running'";
  // Subagents' clones come first, as their run takes them back, and may remove them, once it is parked.
  const running = `SELECT id, owner, lent_to_session IS NOT NULL AS is_lent FROM executions WHERE status = 'running'
    ORDER BY is_lent DESC`;
  const orphans = store
    .all<{ id: string; owner: string; is_lent: number }>(running)
    .filter(({ id, owner }) => !owners.isAlive(owner) && store.run(adopt, owners.self(), id, owner) > 0);
  for (const { id } of orphans) {
    recoverRuns(services);
    const row = getRow(store, id);
    if (row.cwd !== null && borrowerOf(row)) {
      await (await import("../tasks/borrowed.ts")).saveChanges(services, { id, cwd: row.cwd });
    }
    const result = await collectResult(services, id).catch((error: unknown) =>
      addNote(store, id, toFailure(error).message),
    );
    const cutOff = { status: "interrupted", reason: "The process that ran it ended before it did." } as const;
    // While feedback waits for its run, the result is that of the round before.
    finishExecution(services, id, row.feedback === null && result?.ending.wasStopped ? result.ending : cutOff);
  }
  return orphans.flatMap(({ id, is_lent }) => (is_lent ? [] : id));
}

/** Makes the executions' states true before they are shown or acted on. It reads checkouts, so a scheduler does without. */
export async function recoverExecutions(services: Services): Promise<void> {
  await endOrphans(services);
  await removeDeadLandings(services);
  await settleWaitingPatches(services);
  await removeTemporaryFolders(services);
}

/** Once only outward steps remain, its patch is final and may have landed, so a resume comes back to the steps alone. */
async function workAndSteps(job: Job, abort: AbortController, perform: Executor): Promise<ExecutionOutcome> {
  const { store } = job.services;
  const { work_status, work_reason } = getRow(store, job.id);
  const ending = work_status
    ? { status: work_status, reason: work_reason ?? undefined }
    : await work(job, abort, perform);
  const { status, reason = null } = ending;
  if ((status !== "completed" && status !== "blocked") || stepsOf(store, job.id).length === 0) return ending;
  updateRow(store, job.id, { work_status: status, work_reason: reason });
  return finishSteps(job, ending);
}

async function work(claimed: Job, abort: AbortController, perform: Executor): Promise<ExecutionOutcome> {
  const job = withProjectChecks(claimed);
  const { id, services, signal } = job;
  const halt = (ending: ExecutionOutcome): void => abort.abort(new ExecutionAborted(ending));
  await withinTime(job, halt, () => perform(job, halt)).catch(async (error: unknown) => {
    // So that what it has done so far can be seen, and is kept if it never goes on.
    if (error instanceof Parked) await collectResult(services, id);
    throw error;
  });
  const result = await collectResult(services, id);
  signal.throwIfAborted();
  if (!result) throw new Error("Its session was deleted while it ran.");
  const ending = endingAfterChecks(job, result.ending);
  if (ending.status === "completed" && (await mayActAfterSteps(job))) await performActions(job, result.verdict);
  return ending;
}

/** Only the time in which a process works on it counts. */
async function withinTime(
  { id, services, routine }: Job,
  halt: (ending: ExecutionOutcome) => void,
  task: () => Promise<void>,
): Promise<void> {
  const { store, clock } = services;
  const over = new AbortController();
  const { worked_ms } = getRow(store, id);
  const start = performance.now();
  const reason = `It timed out, at its time limit of ${describeSpan(routine.timeout_ms)}. To raise that, give --timeout.`;
  clock
    .sleep(Math.max(0, routine.timeout_ms - worked_ms), over.signal)
    .then(() => halt({ status: "failed", reason }))
    .catch(() => {});
  try {
    await task();
  } finally {
    over.abort();
    updateRow(store, id, { worked_ms: worked_ms + Math.round(performance.now() - start) });
  }
}

async function obeyStop({ id, services: { store } }: Job, abort: AbortController, over: AbortSignal): Promise<void> {
  const sql = "SELECT stop FROM executions WHERE id = ? AND stop IS NOT NULL";
  const row = await store.until(STOPS, () => store.get<{ stop: string }>(sql, id), over);
  if (row) abort.abort(new ExecutionAborted(stoppedBy(row.stop)));
}
