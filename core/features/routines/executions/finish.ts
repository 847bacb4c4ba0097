import { backoff, timestamp } from "../../../base/clock.ts";
import { withdrawNotices } from "../../../platform/outbox/outbox.ts";
import type { Services } from "../../../platform/services.ts";
import { emitSystemEvent } from "../../../platform/system-events.ts";
import type { Wait } from "../../../schema/wait.ts";
import { finishRun } from "../../../services/sessions/runs/finish.ts";
import { waitOfRun } from "../../../services/sessions/runs/ownership.ts";
import { closeActions, hasBegunActions } from "../actions/log.ts";
import { post } from "../destinations/outbox.ts";
import type { Routine } from "../routine.ts";
import { getRoutine } from "../routines.ts";
import { closeSteps } from "../steps/rows.ts";
import { setEnabled } from "../triggers/arm.ts";
import { closeClaim, quarantine } from "../workers/claims.ts";
import { enqueue } from "./enqueue.ts";
import { park, parkForRestart, releaseClones } from "./park.ts";
import { releaseNext, resumeQueue } from "./queue.ts";
import { getExecution, verificationOf } from "./records.ts";
import { eventOf, type ExecutionRow, getRow, isSlot, updateRow } from "./rows.ts";

const PAUSE_AFTER_FAILURES = 3;
/** Beyond the routine's own retries. The event itself may be why the model does not answer. */
const MAX_UNANSWERED_ATTEMPTS = 5;

export interface ExecutionOutcome {
  status: "completed" | "failed" | "blocked" | "interrupted";
  reason?: string;
  /** Another attempt would end the same way, as at a cap. */
  isFinal?: boolean;
  /** The model was unavailable before the run had made any call, so nothing was done about the event. */
  wasUnanswered?: boolean;
  /** It was cancelled or replaced, which is no failure. */
  wasStopped?: boolean;
}

/** An execution that goes on later. `claimedAt` is when this process took it on. */
export interface Parking {
  status: "waiting";
  wait: Wait;
  claimedAt?: string;
}

/** One transaction ends or parks an execution and queues all that follows from that, so none of it can be lost. */
export function finishExecution(services: Services, id: string, wanted: ExecutionOutcome | Parking): void {
  const { store, clock } = services;
  store.durably(() => {
    const row = getRow(store, id);
    if (row.status !== "running" && row.status !== "waiting") return;
    const isUnfinished = wanted.status === "waiting" || wanted.status === "interrupted";
    const ending = isUnfinished && row.stop !== null ? stoppedBy(row.stop) : wanted;
    const workersLimit = closeClaim(store, id);
    if (ending.status === "waiting") return park(services, row, ending.wait, ending.claimedAt);
    const isCutOff = ending.status === "interrupted" && !ending.wasStopped;
    if (isCutOff && parkForRestart(services, row, ending.reason ?? "", workersLimit)) return;
    const quarantined =
      isCutOff && !hasBegunActions(store, id) ? quarantine(store, row, ending.reason ?? "") : undefined;

    const routine = getRoutine(store, row.routine_id);
    closeParkedRun(services, row, ending);
    releaseClones(services, row);
    closeSteps(services, id, whyWithdrawn(row, ending));
    closeActions(services, row);
    const followUp = ending.wasStopped
      ? undefined
      : (quarantined ?? retry(services, routine, row, ending) ?? conclude(services, routine, row, ending));
    const reason = [ending.reason, followUp].filter(Boolean).join(" ") || null;
    updateRow(store, id, {
      status: ending.status,
      reason,
      owner: null,
      wait: null,
      ticket: null,
      finished_at: timestamp(clock),
    });
    if (ending.wasStopped) updateRow(store, id, { stop: reason });
    withdrawNotices(store, id);
    if (ending.status === "completed") resumeQueue(services, routine);
    else releaseNext(store, routine.id);
    if (!ending.wasStopped) post(services, routine, getExecution(store, id));
    announceEnd(services, id);
  });
}

export function stoppedBy(reason: string): ExecutionOutcome {
  return { status: "interrupted", reason, wasStopped: true };
}

