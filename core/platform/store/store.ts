import { mkdirSync } from "node:fs";
import { join } from "node:path";
import type { StatementSync } from "node:sqlite";
import { setImmediate } from "node:timers/promises";
import { PalyraError } from "../../base/errors.ts";
import { Changes } from "./changes.ts";
import { assertNotEmptied, explaining } from "./faults.ts";
import { type Database, openDatabase, resultCode, SQLITE_BUSY } from "./sqlite.ts";

export type SqlValue = string | number | null | Uint8Array;

const BUSY_TIMEOUT_MS = 10_000;

/** The one SQLite file that all of a user's Palyra processes share. */
export class Store {
  readonly changes = new Changes(() => this.get<{ data_version: number }>("PRAGMA data_version")?.data_version ?? 0);
  readonly file: string;
  readonly #database: Database;
  readonly #statements = new Map<string, StatementSync>();
  #inTransaction = false;
  #batch: { works: (() => void)[]; committed: Promise<void> } | undefined;

  constructor(stateRoot: string) {
    this.file = join(stateRoot, "palyra.db");
    explaining(stateRoot, () => mkdirSync(stateRoot, { recursive: true, mode: 0o700 }));
    this.#explaining(() => assertNotEmptied(this.file));
    this.#database = this.#explaining(() => openDatabase(this.file));
    this.exec(`PRAGMA busy_timeout = ${BUSY_TIMEOUT_MS}`);
    this.#explaining(() => enableWal(this.#database));
    // On macOS a plain fsync leaves the data in the drive's cache. Other systems ignore `fullfsync`.
    this.exec("PRAGMA synchronous = NORMAL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON");
  }

  get<Row>(sql: string, ...values: SqlValue[]): Row | undefined {
    return this.#explaining(() => this.#prepare(sql).get(...values)) as Row | undefined;
  }

  all<Row>(sql: string, ...values: SqlValue[]): Row[] {
    return this.#explaining(() => this.#prepare(sql).all(...values)) as Row[];
  }

  /** Returns how many rows changed. */
  run(sql: string, ...values: SqlValue[]): number {
    return Number(this.#explaining(() => this.#prepare(sql).run(...values)).changes);
  }

  exec(script: string): void {
    this.#explaining(() => this.#database.exec(script));
  }

  /** Differs after any write, by this process or another. */
  version(): string {
    const sql = ["PRAGMA data_version", "SELECT total_changes()"];
    return JSON.stringify(sql.map((each) => this.get(each)));
  }

  /** Lets this connection's SQL ask what only the program knows. */
  define(name: string, answer: (value: SqlValue | bigint) => SqlValue): void {
    this.#database.function(name, answer);
  }

  /** `work` must not await. Inside another transaction it joins that one. */
  transaction<Result>(work: () => Result): Result {
    if (this.#inTransaction) return work();
    // A deferred transaction that turns from reading to writing fails at once, despite the busy timeout.
    this.run("BEGIN IMMEDIATE");
    this.#inTransaction = true;
    try {
      const result = work();
      this.run("COMMIT");
      return result;
    } catch (error) {
      this.#rollBack();
      throw error;
    } finally {
      this.#inTransaction = false;
    }
  }

  /** `work` sees one state of the store, and holds up no writer. It must neither write nor await. */
  snapshot<Result>(work: () => Result): Result {
    if (this.#inTransaction) return work();
    this.run("BEGIN");
    try {
      return work();
    } finally {
      this.#rollBack();
    }
  }

  /** Runs `work` in one transaction with all that is asked for in this turn of the event loop. They fail together. */
  together(work: () => void): Promise<void> {
    this.#batch ??= {
      works: [],
      committed: setImmediate().then(() => {
        const works = this.#batch?.works ?? [];
        this.#batch = undefined;
        this.transaction(() => works.forEach((each) => each()));
      }),
    };
    this.#batch.works.push(work);
    return this.#batch.committed;
  }

  /** A transaction that also survives a power cut, for intents and decisions. It costs an fsync. */
  durably<Result>(work: () => Result): Result {
    if (this.#inTransaction) return work();
    this.exec("PRAGMA synchronous = FULL");
    try {
      return this.transaction(work);
    } finally {
      this.exec("PRAGMA synchronous = NORMAL");
    }
  }

  /** Calls `read` now and after each change to `topic`, until it returns a value or `signal` aborts. */
  async until<Value>(topic: string, read: () => Value | undefined, signal: AbortSignal): Promise<Value | undefined> {
    const changes = this.changes.subscribe(topic);
    try {
      for (; !signal.aborted; await changes.next(signal)) {
        const value = read();
        if (value !== undefined) return value;
      }
      return undefined;
    } finally {
      changes.close();
    }
  }

  /** With the fallback driver, the file stays open until its statements are collected or the process ends. */
  close(): void {
    this.changes.stop();
    this.#database.close();
  }

  #prepare(sql: string): StatementSync {
    let statement = this.#statements.get(sql);
    if (!statement) this.#statements.set(sql, (statement = this.#database.prepare(sql)));
    return statement;
  }

  #rollBack(): void {
    try {
      this.#database.exec("ROLLBACK");
    } catch {
      // After a full disk or an I/O error, SQLite has rolled back by itself.
    }
  }

  #explaining<Result>(work: () => Result): Result {
    return explaining(this.file, work);
  }
}

/** Processes that create the file together collide here, and SQLite reports that without waiting. */
function enableWal(database: Database): void {
  // The first use of `performance` loads a module, which every start would wait for.
  const deadline = process.uptime() + BUSY_TIMEOUT_MS / 1000;
  for (;;) {
    try {
      return database.exec("PRAGMA journal_mode = WAL");
    } catch (error) {
      if (resultCode(error) !== SQLITE_BUSY || process.uptime() > deadline) throw error;
    }
  }
}

type Value = string | number;

/** An SQL condition with one parameter, which counts only if it has a value. */
export type Filter = [test: string, value: Value | undefined];

/** The filters that were given, as one condition and its values. */
export function allOf(filters: Filter[]): { where: string; values: Value[] } {
  const given = filters.flatMap(([test, value]) => (value === undefined ? [] : { test, value }));
  return { where: given.map(({ test }) => test).join(" AND ") || "true", values: given.map(({ value }) => value) };
}

/** Finds the one row of `table` whose id is, or starts with, what the user typed. `noun` names it in errors. */
export function resolveId(store: Store, table: string, noun: string, typed: string): string {
  const prefix = typed.trim().toLowerCase();
  const sql = `SELECT id FROM ${table} WHERE id >= ? AND id < ? ORDER BY id LIMIT 2`;
  const [first, second] = prefix ? store.all<{ id: string }>(sql, prefix, `${prefix}\u{10ffff}`) : [];
  if (!first) throw new PalyraError("not_found", `There is no ${noun} "${typed}".`);
  if (second && first.id !== prefix) {
    throw new PalyraError("invalid", `More than one ${noun} starts with "${typed}". Give more of its id.`);
  }
  return first.id;
}
