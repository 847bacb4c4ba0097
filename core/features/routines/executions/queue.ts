import { timestamp } from "../../../base/clock.ts";
import type { Services } from "../../../platform/services.ts";
import type { Store } from "../../../platform/store/store.ts";
import type { Routine } from "../routine.ts";
import { enqueue } from "./enqueue.ts";
import {
  eventOf,
  type ExecutionRow,
  getRow,
  IS_OFFERED,
  IS_SLOT,
  isSlot,
  isUnstarted,
  updateRow,
  UNSTARTED,
} from "./rows.ts";

export type Ahead = Pick<ExecutionRow, "id" | "status">;

/** The routine's execution that is running. One that waits for a worker counts too, so that none pile up in the queue. */
export function aheadOf(store: Store, routineId: string, exceptId = ""): Ahead | undefined {
  const others = "SELECT id, status FROM executions";
  const sql = `${others} WHERE routine_id = ?1 AND status = 'running' UNION ALL
    ${others} INDEXED BY offered_executions WHERE routine_id = ?1 AND ${IS_OFFERED} AND id <> ?2`;
  return store.get(sql, routineId, exceptId);
}

export function hasParked(store: Store, routineId: string): boolean {
  return store.get("SELECT 1 FROM executions WHERE routine_id = ? AND status = 'waiting'", routineId) !== undefined;
}

/** Lets the first in the routine's queue try again, if nothing is ahead of it. Only one, since a queue can be long. */
export function releaseNext(store: Store, routineId: string): void {
  if (aheadOf(store, routineId)) return;
  const next = `SELECT id FROM executions INDEXED BY queued_executions WHERE routine_id = ?1 AND queued
    AND (by_hand OR (SELECT enabled FROM routines WHERE id = ?1)) AND NOT (?2 AND ${IS_SLOT}) ORDER BY start_at, seq LIMIT 1`;
  store.run(
    `UPDATE executions SET queued = false WHERE id = (${next})`,
    routineId,
    Number(hasParked(store, routineId)),
  );
}

/** For a routine that has been enabled, or whose model answers again. */
export function resumeQueue(services: Services, routine: Routine): void {
  const sql = "UPDATE executions SET awaits_model = false WHERE routine_id = ? AND awaits_model RETURNING *";
  for (const row of services.store.all<ExecutionRow>(sql, routine.id).sort((a, b) => a.seq - b.seq)) {
    const event = { ...eventOf(row), dedupe_key: undefined };
    enqueue(services, routine, event, { attempt: row.attempt + 1, dueAt: row.due_at, delayMs: 0 });
  }
  releaseNext(services.store, routine.id);
}

export function skip({ store, clock }: Services, id: string, reason: string): "skipped" {
  updateRow(store, id, { status: "skipped", reason, queued: 0, ticket: null, finished_at: timestamp(clock) });
  releaseNext(store, getRow(store, id).routine_id);
  return "skipped";
}

/** Empties the routine's queue. The executions keep their events, so each can be run again. */
export function skipWaiting(services: Services, routineId: string, reason: string): void {
  const { store } = services;
  store.run("UPDATE executions SET awaits_model = false WHERE routine_id = ? AND awaits_model", routineId);
  const sql = `SELECT id FROM executions WHERE routine_id = ? AND ${UNSTARTED}`;
  for (const { id } of store.all<{ id: string }>(sql, routineId)) skip(services, id, reason);
}

export function countWaiting(store: Store, routineId: string): number {
  const count = "SELECT count(*) FROM executions WHERE routine_id = ?1";
  const sql = `SELECT (${count} AND ${UNSTARTED}) + (${count} AND status = 'waiting') + (${count} AND awaits_model) AS waiting`;
  return (store.get(sql, routineId) as { waiting: number }).waiting;
}

/** Why the routine takes no more events from a sender who can try again later. */
export function whyQueueIsFull(store: Store, { id, enabled }: Routine, limit: number): string | undefined {
  if (countWaiting(store, id) < limit) return undefined;
  const when = enabled ? "later" : "once it is enabled";
  return `The routine's queue is full, at ${limit} (routines.max_waiting). Send the event again ${when}.`;
}

/** It cannot start until its routine is enabled. */
export function isHeld(store: Store, row: ExecutionRow): boolean {
  if (!isUnstarted(row) || row.by_hand || (isSlot(row) && !row.queued)) return false;
  return store.get("SELECT 1 FROM routines WHERE id = ? AND NOT enabled", row.routine_id) !== undefined;
}

/** Not stored, since it changes for the whole queue each time that one execution ends. */
export function whyUnstarted(store: Store, row: ExecutionRow): string | undefined {
  if (isHeld(store, row)) return `It waits for palyra routines enable ${row.routine_id.slice(0, 8)}.`;
  if (!row.queued) return undefined;
  const ahead = aheadOf(store, row.routine_id);
  if (ahead) return `It waits for execution ${ahead.id.slice(0, 8)}.`;
  return isSlot(row) && hasParked(store, row.routine_id)
    ? "It starts after the execution that is waiting."
    : "It waits for its turn.";
}
