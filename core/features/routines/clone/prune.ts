import { DAY_MS } from "../../../base/clock.ts";
import { toFailure } from "../../../base/errors.ts";
import type { Services } from "../../../platform/services.ts";
import { removeAbandonedScratch } from "../../../services/verify/scratch.ts";
import { removeFolder } from "../../../services/workspace/clones/folders.ts";
import { addNote, type ExecutionRow, updateRow } from "../executions/rows.ts";
import { forgetBaseline } from "../patch/capture.ts";
import { removeTemporaryFolders } from "./temporary-folder.ts";
import { removeEndedClones } from "../workers/worker/held-clones.ts";

const KEPT_PER_ROUTINE = 3;

/**
 * A routine's clone is kept only to be looked into: for a while, after a failure or a note, or until its patch is settled.
 * A task can be continued in its clone, so that is kept even if the task has changed nothing yet.
 * A worktree is the user's own work, so it stays for as long as its patch waits, and for a while if it has a note.
 */
export async function pruneClones(services: Services): Promise<void> {
  const { store, clock } = services;
  await removeAbandonedScratch(services);
  await removeTemporaryFolders(services);
  await removeEndedClones(services);
  const cutoff = new Date(clock.now() - services.settings().routines.keep_clones_days * DAY_MS).toISOString();
  const sql = `SELECT id, clone, cwd FROM (
      SELECT id, clone, cwd, status, patch_status, finished_at, notes, task_id,
        task_id NOT NULL AND event ->> 'name' IS 'worktree' AS is_worktree,
        row_number() OVER (PARTITION BY routine_id ORDER BY seq DESC) AS place
      FROM executions WHERE clone IS NOT NULL AND status NOT IN ('pending', 'running', 'waiting'))
    WHERE iif(is_worktree, patch_status IS NOT 'waiting' AND (notes = '[]' OR finished_at <= ?2),
      place > ?1 OR finished_at <= ?2
        OR coalesce(patch_status <> 'waiting', task_id IS NULL AND status = 'completed' AND notes = '[]'))`;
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
