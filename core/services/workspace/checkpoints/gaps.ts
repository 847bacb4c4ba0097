import { tmpdir } from "node:os";
import { basename, dirname, join, sep } from "node:path";
import { setImmediate } from "node:timers/promises";
import { contains, nameIn, overlap, realLocation } from "../../../base/paths.ts";
import type { Gap } from "../../../schema/workspace/result.ts";
import { isOlderThan, lookAt, walk } from "../disk.ts";
import { type PatchRecord, settleUnchecked } from "../history/records.ts";
import type { Workspace } from "../workspace.ts";
import type { Effects, EffectTarget } from "./effects.ts";
import { entryAt, loadSnapshot, omissions, type Omitted, omittedChanges, type Snapshot } from "./snapshot.ts";

// What a command did, or may have done, that no snapshot holds. An undo names these rather than say "Undone".

const WHY_OMITTED: Record<Omitted["omitted"], string> = {
  ignored: "ignored, so no copy was kept",
  large: "too large to keep a copy of",
  unreadable: "not readable, so no copy was kept",
  git: "a repository's history, of which no copy is kept",
  installed: "installed packages, of which no copy is kept",
};
/** Past this many entries, an ignored folder is taken to have changed. */
const MOST_CHECKED = 500_000;
const CHECKED_PER_PAUSE = 2000;

export function omittedGaps(root: string, snapshots: [Snapshot, Snapshot], { targets, isOpaque }: Effects): Gap[] {
  return omittedChanges(...snapshots)
    .filter(({ path }) => isOpaque || targets.some((target) => overlap(target.path, join(root, path))))
    .map(({ path, omitted }) => ({ what: path, why: WHY_OMITTED[omitted] }));
}

/** The targets that have changed where no snapshot looks: outside the workspace, or deep in a folder that it omits. */
export function unseenGaps(root: string, snapshots: Snapshot[], targets: EffectTarget[], since: number): Gap[] {
  const scratchFolders = [tmpdir(), "/tmp"].map(realLocation);
  return targets.flatMap(({ path: named, how, existed }) => {
    const path = join(realLocation(dirname(named)), basename(named));
    const what = nameIn(root, path).replaceAll(sep, "/");
    if (path === root || snapshots.some((snapshot) => entryAt(snapshot, what))) return [];
    const stats = lookAt(path);
    if (stats ? isOlderThan(stats.ctimeMs, since) : !existed) return [];
    if (contains(root, path)) return { what, why: WHY_OMITTED[what.split("/").includes(".git") ? "git" : "ignored"] };
    const isScratch = how === "write" && scratchFolders.includes(dirname(path));
    return isScratch ? [] : { what, why: "outside the workspace" };
  });
}

/**
 * Finds out whether earlier commands changed anything deep in an ignored folder. Walking `node_modules` after every
 * command would be slow, so it waits until there is an undo.
 */
export async function checkIgnoredFolders({ root: spelled, services: { store } }: Workspace): Promise<void> {
  const root = realLocation(spelled);
  const sql = "SELECT * FROM patches WHERE root = ? AND unchecked_since IS NOT NULL";
  const patches = store.all<PatchRecord & { unchecked_since: number }>(sql, root);
  if (patches.length === 0) return;
  const latest = Math.max(...patches.map(({ unchecked_since }) => unchecked_since));
  const changedAt = new Map<string, number>();
  for (const { path } of ignoredFolders(loadSnapshot(store, root))) {
    changedAt.set(path, await lastChangeIn(join(root, path), latest));
  }
  for (const patch of patches) {
    const changed = [...changedAt].filter(([, time]) => !isOlderThan(time, patch.unchecked_since));
    const gaps = changed.map(([what]) => ({ what, why: WHY_OMITTED.ignored }));
    settleUnchecked(store, patch, gaps);
  }
}

export function ignoredFolders(snapshot: Snapshot): { path: string }[] {
  return omissions(snapshot).filter(({ omitted, isFolder }) => omitted === "ignored" && isFolder);
}

/** The latest change time of anything in `top`. It stops looking at the first that is not before `enough`. */
async function lastChangeIn(top: string, enough: number): Promise<number> {
  let latest = 0;
  let checked = 0;
  for (const { stats } of walk(top)) {
    latest = Math.max(latest, stats.ctimeMs);
    if (latest >= enough || ++checked > MOST_CHECKED) return enough;
    if (checked % CHECKED_PER_PAUSE === 0) await setImmediate();
  }
  return latest;
}
