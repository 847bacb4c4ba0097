import { createRequire } from "node:module";
import type { DatabaseSync } from "node:sqlite";
import { errorCode, PalyraError } from "../../base/errors.ts";

export type Database = DatabaseSync;

type Driver = { DatabaseSync: typeof DatabaseSync };
let driver: Driver | undefined;

export function openDatabase(file: string): Database {
  driver ??= builtInDriver() ?? fallbackDriver();
  return new driver.DatabaseSync(file);
}

function builtInDriver(): Driver | undefined {
  // Node 22 warns that node:sqlite is experimental, and editors show each stderr line to the user.
  const emitWarning = process.emitWarning.bind(process);
  process.emitWarning = () => {};
  try {
    return process.getBuiltinModule("node:sqlite");
  } finally {
    process.emitWarning = emitWarning;
  }
}

function fallbackDriver(): Driver {
  try {
    return createRequire(import.meta.url)("@photostructure/sqlite") as Driver;
  } catch (cause) {
    const message = `Node ${process.versions.node} has no SQLite, and the optional @photostructure/sqlite did not load. Use Node 22.13 or later, or reinstall with optional dependencies.`;
    throw new PalyraError("unsupported", message, { cause });
  }
}

export const SQLITE_BUSY = 5;

/** The fallback driver's `all` throws these with no code. */
const CODES_BY_MESSAGE: Record<string, number> = {
  "database is locked": SQLITE_BUSY,
  "attempt to write a readonly database": 8,
  "disk I/O error": 10,
  "database disk image is malformed": 11,
  "database or disk is full": 13,
  "unable to open database file": 14,
  "file is not a database": 26,
};

/** SQLite's primary result code, if it is SQLite that failed. */
export function resultCode(error: unknown): number | undefined {
  if (!(error instanceof Error)) return undefined;
  if ("errcode" in error && typeof error.errcode === "number") return error.errcode & 0xff;
  return errorCode(error) === "ERR_SQLITE_ERROR" ? CODES_BY_MESSAGE[error.message] : undefined;
}
