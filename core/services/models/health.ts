import { backoff } from "../../base/clock.ts";
import type { Services } from "../../platform/services.ts";
import type { Health } from "../../schema/records/models.ts";
import type { ModelError } from "./model-error.ts";
import { requestedWait } from "./retry.ts";

const FIRST_REST_MS = 60_000;
const LONGEST_REST_MS = 15 * 60_000;
const LONGEST_REQUESTED_REST_MS = 60 * 60_000;
/** The weight of the newest measurement in the running mean. */
const NEWEST_WEIGHT = 0.3;

/** A circuit breaker for each model and provider. It is in the store, so that one process's lesson serves them all. */
export class Breakers {
  readonly #services: Pick<Services, "store" | "clock">;

  constructor(services: Pick<Services, "store" | "clock">) {
    this.#services = services;
  }

  healthOf(model: string): Health {
    const own = this.#read(model);
    const shared = this.#read(providerOf(model));
    const { failures, resting_until, last_failure } =
      (shared.resting_until ?? "") > (own.resting_until ?? "") ? shared : own;
    const leftMs = Date.parse(resting_until ?? "") - this.#services.clock.now();
    // A longer rest began before the clock was set back.
    const isResting = leftMs > 0 && leftMs <= LONGEST_REQUESTED_REST_MS;
    return {
      failures,
      resting_until: isResting ? resting_until : null,
      last_failure,
      first_token_ms: own.first_token_ms === null ? null : Math.round(own.first_token_ms),
    };
  }

  answered(model: string, firstTokenMs: number): void {
    const { store } = this.#services;
    const sql = `INSERT INTO model_health (subject, first_token_ms) VALUES (?, ?) ON CONFLICT DO UPDATE SET
      first_token_ms = coalesce(first_token_ms + ? * (excluded.first_token_ms - first_token_ms), excluded.first_token_ms)`;
    store.transaction(() => {
      store.run(sql, model, firstTokenMs, NEWEST_WEIGHT);
      this.close(model);
    });
  }

  close(model: string): void {
    const sql =
      "UPDATE model_health SET failures = 0, resting_until = NULL, last_failure = NULL WHERE subject IN (?, ?)";
    this.#services.store.run(sql, model, providerOf(model));
  }

  /** Each failure in a row doubles the rest. */
  open(model: string, error: ModelError): void {
    const { store, clock } = this.#services;
    // Overloads and rate limits are a model's own. The network and the bill are its provider's.
    const subject = error.reason === "transient" ? model : providerOf(model);
    const sql = `INSERT INTO model_health (subject, failures, resting_until, last_failure) VALUES (?, 1, ?, ?)
      ON CONFLICT DO UPDATE SET failures = failures + 1, resting_until = excluded.resting_until,
        last_failure = excluded.last_failure`;
    store.transaction(() => {
      const earned = backoff(FIRST_REST_MS, this.#read(subject).failures, LONGEST_REST_MS);
      const requested = Math.min(requestedWait(error, clock) ?? 0, LONGEST_REQUESTED_REST_MS);
      store.run(sql, subject, new Date(clock.now() + Math.max(earned, requested)).toISOString(), error.summary);
    });
  }

  #read(subject: string): Health {
    const sql = "SELECT failures, resting_until, last_failure, first_token_ms FROM model_health WHERE subject = ?";
    const row = this.#services.store.get<Health>(sql, subject);
    return row ?? { failures: 0, resting_until: null, last_failure: null, first_token_ms: null };
  }
}

function providerOf(model: string): string {
  return model.split("/")[0] ?? model;
}
