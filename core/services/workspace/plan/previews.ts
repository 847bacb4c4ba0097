import { sep } from "node:path";
import { displayPath, nameIn } from "../../../base/paths.ts";
import { isText } from "../../../base/text.ts";
import type { FilePreview } from "../../../schema/file-preview.ts";
import { MIB } from "../../../schema/settings/workspace.ts";
import type { TouchedFile } from "../../../schema/workspace/result.ts";
import { describeHunks } from "../../../schema/workspace/wording.ts";
import { asSpelled } from "../buffers/view.ts";
import { diffHunks, keepHunks } from "../patch/hunks.ts";
import { hasTooManyLines, MOST_LINES } from "../patch/lines.ts";
import {
  type Change,
  isReadOnly,
  kindOf,
  NO_CONTENT,
  permissions,
  type State,
  type Version,
  versionOf,
} from "../version.ts";
import type { Workspace } from "../workspace.ts";
import { foldersAbove } from "./folders.ts";
import type { Plan } from "./plan.ts";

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

/** Whole texts let an editor show a change in its place, but they are stored with every approval. */
const WHOLE_TEXTS_BYTES = 128 * 1024;
/** Undoing a command can touch far more than any patch does. */
const UNDO_DIFF_BYTES = 8 * MIB;

export function toPreviews(workspace: Workspace, { root, changes, kind }: Plan): FilePreview[] {
  let bytes = 0;
  let linesShown = 0;
  return toItems(root, changes).map((item, index) => {
    const id = String(index + 1);
    const [before, after] = contentsOf(item);
    const isBinary = !isText(before) || !isText(after);
    if (!isBinary) bytes += before.length + after.length;
    const isTooLong =
      (kind === "undo" && bytes > UNDO_DIFF_BYTES) || linesShown > MOST_LINES || [before, after].some(hasTooManyLines);
    const hunks = isBinary || isTooLong ? [] : diffHunks(before, after, id);
    for (const { lines } of hunks) linesShown += lines.length;
    const remarks = [...remarksOn(item), isBinary ? "binary" : isTooLong && "diff not shown"].filter(Boolean);
    const isWhole = !isBinary && bytes <= WHOLE_TEXTS_BYTES && !before.equals(after);
    return {
      id,
      path: asSpelled(workspace, root, item.path),
      operation: item.operation,
      moved_from: item.movedFrom ? asSpelled(workspace, root, item.movedFrom) : null,
      before_sha256: item.before?.sha256 || null,
      after_sha256: item.after?.sha256 || null,
      remark: remarks.join(", ") || undefined,
      hunks,
      texts: isWhole ? { before: item.before && before.toString(), after: after.toString() } : undefined,
    };
  });
}

/** The part of `plan` that a decision kept, with notes that say what it did not. A kept hunk brings its file's move. */
export function keepOnly(plan: Plan, previews: FilePreview[], keep: string[]): Plan {
  const kept = new Set(keep);
  const items = toItems(plan.root, plan.changes);
  const shown = new Set(items.flatMap((item) => item.parts));
  const changes: Change[] = plan.changes.filter((change) => !shown.has(change) && !change.after);
  const notes = [...plan.notes];

  for (const [index, item] of items.entries()) {
    const { id = "", hunks = [] } = previews[index] ?? {};
    const name = displayPath(plan.root, item.path);
    const rejected = kept.has(id) ? [] : hunks.filter((hunk) => !kept.has(hunk.id));
    if (!kept.has(id) && rejected.length === hunks.length) {
      notes.push(`The user rejected the change to ${name}, so it was not made.`);
    } else if (rejected.length === 0 || !item.after) {
      changes.push(...item.parts);
    } else {
      const after = versionOf(item.after.mode, keepHunks(...contentsOf(item), id, kept));
      changes.push(...item.parts.map((part) => (part.path === item.path ? { ...part, after } : part)));
      const share = `${hunks.length - rejected.length} of the ${hunks.length} hunks in ${name}`;
      notes.push(`The user kept ${share}. These were rejected, and not made:\n${describeHunks(rejected)}`);
    }
  }
  // Refs go back only together with all of their files.
  return { ...plan, changes, notes, git: notes.length > plan.notes.length ? [] : plan.git };
}

function contentsOf({ before, after }: Item<Version>): [Buffer, Buffer] {
  return [before?.content ?? NO_CONTENT, after?.content ?? NO_CONTENT];
}

function remarksOn({ before, after, operation }: Item<Version>): (string | false)[] {
  const [was, becomes] = [kindOf(before), kindOf(after)];
  const noun = (kind: string): string => (kind === "link" ? "symlink" : kind);
  const octal = (version: Version): string => permissions(version).toString(8);
  if (before && after && was !== becomes) return [`${noun(was)} to ${noun(becomes)}`];
  if (was !== "file" && becomes !== "file") return [noun(before ? was : becomes)];
  if (!before || !after) return [after !== null && (after.mode & 0o100) !== 0 && `mode ${octal(after)}`];
  return [
    before.mode !== after.mode && `mode ${octal(before)} to ${octal(after)}`,
    isReadOnly(after) && "read-only",
    operation === "update" && (before.stats?.nlink ?? 1) > 1 && "its other hard links keep the old content",
  ];
}
