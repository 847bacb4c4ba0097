import { mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { retryIfBusy } from "./busy.ts";
import { realLocation } from "./paths.ts";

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
