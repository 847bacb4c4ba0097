import { getHeapStatistics } from "node:v8";
import { PalyraError } from "../../../base/errors.ts";

/**
 * A string with one character for each byte, so that content in any encoding passes through unchanged.
 * `trim` and `\s` are unsafe on it: they take the byte A0, a part of many UTF-8 characters, for a space.
 */
export type Bytes = string;

export const BOM: Bytes = "\xEF\xBB\xBF";

export function fromText(text: string): Bytes {
  return Buffer.from(text).toString("latin1");
}

export function toText(bytes: Bytes): string {
  return /[\x80-\xFF]/.test(bytes) ? Buffer.from(bytes, "latin1").toString() : bytes;
}

export function withoutBom(bytes: Bytes): Bytes {
  return bytes.startsWith(BOM) ? bytes.slice(BOM.length) : bytes;
}

/** Each line keeps its ending, so joining them gives the same bytes. */
export function splitLines(bytes: Bytes): Bytes[] {
  const lines: Bytes[] = [];
  for (let start = 0; start < bytes.length;) {
    const end = bytes.indexOf("\n", start) + 1 || bytes.length;
    lines.push(bytes.slice(start, end));
    start = end;
  }
  return lines;
}

export function endingOf(line: Bytes): Bytes {
  if (!line.endsWith("\n")) return "";
  return line.endsWith("\r\n") ? "\r\n" : "\n";
}

export function withoutEnding(line: Bytes): Bytes {
  return line.slice(0, line.length - endingOf(line).length);
}

/** Gives a last line an ending that `withoutEnding` takes off again. */
export function terminated(line: Bytes, ending: Bytes): Bytes {
  if (line.endsWith("\n")) return line;
  return line + (line.endsWith("\r") ? "\r\n" : ending);
}

/** The ending of the last line that has one. */
export function lastEnding(bytes: Bytes): Bytes {
  return bytes[bytes.lastIndexOf("\n") - 1] === "\r" ? "\r\n" : "\n";
}

export function indentOf(line: Bytes): Bytes {
  return line.slice(0, line.search(/[^ \t]|$/));
}

export function trimmed(line: Bytes): Bytes {
  let end = line.length;
  while (end > 0 && " \t\r\n".includes(line.charAt(end - 1))) end--;
  return line.slice(indentOf(line).length, end);
}

export function isBlank(line: Bytes): boolean {
  return !/[^ \t\r\n]/.test(line);
}

/** Part of a file, in lines or in bytes. `end` is exclusive. */
export interface Span {
  start: number;
  end: number;
}

export interface PatchLine {
  role: "context" | "removed" | "added";
  /** With its line ending, unless the patch says that the file ends here without one. */
  bytes: Bytes;
}

/** The lines that a file has before, or after, a hunk. */
export function sideOf(lines: PatchLine[], side: "old" | "new"): Bytes[] {
  const absent = side === "old" ? "added" : "removed";
  return lines.filter(({ role }) => role !== absent).map(({ bytes }) => bytes);
}

/** Whether a file ends with a newline after a hunk, if the hunk changes that. */
export function finalNewlineAfter(lines: PatchLine[]): boolean | undefined {
  const lacksIt = (side: "old" | "new"): boolean => sideOf(lines, side).at(-1)?.endsWith("\n") === false;
  return lacksIt("old") === lacksIt("new") ? undefined : lacksIt("old");
}

/** Latin-1 carries any bytes through unchanged. */
export function linesOf(content: Buffer): Bytes[] {
  return splitLines(content.toString("latin1"));
}

const LONGEST = 240;

/** A line for a message, cut to a readable length. */
export function lineExcerpt(line: Bytes): string {
  const text = withoutEnding(line);
  if (text.length <= LONGEST) return toText(text);
  // The cut may fall among the bytes of one character.
  return `${toText(text.slice(0, LONGEST)).replace(/\ufffd$/, "")}…`;
}

/** With tabs and control characters made visible. */
export function quote(line: Bytes): string {
  return JSON.stringify(lineExcerpt(line));
}

/** However short a line is, matching and comparing it can take up to half of this. */
const HEAP_BYTES_PER_LINE = 1024;

/** The most lines of one patch or file that this process has the memory for. */
export const MOST_LINES = Math.floor(getHeapStatistics().heap_size_limit / HEAP_BYTES_PER_LINE);

export function hasTooManyLines(content: Bytes | Buffer): boolean {
  if (content.length <= MOST_LINES) return false;
  let lines = 0;
  for (let end = content.indexOf("\n"); end >= 0 && lines <= MOST_LINES; end = content.indexOf("\n", end + 1)) lines++;
  return lines > MOST_LINES;
}

export function assertFewEnoughLines(content: Bytes, subject: string): void {
  if (hasTooManyLines(content)) throw overLimit(subject, "lines");
}

export function overLimit(subject: string, unit: "lines" | "matches"): PalyraError {
  const limit = `the limit of ${MOST_LINES} ${unit}, which is one for each KiB of Node's heap`;
  return new PalyraError(
    "invalid",
    `${subject} is over ${limit}. To raise it, set NODE_OPTIONS=--max-old-space-size=MIB.`,
  );
}
