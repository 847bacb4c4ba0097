import { accessSync, constants, existsSync, statfsSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { errorCode, PalyraError, toFailure } from "../../base/errors.ts";
import { resultCode, SQLITE_BUSY } from "./sqlite.ts";

const FULL = "Free some space on its disk, and try again.";
const LOCKED =
  "Another process has not released its write lock: perhaps a Palyra that is suspended (Ctrl-Z, or a debugger), or a database tool. Resume it (fg) or end it, and try again.";
const READ_ONLY = "Make it writable, or set PALYRA_STATE_ROOT to another folder.";
const UNREACHABLE = "Check the folder's permissions, or set PALYRA_STATE_ROOT to another folder.";
// SQLite deletes a log whose database is gone, and the newest writes are in the log.
const DAMAGED =
  "It is damaged: move it aside, with any palyra.db-wal, while no Palyra runs. Then restore a backup, or let Palyra start a new one.";

/** By SQLite's result code, or the system's. */
const REMEDIES: Record<number | string, string> = {
  [SQLITE_BUSY]: LOCKED,
  8: READ_ONLY,
  10: "Check that the disk is working and has free space.",
  11: DAMAGED,
  13: FULL,
  14: UNREACHABLE,
  26: DAMAGED,
  EACCES: UNREACHABLE,
  EDQUOT: FULL,
  ENOSPC: FULL,
  EPERM: UNREACHABLE,
  EROFS: READ_ONLY,
};

/** "Disk I/O error", "unable to open database file" and a recursive mkdir's ENOENT may all mean full or read-only. */
const VAGUE_CODES = new Set<number | string>([10, 14, "ENOENT"]);

/** Runs `work` on a file or folder of the state root. A fault of the disk or the file gets its cause and its way out. */
export function explaining<Result>(path: string, work: () => Result): Result {
  try {
    return work();
  } catch (cause) {
    const code = resultCode(cause) ?? errorCode(cause) ?? "";
    const said = toFailure(cause).message.replace(/^E[A-Z]+: (.+?),.*/s, "$1");
    const fault = (VAGUE_CODES.has(code) && faultOfDisk(path)) || (REMEDIES[code] && `${said}. ${REMEDIES[code]}`);
    if (!fault) throw cause;
    throw new PalyraError("internal", `Cannot use ${path}: ${fault}`, { cause });
  }
}

export function damageOf(file: string, sign: string): PalyraError {
  return new PalyraError("internal", `Cannot use ${file}: ${sign}. ${DAMAGED}`);
}

/** SQLite would take an emptied file for a new one, and delete its log. */
export function assertNotEmptied(file: string): void {
  const sizeOf = (path: string): number | undefined => statSync(path, { throwIfNoEntry: false })?.size;
  // In this order, since a process that is creating the store writes the file before the log.
  if (sizeOf(`${file}-wal`) && sizeOf(file) === 0) throw damageOf(file, "it is empty, though its log is not");
}

function faultOfDisk(path: string): string | undefined {
  if (!existsSync(path) && dirname(path) !== path) return faultOfDisk(dirname(path));
  try {
    accessSync(path, constants.W_OK);
    return statfsSync(path).bavail === 0 ? `the disk is full. ${FULL}` : undefined;
  } catch (error) {
    return errorCode(error) === "EROFS" ? `read-only file system. ${READ_ONLY}` : undefined;
  }
}
