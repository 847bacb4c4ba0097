import { contains, realLocation } from "../../../base/paths.ts";
import type { Store } from "../../../platform/store/store.ts";
import { Disk, lookAt } from "../disk.ts";
import type { EffectTarget } from "./effects.ts";

// Signs that somebody else wrote a file while a command ran. They last as long as the command's checkpoint.

export interface ConcurrentWrite {
  /** The hash of what the user saved, "" for a deletion, or null where only the write itself is known. */
  saved: string | null;
  /** The hash of what their first save replaced, if the editor said. */
  replaced: string | null;
}

const POLL_MS = 20;
/** With more files the polls are further apart, so that they cost the same. */
const FILES_PER_POLL = 100;
/** Changes that are closer together are one long write. */
const PAUSE_MS = 2 * POLL_MS;

/** Notes that the user has just saved, created or deleted `file`, for each command that is running around it. */
export function recordSave(store: Store, file: string, replaced: string | null): void {
  const path = realLocation(file);
  for (const { id, root } of store.all<{ id: string; root: string }>("SELECT id, root FROM open_checkpoints")) {
    if (!contains(root, path)) continue;
    const version = new Disk(root).read(path);
    // A new folder says nothing of what will be written in it.
    if (version?.sha256 === "") continue;
    const earlier = concurrentWrites(store, id).get(path);
    const isInterrupted = earlier !== undefined && replaced !== null && replaced !== earlier.saved;
    const saved = isInterrupted || earlier?.saved === null ? null : (version?.sha256 ?? "");
    recordWrite(store, id, path, { saved, replaced: earlier ? earlier.replaced : replaced });
  }
}

export function recordWrite(store: Store, checkpointId: string, path: string, write: ConcurrentWrite): void {
  const sql = `INSERT OR REPLACE INTO concurrent_writes (checkpoint_id, path, saved, replaced)
    SELECT id, ?, ?, ? FROM open_checkpoints WHERE id = ?`;
  store.run(sql, path, write.saved, write.replaced, checkpointId);
}

export function concurrentWrites(store: Store, checkpointId: string): Map<string, ConcurrentWrite> {
  const sql = "SELECT path, saved, replaced FROM concurrent_writes WHERE checkpoint_id = ?";
  return new Map(store.all<ConcurrentWrite & { path: string }>(sql, checkpointId).map((row) => [row.path, row]));
}

/**
 * Most editors report no saves, and in `sed -i … a.ts && npm test` the user has time to save a.ts too. So this watches
 * the files that the command names, and reports those that are written more often than it explains.
 * Returns a function that stops it.
 */
export function watchTargets(targets: EffectTarget[], report: (path: string) => void): () => void {
  const steps = new Map<string, Set<number>>();
  for (const { path, how, step } of targets) {
    if (how === "write" || how === "copy") steps.set(path, (steps.get(path) ?? new Set<number>()).add(step));
  }
  if (steps.size === 0) return () => {};
  const files = [...steps].map(([path, { size }]) => ({
    path,
    stamp: look(path)?.stamp,
    writtenAt: 0,
    writesLeft: size,
  }));
  const poll = (): void => {
    for (const file of files) {
      const now = look(file.path);
      if (now && now.stamp !== file.stamp) {
        if (now.changedAt - file.writtenAt > PAUSE_MS && file.writesLeft-- === 0) report(file.path);
        file.writtenAt = now.changedAt;
      }
      file.stamp = now?.stamp;
    }
  };
  const timer = setInterval(poll, POLL_MS * Math.ceil(files.length / FILES_PER_POLL));
  return () => {
    clearInterval(timer);
    poll();
  };
}

/** Undefined for an empty file too, since a redirection empties its file long before the program writes to it. */
function look(path: string): { stamp: string; changedAt: number } | undefined {
  const stats = lookAt(path);
  if (!stats?.isFile() || stats.size === 0) return undefined;
  return { stamp: `${stats.size}:${stats.mtimeMs}`, changedAt: stats.ctimeMs };
}
