import { timestamp } from "../../../base/clock.ts";
import type { Services } from "../../../platform/services.ts";
import type { Store } from "../../../platform/store/store.ts";
import type { ActionRecord } from "../../../schema/records/execution.ts";
import { closeApprovalsOf } from "../../../services/inbox/inbox.ts";
import type { ExecutionRow } from "../executions/rows.ts";

export const OUTCOME_UNKNOWN =
  "It may or may not have taken effect, and is not repeated. Check before you do it again.";

export type ActionState = Pick<ActionRecord, "type" | "status"> & { detail?: string; url?: string };

/** With an fsync, since `started` is the intent that keeps an effect from happening twice. */
export function logAction({ store, clock }: Services, executionId: string, position: number, state: ActionState): void {
  const { type, status, detail = null, url = null } = state;
  const sql = `INSERT OR REPLACE INTO execution_actions (execution_id, position, type, status, detail, url, at)
    VALUES (?, ?, ?, ?, ?, ?, ?)`;
  store.durably(() => store.run(sql, executionId, position, type, status, detail, url, timestamp(clock)));
}

export function hasBegunActions(store: Store, executionId: string): boolean {
  return (
    store.get("SELECT 1 FROM execution_actions WHERE execution_id = ? AND status <> 'skipped'", executionId) !==
    undefined
  );
}

/** An outward step does not count, as the others can go on after it. */
export function hasUnknownAction(store: Store, executionId: string): boolean {
  const sql = `SELECT 1 FROM execution_actions WHERE execution_id = ? AND status IN ('started', 'unknown')
    AND approval_id IS NULL`;
  return store.get(sql, executionId) !== undefined;
}

/** How far an action had got before its execution was parked. */
export function loggedAction(store: Store, executionId: string, position: number): ActionState | undefined {
  const sql = "SELECT type, status, detail FROM execution_actions WHERE execution_id = ? AND position = ?";
  return store.get(sql, executionId, position);
}

/** How many actions of that type the routine has done since `time`, with those that it may have done. */
export function countActions(store: Store, routineId: string, type: string, time: string): number {
  const sql = `SELECT count(*) AS done FROM execution_actions AS action JOIN executions ON id = execution_id
    WHERE routine_id = ? AND type = ? AND at > ? AND action.status IN ('done', 'unknown')`;
  return (store.get(sql, routineId, type, time) as { done: number }).done;
}

/** For an execution that ends in the middle of an action. */
export function closeActions(services: Services, { id, run_id }: ExecutionRow): void {
  const sql = "UPDATE execution_actions SET status = ?, detail = ? WHERE execution_id = ? AND status = ?";
  services.store.run(sql, "unknown", OUTCOME_UNKNOWN, id, "started");
  services.store.run(sql, "skipped", "The execution ended before it was approved.", id, "awaiting_approval");
  if (run_id) closeApprovalsOf(services, run_id, "The execution was interrupted.");
}
