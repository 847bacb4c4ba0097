import { nameIn } from "../../../base/paths.ts";
import type { Gap } from "../../../schema/workspace/result.ts";
import { isOlderThan, lookAt } from "../disk.ts";
import type { RecordedChange, Source } from "../history/records.ts";
import { EMPTY_SHA256, kindOf, type State } from "../version.ts";
import type { Kept } from "./snapshot.ts";

// A file that a command made may hold something that no snapshot does. An undo must not delete that.

const ONLY_COPY = "it may be the only copy of something that undo cannot put back";

export function stampSources(paths: string[]): Source[] {
  return paths.flatMap((path) => {
    const stats = lookAt(path);
    return stats?.isFile() || stats?.isDirectory() ? { path, stamp: `${stats.size}:${stats.mtimeMs}` } : [];
  });
}

export function isUnchanged({ path, stamp }: Source): boolean {
  return stampSources([path])[0]?.stamp === stamp;
}

/** Spares the files that are older than the command, and so were moved here from a place that no snapshot holds. */
export function spareMovedIn(root: string, changes: RecordedChange[], since: number): Spared {
  const inodes = new Set(changes.map(({ before }) => (before as (State & Pick<Kept, "stamp">) | null)?.stamp?.[3]));
  return spare(root, changes, ({ path }) => {
    const stats = lookAt(path);
    return Boolean(stats?.birthtimeMs && isOlderThan(stats.birthtimeMs, since) && !inodes.has(stats.ino));
  });
}

/** Spares all that a command wrote, if something that it read has since changed or gone, and the undo will not restore it. */
export function spareDerived(
  root: string,
  changes: RecordedChange[],
  sources: Source[],
  isRestored: (path: string) => boolean,
): Spared {
  const isLost = sources.some((source) => !isRestored(source.path) && !isUnchanged(source));
  return isLost ? spare(root, changes, () => true) : { changes, gaps: [] };
}

interface Spared {
  changes: RecordedChange[];
  gaps: Gap[];
}

/** The files whose content will be nowhere once all of `changes` are taken back. */
export function withNewContent(changes: RecordedChange[]): RecordedChange[] {
  const restored = new Set([EMPTY_SHA256, ...changes.map(({ before }) => before?.sha256)]);
  return changes.filter(({ after }) => kindOf(after) === "file" && !restored.has(after?.sha256));
}

/** A new file stays. Where one replaced another, only the user can choose between the two. */
function spare(root: string, changes: RecordedChange[], mayBeOnlyCopy: (change: RecordedChange) => boolean): Spared {
  const spared = new Set(withNewContent(changes).filter(mayBeOnlyCopy));
  const result: Spared = { changes: [], gaps: [] };
  for (const change of changes) {
    if (!spared.has(change)) result.changes.push(change);
    else if (change.before) result.changes.push({ ...change, attributed: false });
    else result.gaps.push({ what: nameIn(root, change.path), why: ONLY_COPY });
  }
  return result;
}
