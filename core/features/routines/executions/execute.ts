import { describeSpan } from "../../../base/clock.ts";
import { toFailure } from "../../../base/errors.ts";
import type { Services } from "../../../platform/services.ts";
import { PENDING_APPROVALS } from "../../../services/inbox/inbox.ts";
import { recoverRuns } from "../../../services/sessions/runs/ownership.ts";
import type { FeatureEngine } from "../../engine.ts";
import { asAutofix } from "../actions/autofix.ts";
import { performActions } from "../actions/perform.ts";
import { prepareClone } from "../clone/command.ts";
import { removeDeadLandings } from "../landing/turns.ts";
import { settleWaitingPatches } from "../patch/apply.ts";
import { getRoutine } from "../routines.ts";
import { type ExecutionOutcome, finishExecution } from "./finish.ts";
import { endingFor, ExecutionAborted, type Executor, type Job } from "./job.ts";
import { collectResult } from "./result.ts";
import { addNote, borrowerOf, eventOf, getRow, STOPS } from "./rows.ts";
import { runSession } from "./run.ts";
import { endingAfterChecks, verifyInRounds, withProjectChecks } from "./verify.ts";

const runHere: Executor = async (job) => {
  const { feedback } = getRow(job.services.store, job.id);
  if (feedback === null) await runSession(job, await prepareClone(job, { isForRun: true }));
  else await (await import("../tasks/rounds.ts")).runFeedback(job, feedback);
  await verifyInRounds(job);
};

/** Takes a claimed execution through its clone, its run, its checks and its actions. `abort` takes a `ExecutionAborted`. */
export async function execute(
  engine: FeatureEngine,
  id: string,
  abort: AbortController,
  perform = runHere,
): Promise<ExecutionOutcome> {
  const services = engine.services();
  const row = getRow(services.store, id);
  const event = eventOf(row);
  const routine = asAutofix(services, getRoutine(services.store, row.routine_id), event);
  const job = { id, engine, services, routine, event, commit: row.base_commit, signal: abort.signal };
  const over = new AbortController();
  obeyStop(job, abort, over.signal).catch((error: unknown) => abort.abort(new ExecutionAborted(endingFor(error))));

  const ending = await work(job, abort, perform).catch((error: unknown) => endingFor(abort.signal.reason ?? error));
  over.abort();
  return ending;
}

/** Ends the executions whose process has died, keeping what their runs had said and changed. */
export async function endOrphans(services: Services): Promise<string[]> {
  const { store, owners } = services;
  const adopt = "UPDATE executions SET owner = ? WHERE id = ? AND owner = ? AND status = 'running'";
  const orphans = store
    .all<{ id: string; owner: string }>("SELECT id, owner FROM executions WHERE status = 'running'")
    .filter(({ id, owner }) => !owners.isAlive(owner) && store.run(adopt, owners.self(), id, owner) > 0);
  for (const { id } of orphans) {
    recoverRuns(services);
    const row = getRow(store, id);
    if (row.cwd !== null && borrowerOf(row)) {
      await (await import("../tasks/borrowed.ts")).saveChanges(services, { id, cwd: row.cwd });
    }
    await collectResult(services, id).catch((error: unknown) => addNote(store, id, toFailure(error).message));
    finishExecution(services, id, { status: "interrupted", reason: "The process that ran it ended before it did." });
  }
  return orphans.map(({ id }) => id);
}

/** Makes the executions' states true before they are shown or acted on. It reads checkouts, so a scheduler does without. */
export async function recoverExecutions(services: Services): Promise<void> {
  await endOrphans(services);
  await removeDeadLandings(services);
  await settleWaitingPatches(services);
}

async function work(claimed: Job, abort: AbortController, perform: Executor): Promise<ExecutionOutcome> {
  const job = withProjectChecks(claimed);
  const { id, services, signal } = job;
  await withinTime(job, abort, () => perform(job, (ending) => abort.abort(new ExecutionAborted(ending))));
  const result = await collectResult(services, id);
  signal.throwIfAborted();
  if (!result) throw new Error("Its session was deleted while it ran.");
  const ending = endingAfterChecks(job, result.ending);
  if (ending.status === "completed") await performActions(job, result.verdict);
  return ending;
}

async function withinTime(
  { id, services, routine }: Job,
  abort: AbortController,
  task: () => Promise<void>,
): Promise<void> {
  const { store, clock } = services;
  const over = new AbortController();
  const expire = (): void => {
    const asking = `${PENDING_APPROVALS} AND run_id = (SELECT run_id FROM executions WHERE id = ?)`;
    const limit = `its time limit of ${describeSpan(routine.timeout_ms)}`;
    const ending: ExecutionOutcome = store.get(asking, id)
      ? { status: "blocked", reason: `It was still waiting for an approval at ${limit}.` }
      : { status: "failed", reason: `It timed out, at ${limit}. To raise that, give --timeout.` };
    abort.abort(new ExecutionAborted(ending));
  };
  clock
    .sleep(routine.timeout_ms, over.signal)
    .then(expire)
    .catch(() => {});
  await task().finally(() => over.abort());
}

async function obeyStop({ id, services: { store } }: Job, abort: AbortController, over: AbortSignal): Promise<void> {
  const sql = "SELECT stop FROM executions WHERE id = ? AND stop IS NOT NULL";
  const row = await store.until(STOPS, () => store.get<{ stop: string }>(sql, id), over);
  if (row) abort.abort(new ExecutionAborted({ status: "interrupted", reason: row.stop, wasStopped: true }));
}
