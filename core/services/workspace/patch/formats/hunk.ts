import type { PatchHunk } from "../edit.ts";
import { type Bytes, isBlank, type PatchLine, sideOf, trimmed } from "../lines.ts";
import { END_OF_FILE, ENVELOPE_END, ENVELOPE_FILE, FENCE, MOVE_TO, type PatchReader } from "./reader.ts";

/** `git` also says that only a "diff" line starts the next file, and `envelope` that only a marker does. */
export type Dialect = "git" | "plain" | "envelope";

export interface Hunks {
  hunks: PatchHunk[];
  /** The last hunk had just the lines that its header counts, so what follows is no part of it. */
  complete: boolean;
}

interface Header {
  anchor: Bytes;
  range?: { start: number; oldCount: number; newCount: number };
}

const MOST_ANCHORS = 8;
const RANGES = /^@@ *-(\d+)(?:,(\d+))? +\+\d+(?:,(\d+))? *(?:@@|\r?$)/;
const ROLES: Record<string, PatchLine["role"]> = { " ": "context", "-": "removed", "+": "added" };
/** What may stand right under a hunk: a header, or the end of a fence, heredoc, tag or string around the patch. */
const BOUNDARY =
  /^(@@|diff |Index: |Only in |(Binary f|F)iles |From |commit |[0-9a-f]{7,64} |```|~~~|\*{3}|-{2}|(EO[A-Z]+|END|PATCH|DIFF|<\/(diff|patch|code|pre)>|["']{3})\r?$)/;

/** Reads one file's hunks. The first needs no "@@" line, unless the diff is git's. */
export function readHunks(reader: PatchReader, dialect: Dialect, isNewFile: boolean): Hunks {
  const hunks: PatchHunk[] = [];
  let complete = false;
  // A hunk that changes nothing only shows the way to the next one.
  let signpost: PatchHunk | undefined;
  for (let isFirst = true; reader.peek().startsWith("@@") || (isFirst && dialect !== "git"); isFirst = false) {
    const read = readHunk(reader, dialect, isNewFile);
    const hunk = signpost && read.hunk.line === undefined ? following(signpost, read.hunk) : read.hunk;
    const isChange = hunk.lines.some(({ role }) => role !== "context");
    if (isChange) hunks.push(hunk);
    signpost = isChange ? undefined : hunk;
    complete = read.complete;
  }
  if (!isNewFile || hunks.length === 0) return { hunks, complete };
  return { hunks: [{ ...hunks.at(-1), line: 1, anchors: [], lines: hunks.flatMap(({ lines }) => lines) }], complete };
}

function readHunk(reader: PatchReader, dialect: Dialect, isNewFile: boolean): { hunk: PatchHunk; complete: boolean } {
  const headerLine = reader.lineNumber;
  const hasHeader = reader.peek().startsWith("@@");
  const { anchor, range } = parseHeader(hasHeader ? reader.take() : "@@");
  const counted = range && countedLength(reader, range, dialect);
  const lines = readLines(reader, counted ?? apparentLength(reader, dialect), isNewFile);
  if (counted === undefined) refuseUnmarked(reader, lines, dialect);
  while (!reader.done && isEmpty(reader.peek())) reader.take();

  const isCutOff = hasHeader && reader.done && counted === undefined && lines.every(({ role }) => role === "context");
  const isHollow = lines.length === 0 && (anchor !== "" || range !== undefined) && !reader.peek().startsWith("@@");
  if (isCutOff || (isHollow && counted === undefined)) {
    throw reader.error('this hunk changes no lines. Start each line of a hunk with " ", "-" or "+".', headerLine);
  }

  const hunk: PatchHunk = { anchors: anchor === "" ? [] : [anchor], lines };
  if (range) hunk.line = range.oldCount === 0 ? range.start + 1 : Math.max(range.start, 1);
  if (range && reader.done && counted === undefined) {
    hunk.endsEarly = sideOf(lines, "old").length < range.oldCount || sideOf(lines, "new").length < range.newCount;
  }
  if (END_OF_FILE.test(reader.peek())) {
    hunk.endsFile = true;
    reader.take();
    reader.skipBlankLines();
  }
  return { hunk, complete: counted !== undefined };
}

/** With no counts to say where a hunk ends, text right under a change may be the rest of it, and cannot be dropped. */
function refuseUnmarked(reader: PatchReader, lines: PatchLine[], dialect: Dialect): void {
  const isOpen = lines.length === 0 || (dialect !== "envelope" && lines.at(-1)?.role !== "context");
  if (!isOpen || isBlank(reader.peek()) || BOUNDARY.test(reader.peek())) return;
  throw reader.unexpected(
    'has no mark. Start each line of a hunk with " ", "-" or "+", and put an empty line before any other text.',
  );
}

function following(signpost: PatchHunk, hunk: PatchHunk): PatchHunk {
  const isInsertion = hunk.anchors.length === 0 && hunk.lines.every(({ role }) => role === "added");
  if (isInsertion && hunk.lines.length > 0) {
    return { ...hunk, anchors: signpost.anchors, lines: [...signpost.lines, ...hunk.lines] };
  }
  const heading = signpost.lines.find(({ bytes }) => !isBlank(bytes));
  const anchors = [...signpost.anchors, ...(heading ? [trimmed(heading.bytes)] : []), ...hunk.anchors];
  return { ...hunk, anchors: anchors.slice(-MOST_ANCHORS) };
}

function parseHeader(line: Bytes): Header {
  const match = RANGES.exec(line);
  if (match) {
    const range = { start: Number(match[1]), oldCount: Number(match[2] ?? 1), newCount: Number(match[3] ?? 1) };
    return { range, anchor: trimmed(line.slice(match[0].length)) };
  }
  // Placeholders, as in "@@ ... @@" and "@@ -x,y +x,y @@", say nothing.
  const text = trimmed(line.slice(2).replace(/^ *(\.{3}|-\S+ \+\S+)? ?@@/, ""));
  return { anchor: text.endsWith("@@") ? trimmed(text.slice(0, -2)) : text };
}

/** The number of lines that the header's counts cover, if they are right. */
function countedLength(reader: PatchReader, range: NonNullable<Header["range"]>, dialect: Dialect): number | undefined {
  let { oldCount, newCount } = range;
  let length = 0;
  for (; oldCount > 0 || newCount > 0 || reader.peek(length).startsWith("\\ "); length++) {
    const line = reader.peek(length);
    if (!reader.has(length) || !isHunkLine(line)) return undefined;
    if (dialect === "plain" && reader.atNamePair(length)) return undefined;
    if (line.startsWith("\\")) continue;
    if (!line.startsWith("+")) oldCount--;
    if (!line.startsWith("-")) newCount--;
    if (oldCount < 0 || newCount < 0) return undefined;
  }
  let next = length;
  while (reader.has(next) && isEmpty(reader.peek(next))) next++;
  const isRule = next > length && /^-{3}(?! )/.test(reader.peek(next)) && dialect !== "envelope";
  return isRule || endsHunk(reader, next, dialect) ? length : undefined;
}

/** The number of lines that look like part of a hunk, less empty ones at the end. */
function apparentLength(reader: PatchReader, dialect: Dialect): number {
  let length = 0;
  while (!endsHunk(reader, length, dialect)) length++;
  while (length > 0 && isEmpty(reader.peek(length - 1))) length--;
  return length;
}

function endsHunk(reader: PatchReader, ahead: number, dialect: Dialect): boolean {
  if (!reader.has(ahead) || !isHunkLine(reader.peek(ahead))) return true;
  return dialect !== "envelope" && (reader.atNamePair(ahead) || atSignature(reader, ahead));
}

/** A mail's signature line reads like the removal of "- ", but has free text under it. */
function atSignature(reader: PatchReader, ahead = 0): boolean {
  const [line, below] = [reader.peek(ahead), reader.peek(ahead + 1)];
  // Without its space it is told by git's version under it.
  if (line === "--") return /^\d+\.\d+\.\d/.test(below);
  return line === "-- " && !isHunkLine(below) && !/^(@@|diff |```|~~~|\*{3})/.test(below);
}

