import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { retryIfBusy } from "../../base/whole-files.ts";
import { explaining } from "./faults.ts";
import { type Database, openDatabase, resultCode, SQLITE_BUSY } from "./sqlite.ts";

/** A lock file this young may belong to a process that is about to lock it. */
const SWEEP_AFTER_MS = 60_000;

/**
 * Tells live processes from dead ones. Each owner holds a SQLite lock on a file of its own, which the OS frees when
 * it dies. Unlike a heartbeat that survives a laptop's sleep, and unlike a process id it is never reused.
 */
export class Owners {
  readonly #folder: string;
  // The lock lasts as long as this handle does. Opening its file through `fs` would drop it too.
  #own: { id: string; lock: Database } | undefined;

  constructor(stateRoot: string) {
    this.#folder = join(stateRoot, "owners");
  }

  /** This process's id as an owner. The first call takes the lock. */
  self(): string {
    this.#own ??= explaining(this.#folder, () => this.#lock());
    return this.#own.id;
  }

  isSelf(id: string): boolean {
    return id === this.#own?.id;
  }

  isAlive(id: string): boolean {
    const file = join(this.#folder, id);
    if (this.isSelf(id)) return true;
    if (!existsSync(file)) return false;
    const probe = openDatabase(file);
    try {
      // A read, so that two processes that probe together do not take each other for the owner.
      probe.exec("PRAGMA schema_version");
      return false;
    } catch (error) {
      if (resultCode(error) === SQLITE_BUSY) return true;
      throw error;
    } finally {
      probe.close();
    }
  }

  release(): void {
    if (!this.#own) return;
    this.#own.lock.close();
    const file = join(this.#folder, this.#own.id);
    retryIfBusy(() => rmSync(file, { force: true }));
    this.#own = undefined;
  }

  #lock(): { id: string; lock: Database } {
    mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
    this.#sweep();
    const id = randomUUID();
    const lock = openDatabase(join(this.#folder, id));
    lock.exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
    return { id, lock };
  }

  #sweep(): void {
    for (const id of readdirSync(this.#folder)) {
      const file = join(this.#folder, id);
      const created = statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? Infinity;
      if (Date.now() - created > SWEEP_AFTER_MS && !this.isAlive(id)) retryIfBusy(() => rmSync(file, { force: true }));
    }
  }
}
