import { mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { errorCode } from "./errors.ts";
import { realLocation } from "./paths.ts";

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