function isHunkLine(line: Bytes): boolean {
  return line.charAt(0) in ROLES || line.startsWith("\\ ") || lostItsSpace(line);
}

/** A context line, as mail programs and models leave one that is empty or starts with a tab. */
function lostItsSpace(line: Bytes): boolean {
  return isEmpty(line) || line.startsWith("\t");
}

function isEmpty(line: Bytes): boolean {
  return line === "" || line === "\r";
}

function readLines(reader: PatchReader, length: number, isNewFile: boolean): PatchLine[] {
  const lines: PatchLine[] = [];
  const ended = { old: false, new: false };
  for (let count = 0; count < length; count++) {
    const line = reader.peek();
    if (line.startsWith("\\")) {
      const last = lines.at(-1);
      if (!last?.bytes.endsWith("\n")) throw reader.unexpected("must follow the last line of a file.");
      last.bytes = last.bytes.slice(0, -1);
      ended.old ||= last.role !== "added";
      ended.new ||= last.role !== "removed";
    } else {
      // A new file has nothing to keep, so a blank line in it is one that lost its "+".
      const role = isNewFile && isBlank(line) ? "added" : (ROLES[line.charAt(0)] ?? "context");
      if (isNewFile && role !== "added") throw reader.unexpected('is in a new file, so it must start with "+".');
      if ((ended.old && role !== "added") || (ended.new && role !== "removed")) {
        throw reader.unexpected('comes after "\\ No newline at end of file". Move that line to the end, or remove it.');
      }
      lines.push({ role, bytes: `${lostItsSpace(line) ? line : line.slice(1)}\n` });
    }
    reader.take();
  }
  return lines;
}