function whyWithdrawn(row: ExecutionRow, { status, wasStopped }: ExecutionOutcome): string {
  if (wasStopped) return "Its execution was cancelled.";
  return verificationOf(row).status === "failed" ? "The checks failed." : `Its execution ended as ${status}.`;
}

function closeParkedRun(services: Services, { session_id, run_id }: ExecutionRow, ending: ExecutionOutcome): void {
  if (session_id === null || run_id === null || !waitOfRun(services.store, run_id)) return;
  finishRun(
    services,
    { sessionId: session_id, runId: run_id },
    { status: ending.wasStopped ? "cancelled" : "interrupted" },
  );
}

function retry(services: Services, routine: Routine, row: ExecutionRow, ending: ExecutionOutcome): string | undefined {
  const { store, clock } = services;
  const mayPass = (ending.status === "failed" || ending.status === "interrupted") && !ending.isFinal;
  if (!mayPass || row.attempt >= routine.retry_max_attempts || hasBegunActions(store, row.id)) return undefined;
  const delayMs = backoff(routine.retry_backoff_ms, row.attempt - 1);
  const attempt = row.attempt + 1;
  enqueue(
    services,
    routine,
    { ...eventOf(row), dedupe_key: undefined },
    { attempt, delayMs, byHand: row.by_hand === 1 },
  );
  return `Attempt ${attempt} of ${routine.retry_max_attempts} follows at ${new Date(clock.now() + delayMs).toISOString()}.`;
}

/** For an execution that no retry follows. */
function conclude(services: Services, routine: Routine, row: ExecutionRow, ending: ExecutionOutcome): string {
  if (row.task_id) return "";
  const kept = ending.wasUnanswered ? keepEvent(services, routine, row) : undefined;
  return [kept, tally(services, routine, ending)].filter(Boolean).join(" ");
}

/** Under another policy the user has chosen to do without events that cannot run in their time. */
function keepEvent({ store }: Services, routine: Routine, row: ExecutionRow): string | undefined {
  if (row.by_hand || isSlot(row) || routine.event_concurrency !== "queue-all") return undefined;
  if (row.attempt >= routine.retry_max_attempts + MAX_UNANSWERED_ATTEMPTS) return undefined;
  updateRow(store, row.id, { awaits_model: 1 });
  return "Its event runs again when another execution completes, or at palyra routines enable.";
}

/** A routine that keeps failing would go on spending and sending. An interruption says nothing about the routine. */
function tally(services: Services, routine: Routine, { status }: ExecutionOutcome): string | undefined {
  if (status === "interrupted") return undefined;
  const sql = `UPDATE routines SET failures_in_a_row = iif(?, 0, failures_in_a_row + 1) WHERE id = ?
    RETURNING failures_in_a_row AS failures`;
  const { failures } = services.store.get(sql, Number(status === "completed"), routine.id) as { failures: number };
  if (failures < PAUSE_AFTER_FAILURES || !routine.enabled) return undefined;
  const wayOut = `Fix the cause, then run palyra routines enable ${routine.id.slice(0, 8)}.`;
  const reason = `The routine is paused after ${failures} failures in a row. ${wayOut}`;
  setEnabled(services, routine.id, false, reason);
  return reason;
}

function announceEnd({ store }: Services, id: string): void {
  const row = getRow(store, id);
  const { routine_id, routine_name, status, reason, summary, trigger, noteworthy } = getExecution(store, id);
  const payload = { execution_id: id, routine: routine_name, status, reason, summary };
  const facets = { routines: [routine_name, routine_id], statuses: [status] };
  const common = { project: row.workspace, origin: id, facets };
  emitSystemEvent(store, "palyra.execution_ended", () => ({
    ...common,
    reason: `${routine_name}: ${status}`,
    payload,
  }));
  if (trigger !== "alert" || status !== "completed" || !noteworthy) return;
  emitSystemEvent(store, "palyra.alert_triaged", () => ({
    ...common,
    reason: `${routine_name} found an alert real`,
    payload: { ...payload, alert: eventOf(row).payload },
  }));
}
