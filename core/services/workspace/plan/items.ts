import { sep } from "node:path";
import { nameIn } from "../../../base/paths.ts";
import type { TouchedFile } from "../../../schema/workspace/result.ts";
import { type Change, kindOf, type State } from "../version.ts";
import { foldersAbove } from "./folders.ts";

/** One entry of a patch as a person sees it: a move is one, and folders that only hold its files are none. */
export interface Item<Side extends State> extends Change<Side> {
  operation: TouchedFile["operation"];
  /** The changes that it stands for. */
  parts: Change<Side>[];
}

export function toItems<Side extends State>(root: string, changes: Change<Side>[]): Item<Side>[] {
  const removed = new Map(changes.filter(({ after }) => !after).map((change) => [change.path, change]));
  const sources = new Map<Change<Side>, Change<Side>>();
  for (const change of changes) {
    const source = change.movedFrom && !change.before ? removed.get(change.movedFrom) : undefined;
    if (source && removed.delete(source.path)) sources.set(change, source);
  }
  const parents = new Set(changes.flatMap(({ path }) => foldersAbove(root, path)));

  return changes.flatMap((change): Item<Side>[] => {
    const { path } = change;
    const source = sources.get(change);
    if (source) return [{ ...change, before: source.before, operation: "move", parts: [source, change] }];
    if (!change.after && !removed.has(path)) return [];
    const shown = (side: Side | null): Side | null => (kindOf(side) === "folder" && parents.has(path) ? null : side);
    const [before, after] = [shown(change.before), shown(change.after)];
    if (!before && !after) return [];
    return [{ path, before, after, operation: !before ? "create" : after ? "update" : "delete", parts: [change] }];
  });
}

export function toTouchedFiles(root: string, changes: Change<State>[], namedFrom = root): TouchedFile[] {
  const name = (path: string): string => nameIn(namedFrom, path).replaceAll(sep, "/");
  return toItems(root, changes).map(({ path, operation, movedFrom, before, after }) => ({
    path: name(path),
    operation,
    moved_from: movedFrom ? name(movedFrom) : null,
    before_sha256: before?.sha256 || null,
    after_sha256: after?.sha256 || null,
  }));
}
