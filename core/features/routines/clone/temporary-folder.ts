import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { toFailure } from "../../../base/errors.ts";
import { realLocation } from "../../../base/paths.ts";
import type { Services } from "../../../platform/services.ts";
import { removeFolder } from "../../../services/workspace/clones/folders.ts";
import { lookAt } from "../../../services/workspace/disk.ts";
import { addNote, getRow, updateRow } from "../executions/rows.ts";

// An execution's $TMPDIR lasts across its waits. It is not beside the clone, where a socket's path would be too long.

export function provideTemporaryFolder({ store }: Services, id: string): string {
  const kept = getRow(store, id).temporary_folder;
  const folder = reuseOrCreate(kept);
  if (folder !== kept) updateRow(store, id, { temporary_folder: folder });
  return join(folder, "tmp");
}

/** If the system has cleared the folder, it gets a new name, since other users have seen the old one. */
export function reuseOrCreate(kept: string | null): string {
  return kept !== null && isOwn(kept) ? kept : mkdtempSync(join(realLocation(tmpdir()), "palyra-"));
}

/** Those of the executions that have ended. */
export async function removeTemporaryFolders({ store }: Services): Promise<void> {
  const sql = `SELECT id, temporary_folder AS folder FROM executions INDEXED BY temporary_folders
    WHERE temporary_folder IS NOT NULL AND status IN ('completed', 'failed', 'blocked', 'interrupted', 'skipped')`;
  for (const { id, folder } of store.all<{ id: string; folder: string }>(sql)) {
    try {
      if (isOwn(folder)) await removeFolder(folder);
    } catch (error) {
      addNote(store, id, `Its temporary folder, ${folder}, could not be removed: ${toFailure(error).message}`);
    }
    store.run("UPDATE executions SET temporary_folder = NULL WHERE id = ? AND temporary_folder = ?", id, folder);
  }
}

export function isOwn(folder: string): boolean {
  const stats = lookAt(folder);
  return stats?.isDirectory() === true && stats.uid === (process.getuid?.() ?? stats.uid);
}
