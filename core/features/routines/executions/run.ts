import { addAbortListener } from "node:events";
import type { Runner } from "../../../agent/loop/runner.ts";
import { PalyraError } from "../../../base/errors.ts";
import type { Prompt } from "../../../schema/events.ts";
import type { RunPolicy } from "../../../schema/run-policy.ts";
import { createRoutineSession, labelSession, setClientPrompt } from "../../../services/sessions/sessions.ts";
import type { ExecutionAborted, Job } from "./job.ts";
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
  await runIn(job, openSession(job, assignment, cwd), assignment);
}

/** Gives the model `text` in the execution's session and clone, and runs that to its end. */
export async function runRound(job: Job, text: string): Promise<void> {
  const { session_id } = getRow(job.services.store, job.id);
  if (session_id === null) throw new PalyraError("precondition", "Its session has been deleted.");
  await runIn(job, session_id, { ...(await assignmentOf(job)), prompt: [{ type: "text", text }] });
}

async function runIn(job: Job, session_id: string, { prompt, runPolicy }: Assignment): Promise<void> {
  const { model, approval_wait_ms } = job.routine;
  const runner = await job.engine.runner();
  const request = { session_id, prompt, model: model ?? undefined, headless: true, approval_wait_ms };
  const { run_id } = await runner.start(request, { runPolicy });
  await awaitRun(job, runner, session_id, run_id);
}

export async function assignmentOf({ services, routine, event }: Job): Promise<Assignment> {
  const { tools, skills } = await resolveTools(services, routine);
  const prompt = promptOf(routine.instructions, event);
  return { prompt, briefing: briefingOf(routine, event, skills), tools, runPolicy: runPolicyOf(routine, tools) };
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

/** Waits for the run to end, and stops it if the execution is halted. */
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
}
