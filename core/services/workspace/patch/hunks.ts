import type { DiffHunk } from "../../../schema/file-preview.ts";
import { align, type Change } from "./align.ts";
import { type Bytes, linesOf, toText } from "./lines.ts";

const CONTEXT = 3;

/** Changes so close together that their context touches. `before` and `after` run from the first to the last. */
interface Group extends Change {
  id: string;
  changes: Change[];
}

/** What the user is shown. The same contents always give the same hunks, so a decision can name them by id. */
export function diffHunks(before: Buffer, after: Buffer, idPrefix: string): DiffHunk[] {
  const [oldLines, newLines] = [linesOf(before), linesOf(after)];
  return groupChanges(oldLines, newLines, idPrefix).map((group) => describe(group, oldLines, newLines));
}

/** The content with only some of `diffHunks`' hunks applied. */
export function keepHunks(before: Buffer, after: Buffer, idPrefix: string, kept: ReadonlySet<string>): Buffer {
  const [oldLines, newLines] = [linesOf(before), linesOf(after)];
  let result = "";
  let next = 0;
  for (const group of groupChanges(oldLines, newLines, idPrefix)) {
    if (!kept.has(group.id)) continue;
    result += oldLines.slice(next, group.before.start).join("");
    result += newLines.slice(group.after.start, group.after.end).join("");
    next = group.before.end;
  }
  return Buffer.from(result + oldLines.slice(next).join(""), "latin1");
}

function groupChanges(oldLines: Bytes[], newLines: Bytes[], idPrefix: string): Group[] {
  const groups: Group[] = [];
  for (const change of align(oldLines, newLines)) {
    const { before, after } = change;
    const last = groups.at(-1);
    if (last && before.start - last.before.end <= 2 * CONTEXT) {
      last.changes.push(change);
      last.before.end = before.end;
      last.after.end = after.end;
    } else {
      groups.push({
        id: `${idPrefix}.${groups.length + 1}`,
        changes: [change],
        before: { ...before },
        after: { ...after },
      });
    }
  }
  return groups;
}

function describe({ id, changes, before, after }: Group, oldLines: Bytes[], newLines: Bytes[]): DiffHunk {
  const lines: string[] = [];
  const show = (sign: string, shown: Bytes[]): void => {
    for (const line of shown) {
      if (line.endsWith("\n")) lines.push(sign + toText(line.slice(0, -1)));
      else lines.push(sign + toText(line), "\\ No newline at end of file");
    }
  };
  const leading = Math.min(CONTEXT, before.start);
  const trailing = Math.min(CONTEXT, oldLines.length - before.end);
  let next = before.start - leading;
  for (const change of changes) {
    show(" ", oldLines.slice(next, change.before.start));
    show("-", oldLines.slice(change.before.start, change.before.end));
    show("+", newLines.slice(change.after.start, change.after.end));
    next = change.before.end;
  }
  show(" ", oldLines.slice(next, next + trailing));

  const oldCount = leading + before.end - before.start + trailing;
  const newCount = leading + after.end - after.start + trailing;
  // As in a unified diff, an empty side is numbered by the line before it.
  return {
    id,
    old_start: before.start - leading + Math.sign(oldCount),
    old_lines: oldCount,
    new_start: after.start - leading + Math.sign(newCount),
    new_lines: newCount,
    lines,
  };
}
