import { backoff } from "../../base/clock.ts";
import { toFailure } from "../../base/errors.ts";
import { redactor } from "../secrets/redact.ts";
import type { Services } from "../services.ts";

const MAX_ATTEMPTS = 12;

/** A row of the outbox, as it was before this attempt. */
export interface Delivery {
  id: string;
  attempts: number;
  destination: string;
  message: string;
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
