import { align } from "../align.ts";
import {
  type Bytes,
  endingOf,
  indentOf,
  type PatchLine,
  splitLines,
  trimmed,
  withoutBom,
  withoutEnding,
} from "../lines.ts";
import { WIDE_CHARACTER } from "../match/match-levels.ts";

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

const TOKEN = new RegExp(`\\w+|${WIDE_CHARACTER}|[^]`, "g");

/** A line that an edit removes, as its author quoted it and as the file has it. */
export interface Quotation {
  written: Bytes;
  real: Bytes;
}

/**
 * An author who types " for “, or U+FFFD for a byte that is not UTF-8, does so in the new lines too. This gives the
 * parts of `added` that were carried over from the removed lines their real bytes back.
 */
function restoreSpelling(removed: Quotation[], added: Bytes[]): Bytes[] {
  const texts = removed.map(({ written, real }) => ({ written: textOf(written), real: textOf(real) }));
  if (added.length === 0 || texts.every(({ written, real }) => written === real)) return added;

  const written = texts.flatMap((text) => tokensOf(`${text.written}\n`));
  const real = texts.flatMap((text) => tokensOf(`${text.real}\n`));
  const tokens = added.flatMap((line) => tokensOf(`${textOf(line)}\n`));
  if (written.length !== real.length) return added;
  let restored = "";
  let next = 0;
  for (const { before, after } of align(written, tokens)) {
    restored += real.slice(next, before.start).join("") + tokens.slice(after.start, after.end).join("");
    next = before.end;
  }
  const restoredTexts = splitLines(restored + real.slice(next).join(""));

  // A line that only moved may have been aligned with another.
  const moved = new Map<Bytes, Bytes | undefined>();
  for (const text of texts) {
    moved.set(text.written, moved.has(text.written) && moved.get(text.written) !== text.real ? undefined : text.real);
  }
  return added.map((line, index) => {
    const text = textOf(line);
    const start = line.length - withoutBom(line).length + indentOf(withoutBom(line)).length;
    const spelled = moved.get(text) ?? restoredTexts[index]?.slice(0, -1) ?? text;
    return line.slice(0, start) + spelled + line.slice(start + text.length);
  });
}

function textOf(line: Bytes): Bytes {
  return trimmed(withoutBom(line));
}

function tokensOf(text: Bytes): Bytes[] {
  return text.match(TOKEN) ?? [];
}
