import type { Store } from "../../../platform/store/store.ts";
import type { Disk } from "../disk.ts";
import { loadVersion } from "../history/contents.ts";
import { arrange } from "../plan/folders.ts";
import { type Change, kindOf, sameContent, sameState, type State, type Version } from "../version.ts";

/** What takes back a recorded change. A mode that the user has set since then stays. */
export function stateBefore({ before, after }: Change<State>, current: State | null): State | null {
  const keepsMode =
    before && current && current.mode !== after?.mode && kindOf(before) === "file" && kindOf(current) === "file";
  return keepsMode ? { ...before, mode: current.mode } : before;
}

export interface Reversal {
  path: string;
  current: Version | null;
  wanted: State | null;
  movedFrom?: string;
}

export interface Restoration {
  /** All that is being taken back. */
  recorded: Change<State>[];
  reversals: Reversal[];
  /** The paths that someone else has changed since. */
  changed: string[];
}

/** The changes that bring back earlier states, and the paths that must be left as they are. */
export function restore(
  store: Store,
  disk: Disk,
  { recorded, reversals, changed }: Restoration,
): { changes: Change[]; left: string[] } {
  let changes: Change[] = reversals
    .filter(({ current, wanted }) => !sameState(current, wanted))
    .map(({ path, current, wanted, movedFrom }) => ({
      path,
      before: current,
      after:
        wanted &&
        (wanted.sha256 === current?.sha256 ? { ...wanted, content: current.content } : loadVersion(store, wanted)),
      movedFrom,
    }));
  const left = new Set(changed);
  for (;;) {
    const stranded = movedOnFrom(left, recorded);
    for (const { path } of changes) if (stranded.has(path)) left.add(path);
    changes = changes.filter(({ path }) => !left.has(path));
    const arranged = arrange(disk, changes, false);
    if (arranged.obstacles.size === 0) return { changes: arranged.changes, left: [...left] };
    for (const path of arranged.obstacles.keys()) left.add(path);
  }
}

/** Where the files that were at `paths` have been moved to. As they cannot go back, those are their only copies. */
function movedOnFrom(paths: Set<string>, recorded: Change<State>[]): Set<string> {
  const found = new Set<string>();
  for (let sources = paths; sources.size > 0;) {
    // A command's move is recorded as content that leaves one path and arrives at another.
    const removed = new Set(
      recorded
        .filter(({ path, before, after }) => sources.has(path) && !sameContent(before, after))
        .map(({ before }) => before?.sha256),
    );
    const moves = recorded.filter(({ movedFrom, after }) =>
      movedFrom ? sources.has(movedFrom) : after?.sha256 && removed.has(after.sha256),
    );
    sources = new Set(moves.map(({ path }) => path).filter((path) => !found.has(path)));
    for (const path of sources) found.add(path);
  }
  return found;
}
