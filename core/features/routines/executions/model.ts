import { timestamp } from "../../../base/clock.ts";
import { PalyraError } from "../../../base/errors.ts";
import { sha256 } from "../../../base/sha256.ts";
import type { Services } from "../../../platform/services.ts";
import { presetOf } from "../../../schema/settings/built-in-providers.ts";
import { Parked } from "../../../schema/wait.ts";
import { AUTO, chooseModel, isRouted } from "../../../services/models/choose.ts";
import { lastRunEvent } from "../../../services/sessions/journal.ts";
import { projectSettings } from "../../../services/settings/project.ts";
import type { Routine } from "../routine.ts";
import { getRoutine } from "../routines.ts";
import type { Job } from "./job.ts";
import { type ExecutionRow, getRow, updateRow } from "./rows.ts";

// Whichever process comes by may resume an execution, and the environment that it began in is never stored.

type Access = { problem: string } | { problem?: undefined; model: string | undefined; server: string | null };

/** The model for the execution's next run. Where this process cannot use it, the execution waits for one that can. */
export function takeModel({ id, services, routine }: Job): string | undefined {
  const { store, clock } = services;
  const row = getRow(store, id);
  const isTask = row.task_id !== null;
  // A routine's new execution is no work to lose, and its failure is how the user learns of the cause.
  if (!isTask && row.run_id === null) return routine.model ?? undefined;
  const access = accessTo(services, row, routine);
  if (access.problem === undefined) {
    updateRow(store, id, { lacks_model: 0, model_server: isTask ? access.server : null });
    return access.model;
  }
  updateRow(store, id, { lacks_model: 1 });
  throw new Parked({
    kind: "model",
    reason: `It waits for a process that can use its model. ${access.problem}`,
    since: timestamp(clock),
    command: isTask ? "palyra tasks list" : "palyra routines tick",
  });
}

/** The executions that wait for a process with their model, and whose model this one can use. */
export function runnableHere(services: Services): ExecutionRow[] {
  const { store } = services;
  const sql = "SELECT * FROM executions INDEXED BY executions_lacking_models WHERE lacks_model AND status = 'waiting'";
  return store
    .all<ExecutionRow>(sql)
    .filter((row) => !accessTo(services, row, getRoutine(store, row.routine_id)).problem);
}

/** Makes it due, for the background process `runner`, or else for any scheduler. */
export function wakeForModel({ store }: Services, id: string, runner: string | null): void {
  store.run(
    "UPDATE executions SET lacks_model = false, resume_at = '', runner = ? WHERE id = ? AND lacks_model",
    runner,
    id,
  );
}

/** Work that is under way keeps its model and its server, whatever this environment would choose. */
function accessTo(shared: Services, row: ExecutionRow, routine: Routine): Access {
  const isUnderWay = row.run_id !== null && row.feedback === null;
  const model = routine.model ?? (isUnderWay ? modelOfRun(shared, row) : undefined);
  try {
    const { settings } = projectSettings(shared, routine.workspace);
    const services = { ...shared, settings: () => settings };
    const choice = chooseModel(services, model);
    if (!choice) return { problem: "No model is set up. Run palyra setup, or set the variable with its key." };
    if (choice.kind === "deterministic" || isRouted(services, model)) return { model, server: null };

    const server = sha256(choice.baseUrl);
    const variable = settings.providers[choice.provider]?.base_url ? undefined : presetOf(choice.provider)?.urlVariable;
    const hasMoved = isUnderWay && variable !== undefined && ![null, server].includes(row.model_server);
    return hasMoved ? { problem: `Set ${variable} as it was when the task began.` } : { model, server };
  } catch (error) {
    if (error instanceof PalyraError) return { problem: error.message };
    throw error;
  }
}

function modelOfRun({ store }: Services, { run_id }: ExecutionRow): string | undefined {
  const started = lastRunEvent(store, run_id ?? "", ["run.started"]);
  if (started?.type !== "run.started") return undefined;
  return started.routing ? AUTO : started.model;
}
