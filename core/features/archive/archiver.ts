import { backoff, pause } from "../../base/clock.ts";
import { toFailure } from "../../base/errors.ts";
import type { Services } from "../../platform/services.ts";
import { newestSeq, runsChangedAfter } from "./changes.ts";
import { configuredDsn } from "./configured.ts";
import { addressOf, type Dsn } from "./dsn.ts";
import { clearArchiverStatus, linkStore, reportArchiverStatus } from "./link.ts";

const POLL_MS = 2000;
const LONGEST_RETRY_MS = 30_000;
const COMPARE_ALL_MS = 3_600_000;
const REPEAT_PROBLEM_MS = 60_000;
/** How long a gateway that stops goes on copying. */
const LAST_PASS_MS = 3000;

export type ArchiveLog = (level: "info" | "error", event: string, fields: object) => void;

/** Keeps the archive up to date while a gateway runs. With none configured, it only waits for one to be. */
export class Archiver {
  readonly #services: Services;
  readonly #log: ArchiveLog;
  readonly #stopping = new AbortController();
  readonly #cut = new AbortController();
  readonly #ended: Promise<void>;
  #address: string | undefined;
  /** The event up to which the archive is whole. It is only in memory, so each start compares everything. */
  #progress: { seq: number; comparedAt: number } | undefined;
  #trouble: { problem: string; loggedAt: number; attempts: number } | undefined;

  constructor(services: Services, log: ArchiveLog) {
    this.#services = services;
    this.#log = log;
    this.#ended = this.#serve();
  }

  async close(): Promise<void> {
    const impatience = setTimeout(() => this.#cut.abort(), LAST_PASS_MS);
    this.#stopping.abort();
    await this.#ended;
    clearTimeout(impatience);
  }

  async #serve(): Promise<void> {
    const { signal } = this.#stopping;
    const attempt = (): Promise<void> => this.#pass().catch((error: unknown) => this.#fail(error));
    while (!signal.aborted) {
      await attempt();
      const waitMs = backoff(POLL_MS, Math.max(0, (this.#trouble?.attempts ?? 0) - 1), LONGEST_RETRY_MS);
      await pause(waitMs, signal, this.#services.clock);
    }
    // For the runs that ended during the drain.
    if (!this.#trouble) await attempt();
  }

  async #pass(): Promise<void> {
    const { store, clock } = this.#services;
    const dsn = this.#follow();
    if (!dsn) return;
    const seq = newestSeq(store);
    const known =
      this.#progress && clock.now() - this.#progress.comparedAt < COMPARE_ALL_MS ? this.#progress : undefined;
    const runIds = known && runsChangedAfter(store, known.seq);
    const news = known && runIds && { seq: known.seq, runIds };
    if (news?.runIds.length !== 0 || this.#trouble) {
      const { catchUp } = await import("./changes.ts");
      const { refused } = await catchUp(this.#services, dsn, news, this.#cut.signal);
      for (const { id, reason } of refused) this.#log("error", "archive.refused", { run_id: id, message: reason });
      this.#succeed();
    }
    this.#progress = { seq, comparedAt: known && news ? known.comparedAt : clock.now() };
  }

  /** The DSN in force. The settings may have changed since the last pass. */
  #follow(): Dsn | undefined {
    const { store } = this.#services;
    const configured = configuredDsn(this.#services);
    const dsn = configured === "off" ? undefined : configured;
    const address = dsn && addressOf(dsn);
    if (!dsn) this.#trouble = undefined;
    if (address === this.#address) return dsn;
    if (address === undefined) clearArchiverStatus(store);
    else {
      // Before any contact, so that `runs gc` holds back even if Postgres has never answered.
      linkStore(store, address);
      reportArchiverStatus(this.#services, null);
    }
    this.#log("info", address ? "archive.started" : "archive.stopped", { address: address ?? this.#address });
    [this.#address, this.#progress] = [address, undefined];
    return dsn;
  }

  #succeed(): void {
    if (!this.#trouble) return;
    reportArchiverStatus(this.#services, null);
    this.#trouble = undefined;
    this.#log("info", "archive.recovered", { address: this.#address });
  }

  #fail(error: unknown): void {
    if (this.#cut.signal.aborted) return;
    const problem = toFailure(error).message;
    const now = this.#services.clock.now();
    const before = this.#trouble;
    const isOld = before?.problem === problem && now - before.loggedAt < REPEAT_PROBLEM_MS;
    this.#trouble = { problem, loggedAt: isOld ? before.loggedAt : now, attempts: (before?.attempts ?? 0) + 1 };
    if (isOld) return;
    try {
      if (this.#address) reportArchiverStatus(this.#services, problem);
    } catch {
      // The store itself may be what fails, and then the log has to do.
    }
    this.#log("error", "archive.failed", { message: problem });
  }
}
