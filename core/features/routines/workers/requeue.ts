import { refuseInAgentShell } from "../../../base/agent-shell.ts";
import { PalyraError } from "../../../base/errors.ts";
import type { OperationContext } from "../../../platform/operation.ts";
import type { Store } from "../../../platform/store/store.ts";
import type { Execution } from "../../../schema/records/execution.ts";
import { enqueue } from "../executions/enqueue.ts";
import { getExecution } from "../executions/records.ts";
import { eventOf, getRow, updateRow } from "../executions/rows.ts";
import { findRoutine } from "../routines.ts";

/** As a new execution, with the same event and from the same commit. The old one keeps its end. */
export function requeueRun(context: OperationContext, runId: string): Execution {
  const { store } = context;
  refuseInAgentShell(context.env, "requeue a run");
  return store.durably(() => {
    const row = getRow(store, quarantinedExecutionOf(store, runId));
    const event = { ...eventOf(row), dedupe_key: undefined, reason: `Run ${runId.slice(0, 8)} was requeued` };
    const options = { byHand: true, delayMs: 0, commit: row.base_commit };
    const { id } = enqueue(context, findRoutine(context, { id: row.routine_id }), event, options);
    if (row.task_id !== null) updateRow(store, id, { task_id: row.task_id, base: row.base });
    store.run("UPDATE worker_claims SET quarantine = NULL WHERE run_id = ?", runId);
    return getExecution(store, id);
  });
}

function quarantinedExecutionOf(store: Store, runId: string): string {
  const sql = "SELECT execution_id FROM worker_claims WHERE run_id = ? AND quarantine IS NOT NULL";
  const claim = store.get<{ execution_id: string }>(sql, runId);
  if (claim) return claim.execution_id;
  throw new PalyraError(
    "precondition",
    "That run is not quarantined. palyra runs list-quarantined shows those that are.",
  );
}
