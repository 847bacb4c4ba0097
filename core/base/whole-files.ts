import { closeSync, fstatSync, mkdirSync, openSync, readSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { errorCode, PalyraError, toFailure } from "./errors.ts";
import { realLocation } from "./paths.ts";

const CHUNK_BYTES = 64 * 1024;
const MAX_SETTINGS_MIB = 4;

/** Throws once the file turns out to be over the limit. A pipe or a device has no size to ask for, and may never end. */
export function readFileWithin(file: string, maxMib: number): Buffer {
  const descriptor = openSync(file, "r");
  try {
    const stats = fstatSync(descriptor);
    const chunkBytes = stats.isFile() && stats.size > 0 ? Math.min(stats.size, CHUNK_BYTES) : CHUNK_BYTES;
    const chunks: Buffer[] = [];
    for (let size = 0; size <= maxMib * 2 ** 20;) {
      const chunk = Buffer.allocUnsafe(chunkBytes);
      const length = readSync(descriptor, chunk);
      if (length === 0) return Buffer.concat(chunks);
      // A pipe may give a byte at a time, and a view would keep the whole chunk.
      chunks.push(length === chunkBytes ? chunk : Buffer.from(chunk.subarray(0, length)));
      size += length;
    }
    throw new RangeError(`it is over the limit of ${maxMib} MiB`);
  } finally {
    closeSync(descriptor);
  }
}

/** A settings file's text. One that is not there is empty. */
export function readSettingsText(file: string): string {
  try {
    return new TextDecoder().decode(readFileWithin(file, MAX_SETTINGS_MIB));
  } catch (cause) {
    if (errorCode(cause) === "ENOENT" || errorCode(cause) === "ENOTDIR") return "";
    throw new PalyraError("invalid", `Cannot read ${file}: ${toFailure(cause).message}`, { cause });
  }
}

/** On Windows a file cannot be replaced while a scanner or an editor has it open, which is seldom for long. */
export const BUSY_CODES = ["EPERM", "EBUSY", "EACCES"];
export const RETRY_AFTER_MS = [10, 20, 50, 100, 200, 400, 800];

/** Renames or removes a file for a caller that cannot await. Elsewhere than on Windows, those codes are final. */
export function retryIfBusy(work: () => void, platform = process.platform): void {
  for (const wait of platform === "win32" ? RETRY_AFTER_MS : []) {
    try {
      return work();
    } catch (error) {
      if (!BUSY_CODES.includes(errorCode(error) ?? "")) throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, wait);
    }
  }
  work();
}

/** Readers see the old text or the new, never part of it. A link, as into a dotfiles repository, stays a link. */
export function replaceFile(path: string, text: string, mode: number): void {
  const target = realLocation(path);
  const draft = `${target}.${process.pid}.tmp`;
  mkdirSync(dirname(target), { recursive: true });
  try {
    writeFileSync(draft, text, { mode, flush: true });
    retryIfBusy(() => renameSync(draft, target));
  } finally {
    rmSync(draft, { force: true });
  }
}
