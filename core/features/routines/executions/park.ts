import { timestamp } from "../../../base/clock.ts";
import { count } from "../../../base/text.ts";
import type { Services } from "../../../platform/services.ts";
import type { Wait } from "../../../schema/wait.ts";
import { askedInSession, closeExpired } from "../../../services/inbox/inbox.ts";
import { hasRunThatCanPark, wasCutOffForGood } from "../../../services/sessions/runs/ownership.ts";
import { hasUnknownAction } from "../actions/log.ts";
import { announceWait } from "../destinations/wait-notice.ts";
import { releaseNext } from "./queue.ts";
import { addNote, borrowerOf, type ExecutionRow, updateRow } from "./rows.ts";

// An execution that must wait is a row and nothing else: it has no process, no timer and no slot.

const AT_ONCE = "";
export const AT_NEXT_TICK = "It goes on at the next tick.";

/** `claimedAt` is when this process took it on. */
export function park(services: Services, row: ExecutionRow, wait: Wait, claimedAt?: string): void {
  const { store } = services;
  // A request that stayed open past its time would make the execution due again and again.
  closeExpired(services);
  const resume_at = wait.kind === "restart" ? AT_ONCE : resumeTime(services, row, wait, claimedAt);
  updateRow(store, row.id, {
    status: "waiting",
    owner: null,
    reason: wait.reason,
    wait: JSON.stringify(wait),
    resume_at,
  });
  releaseNext(store, row.routine_id);
  announceWait(services, row, wait);
}

/** Parks an execution whose process has ended. Returns false if it cannot go on, with a note if that needs words. */
export function parkForRestart(services: Services, row: ExecutionRow, cause: string, workersLimit?: number): boolean {
  const { store, clock } = services;
  const lacksBase = row.task_id !== null && row.base === null;
  if (!lacksBase && row.lent_to_session !== null && hasRunThatCanPark(store, row.lent_to_session)) {
    holdClone(services, row.id);
    return true;
  }
  if (borrowerOf(row) || lacksBase || hasUnknownAction(store, row.id)) return false;
  if (row.run_id !== null && row.feedback === null && wasCutOffForGood(store, row.run_id)) return false;
  const limit = workersLimit ?? services.settings().routines.max_restarts;
  if (row.restarts >= limit) {
    if (limit > 0 && workersLimit === undefined)
      addNote(
        store,
        row.id,
        `It had been resumed ${count(limit, "time")}, which is the limit (routines.max_restarts).`,
      );
    return false;
  }
  updateRow(store, row.id, { restarts: row.restarts + 1 });
  park(services, row, { kind: "restart", reason: `${cause} ${AT_NEXT_TICK}`, since: timestamp(clock) });
  return true;
}

/** A subagent's clone waits with its run. No scheduler resumes it: that run takes it back. */
export function holdClone({ store, clock }: Services, id: string): void {
  const reason = "It is a subagent's, and goes on with the task or routine that started it.";
  const wait: Wait = { kind: "restart", reason, since: timestamp(clock), with_parent: true };
  updateRow(store, id, { status: "waiting", owner: null, reason, wait: JSON.stringify(wait), resume_at: null });
}

/** For an execution that ends. What its subagents have not merged waits as tasks. */
export function releaseClones({ store, clock }: Services, { id, session_id }: ExecutionRow): void {
  const sql = "SELECT * FROM executions WHERE lent_to_session = ? AND status = 'waiting'";
  for (const clone of store.all<ExecutionRow>(sql, session_id)) {
    const reason = "Its run ended before its changes were merged.";
    const patch_status = clone.patch_status ?? (clone.notes === "[]" ? "discarded" : null);
    updateRow(store, clone.id, {
      status: "interrupted",
      reason,
      wait: null,
      patch_status,
      finished_at: timestamp(clock),
    });
    if (patch_status === "waiting") {
      addNote(store, id, `The changes of a subagent wait as a task. See palyra tasks review ${clone.id.slice(0, 8)}.`);
    }
  }
}

function resumeTime({ store, clock }: Services, row: ExecutionRow, wait: Wait, claimedAt = ""): string | null {
  const asked = row.session_id === null ? [] : askedInSession(store, row.session_id);
  // A decision wakes only an execution that is parked already. One that is dated ahead came before the clock was set back.
  const isRecent = (time: string): boolean => time > claimedAt && time <= timestamp(clock);
  const wasDecidedMeanwhile = asked.some(
    ({ id, decided_at }) => decided_at !== null && (id === wait.approval_id || isRecent(decided_at)),
  );
  const hasBudgetChanged = wait.budget !== undefined && row.resume_at === AT_ONCE;
  if (wasDecidedMeanwhile || hasBudgetChanged) return AT_ONCE;
  const expiries = asked.flatMap(({ status, expires_at }) => (status === "pending" && expires_at) || []);
  return [...expiries, ...(wait.until ? [wait.until] : [])].sort()[0] ?? null;
}
