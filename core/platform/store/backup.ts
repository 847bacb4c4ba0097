import { closeSync, existsSync, fsyncSync, mkdirSync, openSync, renameSync, rmSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { PalyraError, toFailure } from "../../base/errors.ts";
import { isFolder } from "../../base/project.ts";
import { retryIfBusy } from "../../base/replace-file.ts";
import type { Store } from "./store.ts";

/** Copies the store as of one moment, while others write. The file appears only once it is whole. */
export function backUp(store: Store, destination: string): { id: string; bytes: number } {
  const file = isFolder(destination) ? join(destination, "palyra.db") : destination;
  if (existsSync(file)) throw new PalyraError("precondition", `${file} exists. Choose another name.`);
  const draft = `${file}.${process.pid}.tmp`;
  try {
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    // SQLite takes an empty file, and keeps its mode.
    const handle = openSync(draft, "wx", 0o600);
    try {
      store.run("VACUUM INTO ?", draft);
      fsyncSync(handle);
    } finally {
      closeSync(handle);
    }
    retryIfBusy(() => renameSync(draft, file));
  } catch (cause) {
    if (existsSync(draft)) rmSync(draft);
    throw new PalyraError("precondition", `Cannot write the backup ${file}: ${toFailure(cause).message}`, { cause });
  }
  return { id: file, bytes: statSync(file).size };
}
