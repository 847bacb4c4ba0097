import { dirname } from "node:path";
import { PalyraError } from "../../../base/errors.ts";
import type { Disk } from "../disk.ts";
import { type Change, kindOf, newFolder, sameState } from "../version.ts";

export interface Arrangement {
  /** Sorted, so that a folder comes before what is in it. */
  changes: Change[];
  /** Why a path cannot be written. While there are any, `changes` cannot be carried out. */
  obstacles: Map<string, string>;
}

/**
 * Adds the folders that `changes` need. A folder is removed only if it ends up empty; with `prune`, so is every folder
 * that the changes leave empty, as in git.
 */
export function arrange(disk: Disk, changes: Change[], prune: boolean): Arrangement {
  const all = new Map(changes.map((change) => [change.path, change]));
  const obstacles = new Map<string, string>();
  const needed = new Set<string>();
  const kindAfter = (path: string): string => kindOf(all.has(path) ? all.get(path)?.after : disk.stats(path));

  for (const { path } of changes.filter((change) => change.after)) {
    for (const folder of foldersAbove(disk.root, path)) {
      const kind = kindAfter(folder);
      if (kind === "none")
        all.set(folder, { path: folder, before: all.get(folder)?.before ?? null, after: newFolder() });
      else if (kind !== "folder") obstacles.set(path, `${disk.name(folder)} is not a folder`);
      needed.add(folder);
    }
  }
  for (const { path } of prune ? changes.filter((change) => !change.after) : []) {
    for (const folder of foldersAbove(disk.root, path)) {
      if (all.has(folder) || needed.has(folder)) continue;
      all.set(folder, { path: folder, before: disk.read(folder), after: null });
    }
  }

  const sorted = [...all.values()].sort((a, b) => (a.path < b.path ? -1 : 1));
  for (const { path, before, after } of sorted.toReversed()) {
    if (kindOf(before) !== "folder" || kindOf(after) === "folder") continue;
    if (disk.children(path).every((child) => kindAfter(child) === "none")) continue;
    if (after) obstacles.set(path, "it is a folder with files in it");
    else all.delete(path);
  }
  return { changes: sorted.filter(({ path, before, after }) => all.has(path) && !sameState(before, after)), obstacles };
}

export function arrangeOrRefuse(disk: Disk, changes: Change[], prune: boolean): Change[] {
  const arranged = arrange(disk, changes, prune);
  const [obstacle] = arranged.obstacles;
  if (obstacle) throw new PalyraError("precondition", `Cannot write ${disk.name(obstacle[0])}: ${obstacle[1]}.`);
  return arranged.changes;
}

/** The folders between `root` and `path`, the nearest first. */
export function foldersAbove(root: string, path: string): string[] {
  const folders: string[] = [];
  for (let folder = dirname(path); folder.length > root.length; folder = dirname(folder)) folders.push(folder);
  return folders;
}