/**
 * Where text that is no part of a file's changes stands. Right after a hunk, a line that starts with "-" may be a
 * removal that got cut off from it. In prose it may be a list item. A commit message or signature may say anything.
 */
export type Surroundings = "hunk" | "prose" | "message";

const COMMIT = /^(From [0-9a-f]{40,64} |commit [0-9a-f]{7,64}\b)/;
const MAIL_HEADER = /^(From|Subject): /;
const HEADER =
  /^(@@|--- \S+(\t|$)|\+\+\+ |diff --git |(rename|copy) (from|to) \S+$|(old|new|new file|deleted file) mode \d)/;

/** What diff and git print in place of changes that they cannot show, each with the way out. */
const UNSHOWN: [RegExp, string][] = [
  [/^(diff --(cc|combined) |\* Unmerged path )/, "is part of a merge. Make the diff against one parent"],
  [/^Only in .*: /, "names a file without its content. Make the diff with -N"],
  [/^Submodule \S+ ([0-9a-f]+\.\.|contains )/, "is about a submodule, which a patch cannot change. Leave it out"],
  [/^(Binary files|Files|Symbolic links) .* differ\r?$/, "is about a file that is not text. Leave it out"],
  [/^File .* while file /, "is about a change of type that diff cannot show. Make the diff with git"],
];

export function startsCommit(line: Bytes): boolean {
  return COMMIT.test(line);
}

/** Passes over one line of text around a patch, unless that would drop a change. */
export function skipProse(reader: PatchReader, surroundings: Surroundings): Surroundings {
  const line = reader.peek();
  if (startsCommit(line) || (MAIL_HEADER.test(line) && surroundings !== "hunk") || atSignature(reader)) {
    reader.take();
    return "message";
  }
  refuseUnreadable(reader, surroundings);
  reader.take();
  return surroundings === "hunk" && (FENCE.test(line) || ENVELOPE_END.test(line)) ? "prose" : surroundings;
}

function refuseUnreadable(reader: PatchReader, surroundings: Surroundings): void {
  const line = reader.peek();
  for (const [pattern, problem] of UNSHOWN) {
    if (pattern.test(line)) throw reader.unexpected(`${problem}.`, "unsupported");
  }
  if (surroundings === "message" && !/^@@ -\d/.test(line)) return;
  const text = line.trimStart();
  const isListItem = surroundings === "prose" && /^[-+] [^ ]/.test(line);
  const isChange = /^[-+]/.test(line) && !/^-{3}/.test(line) && !isListItem;
  if (isChange && surroundings === "hunk") {
    throw reader.unexpected('is cut off from its hunk by a line above it. Start each line with " ", "-" or "+".');
  }
  if (isChange || HEADER.test(text) || ENVELOPE_FILE.test(text) || MOVE_TO.test(text)) {
    throw reader.unexpected(
      "looks like a change, but belongs to no file. Put it under a file's header, in the same format and " +
        "indentation as the rest of the patch, with no other text in between.",
    );
  }
}
