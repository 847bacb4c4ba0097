import { timestamp } from "../../base/clock.ts";
import type { Services } from "../../platform/services.ts";
import type { Store } from "../../platform/store/store.ts";
import type { RunRef } from "../../schema/events.ts";
import type { Charge, Reservation } from "./charge.ts";

/** Whose spend a request counts as. */
export interface Payer extends RunRef {
  /** The routine that started the run, if one did. */
  routineId?: string;
}

/** Enters a request at its estimate, so that it counts from before it is sent. */
export function openEntry({ store, clock }: Services, payer: Payer, reservation: Reservation): void {
  const { request_id, model, purpose, tokens, cost_usd = null } = reservation;
  store.run(
    `INSERT INTO ledger (run_id, request_id, session_id, routine_id, project, at, model, purpose, status, estimated,
        input_tokens, cache_read_tokens, cache_write_tokens, output_tokens, cost_usd)
      VALUES (?, ?, ?, ?, (SELECT project FROM sessions WHERE id = ?), ?, ?, ?, 'running', true, ?, 0, 0, 0, ?)
      ON CONFLICT DO NOTHING`,
    payer.runId,
    request_id,
    payer.sessionId,
    payer.routineId ?? null,
    payer.sessionId,
    timestamp(clock),
    model,
    purpose,
    tokens.input_tokens,
    cost_usd,
  );
}

export function chargeEntry(store: Store, runId: string, charge: Charge): void {
  const { tokens } = charge;
  // The counts are a server's word. One that is negative must not buy back a budget.
  const whole = (count: number): number => Math.max(0, Math.round(count) || 0);
  store.run(
    `UPDATE ledger SET status = ?, estimated = ?, cost_usd = max(0, ?),
        input_tokens = ?, cache_read_tokens = ?, cache_write_tokens = ?, output_tokens = ?
      WHERE run_id = ? AND request_id = ? AND status = 'running'`,
    charge.status,
    Number(charge.estimated),
    charge.cost_usd,
    whole(tokens.input_tokens),
    whole(tokens.cache_read_tokens),
    whole(tokens.cache_write_tokens),
    whole(tokens.output_tokens),
    runId,
    charge.request_id,
  );
}

/** What a run left in flight stays at its last estimate: the provider bills it all the same. */
export function closeEntries(store: Store, runId: string): void {
  store.run("UPDATE ledger SET status = 'interrupted' WHERE run_id = ? AND status = 'running'", runId);
}
