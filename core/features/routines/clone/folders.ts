import { chmod, readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { DAY_MS } from "../../../base/clock.ts";
import { toFailure } from "../../../base/errors.ts";
import { resolvePath } from "../../../base/paths.ts";
import { cacheFolder } from "../../../base/state-paths.ts";
import type { Services } from "../../../platform/services.ts";
import { addNote, type ExecutionRow, updateRow } from "../executions/rows.ts";
import { forgetBaseline } from "../patch/capture.ts";

const KEPT_PER_ROUTINE = 3;

/** Not in the state root, which runs can neither read nor write. */
export function clonesFolder(services: Services): string {
  const chosen = services.settings().routines.clones_folder;
  return chosen ? resolvePath(cacheFolder(), chosen) : join(cacheFolder(), "clones");
}

/** A clone is kept only to be looked into: for a while, after a failure or a note, or until its patch is settled. */
export async function pruneClones(services: Services): Promise<void> {
  const { store, clock } = services;
  const cutoff = new Date(clock.now() - services.settings().routines.keep_clones_days * DAY_MS).toISOString();
  const sql = `SELECT id, clone, cwd FROM (
      SELECT id, clone, cwd, status, patch_status, finished_at, notes,
        row_number() OVER (PARTITION BY routine_id ORDER BY seq DESC) AS place
      FROM executions WHERE clone IS NOT NULL AND status <> 'running')
    WHERE place > ? OR finished_at <= ? OR coalesce(patch_status <> 'waiting', status = 'completed' AND notes = '[]')`;
  const rows = store.all<Pick<ExecutionRow, "id" | "cwd"> & { clone: string }>(sql, KEPT_PER_ROUTINE, cutoff);
  for (const { id, clone, cwd } of rows) {
    await removeFolder(clone).catch((error: unknown) => {
      addNote(store, id, `Its clone, ${clone}, could not be removed: ${toFailure(error).message}`);
    });
    store.transaction(() => {
      if (cwd) forgetBaseline(store, cwd);
      updateRow(store, id, { clone: null });
    });
  }
}

/** Go, for one, leaves folders that their owner cannot write to. */
export async function removeFolder(folder: string): Promise<void> {
  const remove = (): Promise<void> => rm(folder, { recursive: true, force: true, maxRetries: 3 });
  await remove().catch(() => unlock(folder).then(remove));
}

async function unlock(folder: string): Promise<void> {
  await chmod(folder, 0o700);
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    if (entry.isDirectory()) await unlock(join(folder, entry.name));
  }
}
