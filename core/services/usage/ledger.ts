import { timestamp } from "../../base/clock.ts";
import { findProject } from "../../base/project-folders.ts";
import type { Services } from "../../platform/services.ts";
import type { Store } from "../../platform/store/store.ts";
import type { RunRef } from "../../schema/events.ts";
import type { TokenCounts } from "../../schema/model.ts";
import type { Wait } from "../../schema/wait.ts";

/** Why a request was made. `reply` is a step of the conversation itself. */
export type Purpose = "reply" | "compaction" | "subagent";

/** A request that is about to be sent. */
export interface Reservation {
  request_id: string;
  model: string;
  purpose: Purpose;
  /** An estimate. */
  tokens: TokenCounts;
  /** Null where the price is unknown. Left out until a budget asks for it, since looking it up takes time. */
  cost_usd?: number | null;
}

export type Clearance =
  | { outcome: "granted"; warnings: string[] }
  | { outcome: "refused"; message: string }
  /** Only for a run that can be parked. */
  | { outcome: "waiting"; wait: Wait }
  | { outcome: "needs_price" };

/** What a request has used. While it is `running`, a later charge replaces this one. */
export interface Charge {
  request_id: string;
  status: "running" | "done" | "failed" | "cancelled";
  tokens: TokenCounts;
  cost_usd: number | null;
  /** The server did not count the tokens. */
  estimated: boolean;
}

/** Whose spend a request counts as. */
export interface Payer extends RunRef {
  /** The routine that started the run, if one did. */
  routineId?: string;
}

/** Enters a request at its estimate, so that it counts from before it is sent. */
export function openEntry({ store, clock }: Services, payer: Payer, reservation: Reservation): void {
  const { request_id, model, purpose, tokens, cost_usd = null } = reservation;
  const session = store.get<{ project: string }>("SELECT project FROM sessions WHERE id = ?", payer.sessionId);
  const folder = session && findProject(session.project).folder;
  store.run(
    `INSERT INTO ledger (run_id, request_id, session_id, routine_id, project, main_folder, at, model, purpose, status,
        estimated, input_tokens, cache_read_tokens, cache_write_tokens, output_tokens, cost_usd)
      VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 'running', true, ?, 0, 0, 0, ?)
      ON CONFLICT DO NOTHING`,
    payer.runId,
    request_id,
    payer.sessionId,
    payer.routineId ?? null,
    session?.project ?? null,
    folder && folder.main !== folder.here ? folder.main : null,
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
