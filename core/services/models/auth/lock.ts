import { mkdirSync } from "node:fs";
import { join } from "node:path";
import type { Services } from "../../../platform/services.ts";
import { type Database, openDatabase, resultCode, SQLITE_BUSY } from "../../../platform/store/sqlite.ts";

const POLL_MS = 25;

/**
 * Runs `work` while nothing else, in any process, works on the profile's tokens. A server that rotates refresh tokens
 * takes the second use of one for theft, and ends the login. The lock is SQLite's, which the OS frees on death.
 */
export async function withProfileLock<Result>(
  { paths, clock }: Services,
  profile: string,
  work: () => Promise<Result>,
  signal?: AbortSignal,
): Promise<Result> {
  const folder = join(paths.stateRoot, "auth-locks");
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const lock = openDatabase(join(folder, `${encodeURIComponent(profile)}.lock`));
  try {
    while (!tryToTake(lock)) await clock.sleep(POLL_MS, signal);
    return await work();
  } finally {
    lock.close();
  }
}

function tryToTake(lock: Database): boolean {
  try {
    lock.exec("PRAGMA journal_mode = MEMORY; BEGIN IMMEDIATE");
    return true;
  } catch (error) {
    if (resultCode(error) === SQLITE_BUSY) return false;
    throw error;
  }
}
