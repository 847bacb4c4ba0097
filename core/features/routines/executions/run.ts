import { addAbortListener } from "node:events";
import { existsSync } from "node:fs";
import type { Runner } from "../../../agent/loop/runner.ts";
import { PalyraError } from "../../../base/errors.ts";
import type { Prompt } from "../../../schema/events.ts";
import type { RunPolicy } from "../../../schema/run-policy.ts";
import type { StartedRun } from "../../../schema/run-request.ts";
import { Parked } from "../../../schema/wait.ts";
import { waitOfRun } from "../../../services/sessions/runs/ownership.ts";
import { createRoutineSession, labelSession, setClientPrompt } from "../../../services/sessions/sessions.ts";
import { provideTemporaryFolder } from "../clone/temporary-folder.ts";
import type { ExecutionAborted, Job } from "./job.ts";
import { takeModel } from "./model.ts";
import { briefingOf, noteOnCut, promptOf } from "./prompt.ts";
import { addNote, getRow, updateRow } from "./rows.ts";
import { resolveTools, runPolicyOf } from "./run-policy.ts";

/** What an execution's run is told, and may do. */
export interface Assignment {
  prompt: Prompt;
  briefing: string;
  tools: string[];
  runPolicy: RunPolicy;
}

/** Runs the routine's instructions in the clone, as a session of their own, to their end. */
export async function runSession(job: Job, cwd: string): Promise<void> {
  const assignment = await assignmentOf(job);
  // A process that was killed may have opened it.
  const sessionId = getRow(job.services.store, job.id).session_id ?? openSession(job, assignment, cwd);
  await runIn(job, sessionId, assignment);
}

/** Gives the model `text` in the execution's session and clone, and runs that to its end. */
export async function runRound(job: Job, text: string, onStart?: () => void): Promise<void> {
  await runIn(job, sessionOf(job), { ...(await assignmentOf(job)), prompt: [{ type: "text", text }] }, { onStart });
}

/** Takes the execution's last run to its end, if that is parked. */
export async function resumeRun(job: Job): Promise<void> {
  const { store } = job.services;
  const { run_id } = getRow(store, job.id);
  if (run_id !== null && waitOfRun(store, run_id))
    await runIn(job, sessionOf(job), await assignmentOf(job), { resume: run_id });
}

function sessionOf({ id, services }: Job): string {
  const { session_id } = getRow(services.store, id);
  if (session_id === null) throw new PalyraError("precondition", "Its session has been deleted.");
  return session_id;
}

function assertClone({ id, services }: Job): void {
  const { cwd, patch_status, task_id } = getRow(services.store, id);
  if (cwd === null || existsSync(cwd)) return;
  const kept = patch_status === "waiting" ? " Its patch has the changes so far." : "";
  const wayOut = task_id ? `palyra tasks redo ${id.slice(0, 8)}` : `palyra routines rerun ${id.slice(0, 8)}`;
  throw new PalyraError("precondition", `Its clone was deleted while it waited.${kept} To try again, run ${wayOut}.`);
}

/** `onStart` runs in the transaction that starts the run, so that a crash neither loses a round nor repeats one. */
async function runIn(
  job: Job,
  session_id: string,
  { prompt, runPolicy }: Assignment,
  { resume, onStart }: { resume?: string; onStart?: () => void } = {},
): Promise<void> {
  const { approval_wait_ms } = job.routine;
  assertClone(job);
  const model = takeModel(job);
  const runner = await job.engine.runner();
  const request = { session_id, prompt, model, headless: true, approval_wait_ms };
  const onClaim = ({ run_id }: StartedRun): void => {
    updateRow(job.services.store, job.id, { run_id, feedback: null });
    onStart?.();
  };
  const temporaryFolder = provideTemporaryFolder(job.services, job.id);
  const { run_id } = await runner.start(request, { runPolicy, resume, temporaryFolder, onClaim });
  await awaitRun(job, runner, session_id, run_id);
}

export async function assignmentOf({ services, routine, event }: Job): Promise<Assignment> {
  const { tools, skills } = await resolveTools(services, routine);
  const prompt = promptOf(routine.instructions, event);
  return {
    prompt,
    briefing: briefingOf(routine, event, { tools, skills }),
    tools,
    runPolicy: runPolicyOf(routine, tools),
  };
}

export function openSession(
  { id, services, routine, event }: Job,
  { runPolicy, briefing }: Assignment,
  cwd: string,
): string {
  const { store } = services;
  return store.transaction(() => {
    const created = createRoutineSession(services, { cwd, mode: routine.mode, ...runPolicy });
    labelSession(store, created, routine.name);
    setClientPrompt(store, created, { mode: "append", text: briefing });
    updateRow(store, id, { session_id: created });
    const cut = noteOnCut(event);
    if (cut) addNote(store, id, cut);
    return created;
  });
}

/** Waits for the run to end, and stops it if the execution is halted. If the run is parked, so is the execution. */
export async function awaitRun(job: Job, runner: Runner, sessionId: string, runId: string): Promise<void> {
  const { id, engine, services, signal } = job;
  const stopping = addAbortListener(signal, () => {
    const { status, wasStopped } = (signal.reason as ExecutionAborted).ending;
    runner.stop(runId, status === "interrupted" && !wasStopped ? "interrupted" : "cancelled");
  });
  try {
    updateRow(services.store, id, { run_id: runId });
  } finally {
    await runner.ended(runId);
    stopping[Symbol.dispose]();
    await engine.endProgramsOf(sessionId);
  }
  const wait = waitOfRun(services.store, runId);
  if (wait) throw new Parked(wait);
}
