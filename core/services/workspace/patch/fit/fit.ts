import { align } from "../align.ts";
import { type Bytes, endingOf, type PatchLine, withoutEnding } from "../lines.ts";
import { type Quotation, restoreSpelling } from "./spelling.ts";

/** What new lines are fitted to. */
export interface Style {
  /** For new lines that have no quoted line to take theirs from. Absent when the edit's own endings are meant. */
  ending: Bytes | undefined;
  reindent?: (line: Bytes) => Bytes;
}

/** The lines that take the place of `real`, which are the file's own bytes for each line that the edit quotes. */
export function fitLines(edit: PatchLine[], real: Bytes[], style: Style): Bytes[] {
  const quoted = edit.filter(({ role }) => role !== "added");
  const removed: Quotation[] = [];
  quoted.forEach(({ role, bytes }, index) => {
    if (role === "removed") removed.push({ written: bytes, real: real[index] ?? bytes });
  });
  const written = edit.filter(({ role }) => role === "added").map(({ bytes }) => bytes);
  const added = restoreSpelling(removed, written).values();

  const result: Bytes[] = [];
  let next = 0;
  // The real line that the next added one stands in for, or else follows.
  let model = 0;
  for (const { role } of edit) {
    if (role === "context") result.push(real[next] ?? "");
    if (role !== "added") next++;
    if (role === "context") model = next;
    if (role !== "added") continue;
    const bytes = added.next().value ?? "";
    const line = style.reindent?.(bytes) ?? bytes;
    const neighbour = real[Math.max(0, Math.min(model++, next - 1))] ?? "";
    const keepsEnding = style.ending === undefined || !line.endsWith("\n");
    result.push(keepsEnding ? line : withoutEnding(line) + (endingOf(neighbour) || style.ending));
  }
  return result;
}

/** Two versions of a text as a hunk, so that the lines they share count as untouched. */
export function asHunkLines(old: Bytes[], fresh: Bytes[]): PatchLine[] {
  const lines: PatchLine[] = [];
  const add = (role: PatchLine["role"], run: Bytes[]): void => run.forEach((bytes) => lines.push({ role, bytes }));
  let next = 0;
  for (const { before, after } of align(old, fresh)) {
    add("context", old.slice(next, before.start));
    add("removed", old.slice(before.start, before.end));
    add("added", fresh.slice(after.start, after.end));
    next = before.end;
  }
  add("context", old.slice(next));
  return lines;
}

/** Whether an edit has CRLF of its own and quotes the file's line endings rightly, so that it means those it adds. */
export function meansItsEndings(edit: PatchLine[], real: Bytes[]): boolean {
  if (!edit.some(({ bytes }) => bytes.endsWith("\r\n"))) return false;
  const quoted = edit.filter(({ role }) => role !== "added");
  return quoted.every(({ bytes }, index) => !bytes.endsWith("\n") || endingOf(bytes) === endingOf(real[index] ?? ""));
}
