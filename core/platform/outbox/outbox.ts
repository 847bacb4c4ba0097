import { backoff, timestamp } from "../../base/clock.ts";
import { toFailure } from "../../base/errors.ts";
import { redactor } from "../secrets/redact.ts";
import type { Services } from "../services.ts";
import type { Store } from "../store/store.ts";

const MAX_ATTEMPTS = 12;
/** A chat's posts are left to its channel, which keeps them in order. */
const DUE = "FROM outbox WHERE next_at <= ? AND channel IS NULL";

/** Begins the id of a message which says that an execution waits. */
export const NOTICE_PREFIX = "wait_";

/** SQL for the deliveries of routines' results, with the columns that a listing shows. A condition on the execution's id follows. */
export const DELIVERIES = `SELECT id, destination ->> 'type' AS type, status, attempts, next_at, error,
  iif(id GLOB '${NOTICE_PREFIX}*', 'wait', 'result') AS about FROM outbox WHERE execution_id`;

/** A row of the outbox, as it was before this attempt. */
export interface Delivery {
  id: string;
  attempts: number;
  destination: string;
  message: string;
}

/** Queues an execution's result. With an `error`, it is stored as failed and never tried. */
export function addDelivery(
  { store, clock }: Services,
  { id, destination, message }: Omit<Delivery, "attempts">,
  executionId: string,
  error?: string,
): void {
  const sql = `INSERT INTO outbox (id, execution_id, status, next_at, error, destination, message)
    VALUES (?1, ?2, iif(?4 IS NULL, 'pending', 'failed'), iif(?4 IS NULL, ?3, NULL), ?4, ?5, ?6)`;
  store.run(sql, id, executionId, timestamp(clock), error ?? null, destination, message);
}

/** Makes a chat's post the delivery of an execution's result. `obstacle` says why it must wait. */
export function attachToExecution(store: Store, id: string, executionId: string, obstacle?: string): void {
  store.run("UPDATE outbox SET execution_id = ?, error = ? WHERE id = ?", executionId, obstacle ?? null, id);
}

export function hasDelivery(store: Store, id: string): boolean {
  return store.get("SELECT 1 FROM outbox WHERE id = ?", id) !== undefined;
}

/** Drops the unsent notices of waits that are over, which would arrive after the result. Those that begin with `kept` stay. */
export function withdrawNotices(store: Store, executionId: string, kept = "none"): void {
  const sql = `DELETE FROM outbox WHERE execution_id = ? AND status = 'pending' AND id GLOB '${NOTICE_PREFIX}*'
    AND id NOT GLOB ? || '*'`;
  store.run(sql, executionId, kept);
}

export function hasDueDeliveries({ store, clock }: Services): boolean {
  return store.get(`SELECT 1 ${DUE}`, timestamp(clock)) !== undefined;
}

export function dueDeliveries({ store, clock }: Services, limit: number, executionId?: string): Delivery[] {
  const sql = `SELECT * ${DUE} AND coalesce(execution_id = ?, true) ORDER BY next_at LIMIT ${limit}`;
  return store.all<Delivery>(sql, timestamp(clock), executionId ?? null);
}

export function recordDelivered(store: Store, id: string, remark?: string): void {
  store.run("UPDATE outbox SET status = 'delivered', next_at = NULL, error = ? WHERE id = ?", remark ?? null, id);
}

/** After the clock was set back: attempts that are booked for later than `limit` become due `now`. */
export function advanceAttempts(store: Store, now: string, limit: string): void {
  store.run("UPDATE outbox SET next_at = ? WHERE next_at > ?", now, limit);
}

/** The next attempt is booked before this one is made. So no other process makes this one too, and a crash loses none. */
export function bookAttempt({ store, clock }: Services, { id, attempts }: Delivery, firstRetryMs: number): void {
  const nextAt = new Date(clock.now() + backoff(firstRetryMs, attempts)).toISOString();
  store.run("UPDATE outbox SET attempts = attempts + 1, next_at = ? WHERE id = ?", nextAt, id);
}

/** Returns whether that was the last attempt. */
export function recordFailure(services: Services, row: Delivery, error: unknown, isFinal = false): boolean {
  const isLast = isFinal || row.attempts + 1 >= MAX_ATTEMPTS;
  const sql = `UPDATE outbox SET error = ?1, status = iif(?2, 'failed', status), next_at = iif(?2, NULL, next_at)
    WHERE id = ?3 AND status = 'pending'`;
  services.store.run(sql, redactor(services)(toFailure(error).message), Number(isLast), row.id);
  return isLast;
}
