import { addAbortListener } from "node:events";
import { createRoutineSession, labelSession, setClientPrompt } from "../../sessions/sessions.ts";
import type { Halt, Job } from "./job.ts";
import { briefingOf, promptOf } from "./prompt.ts";
import { updateRow } from "./rows.ts";
import { charterOf, resolveTools } from "./terms.ts";

/** Runs the routine's instructions in the clone, as a session of their own, to their end. */
export async function runSession({ id, engine, services, routine, event, signal }: Job, cwd: string): Promise<void> {
  const { store } = services;
  const { tools, skills } = await resolveTools(services, routine);
  const charter = charterOf(routine, tools);
  const runner = await engine.runner();
  const session_id = store.transaction(() => {
    const created = createRoutineSession(services, { cwd, mode: routine.mode, ...charter });
    labelSession(store, created, routine.name);
    setClientPrompt(store, created, { mode: "append", text: briefingOf(routine, event, skills) });
    updateRow(store, id, { session_id: created });
    return created;
  });

  const request = {
    session_id,
    prompt: promptOf(routine.instructions, event),
    model: routine.model ?? undefined,
    headless: true,
    approval_wait_ms: routine.approval_wait_ms,
  };
  const { run_id } = await runner.start(request, { charter });
  const stopping = addAbortListener(signal, () => {
    const { status, wasStopped } = (signal.reason as Halt).ending;
    runner.stop(run_id, status === "interrupted" && !wasStopped ? "interrupted" : "cancelled");
  });
  try {
    updateRow(store, id, { run_id });
  } finally {
    await runner.ended(run_id);
    stopping[Symbol.dispose]();
    await engine.endProgramsOf(session_id);
  }
}
