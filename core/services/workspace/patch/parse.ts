import { PalyraError } from "../../../base/errors.ts";
import type { FileEdit } from "./edit.ts";
import { readEnvelope } from "./formats/envelope.ts";
import { decodeMail } from "./formats/mail.ts";
import { ENVELOPE_FILE, PatchReader } from "./formats/reader.ts";
import { readUnified } from "./formats/unified.ts";
import { assertFewEnoughLines, type Bytes, indentOf, isBlank, MOST_LINES, overLimit, withoutBom } from "./lines.ts";

/** Reads a unified diff or an envelope. The edits are in the patch's order, and one file may have several. */
export function parsePatch(patch: Buffer): FileEdit[] {
  const bytes = withoutBom(patch.toString("latin1"));
  assertFewEnoughLines(bytes, "The patch");
  const lines = bytes.split("\n");
  const endsWithNewline = lines.at(-1) === "";
  if (endsWithNewline) lines.pop();
  if (!bytes.trimEnd().includes("\n") && /\r[^\r\n]/.test(bytes)) {
    throw new PalyraError("invalid", "The patch's lines end in CR alone. Save it with LF or CRLF.");
  }

  // What was encoded may itself have been saved with CRLF.
  const written = decodeMail(asWritten(lines)).flatMap((part) =>
    part.wasEncoded ? asWritten(part.lines) : part.lines,
  );
  if (written.length > MOST_LINES) throw overLimit("The patch", "lines");
  const reader = new PatchReader(written, endsWithNewline);
  const edits = ENVELOPE_FILE.test(firstFileHeader(written).trimStart()) ? readEnvelope(reader) : readUnified(reader);
  if (edits.length === 0) throw new PalyraError("invalid", whyEmpty(bytes));
  return edits;
}

/** The least indented one, since a patch may quote another in its context lines or its commit message. */
function firstFileHeader(lines: Bytes[]): Bytes {
  let best = "";
  let bestDepth = Infinity;
  for (const [index, line] of lines.entries()) {
    const indent = indentOf(line);
    if (indent.length >= bestDepth) continue;
    const text = line.slice(indent.length);
    const opensPair = text.startsWith("--- ") && lines[index + 1]?.startsWith(`${indent}+++ `);
    if (!opensPair && !text.startsWith("diff --git ") && !ENVELOPE_FILE.test(text)) continue;
    [best, bestDepth] = [line, indent.length];
    if (bestDepth === 0) break;
  }
  return best;
}

/** Undoes what happened to the patch as a whole, which its header shows: indentation, and a save with CRLF. */
function asWritten(lines: Bytes[]): Bytes[] {
  const header = firstFileHeader(lines);
  const indent = indentOf(header);
  const savedWithCrlf = header.endsWith("\r");
  if (indent === "" && !savedWithCrlf) return lines;
  return lines.map((saved) => {
    const line = savedWithCrlf && saved.endsWith("\r") ? saved.slice(0, -1) : saved;
    if (line.startsWith(indent)) return line.slice(indent.length);
    return isBlank(line) ? "" : line;
  });
}

function whyEmpty(bytes: Bytes): string {
  if (isBlank(bytes)) return "The patch is empty.";
  if (/^(\xFF\xFE|\xFE\xFF)/.test(bytes)) {
    return "The patch is UTF-16, as Windows PowerShell's > writes it. Save it as UTF-8, or use git diff --output=FILE.";
  }
  if (bytes.includes("\x1B[")) return "The patch has terminal colours in it. Make it again with --no-color.";
  return (
    'The patch names no file. Send a unified diff ("--- a/path", "+++ b/path", "@@", lines) or an envelope ' +
    '("*** Begin Patch", "*** Update File: path", "@@", lines, "*** End Patch").'
  );
}
