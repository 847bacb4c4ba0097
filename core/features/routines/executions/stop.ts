import type { Services } from "../../../platform/services.ts";
import { finishExecution, stoppedBy } from "./finish.ts";
import { skip } from "./queue.ts";
import { askToStop, type ExecutionRow } from "./rows.ts";

/** Ends an execution that is not over. One that is running is only asked to end. */
export function stopExecution(services: Services, { id, status }: ExecutionRow, reason: string): void {
  const { store } = services;
  if (status === "running") return askToStop(store, id, reason);
  if (status !== "waiting") return void skip(services, id, reason);
  finishExecution(services, id, stoppedBy(reason));
}

export function stopExecutionOfRun(services: Services, runId: string): void {
  const { store } = services;
  store.transaction(() => {
    const row = store.get<ExecutionRow>(
      "SELECT * FROM executions WHERE status IN ('running', 'waiting') AND run_id = ?",
      runId,
    );
    if (row) stopExecution(services, row, "Its run was cancelled.");
  });
}
