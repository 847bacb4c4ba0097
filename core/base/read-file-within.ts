import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import { errorCode, PalyraError, toFailure } from "./errors.ts";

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
