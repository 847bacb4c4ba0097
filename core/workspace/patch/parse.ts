import { PalyraError } from "../../errors.ts";
import type { FileEdit } from "./edit.ts";
import { readEnvelope } from "./formats/envelope.ts";
import { ENVELOPE_FILE } from "./formats/markers.ts";
import { PatchReader } from "./formats/reader.ts";
import { readUnified } from "./formats/unified.ts";
import { type Bytes, indentOf, isBlank, withoutBom } from "./lines.ts";

/** Reads a unified diff or an envelope. The edits are in the patch's order, and one file may have several. */
export function parsePatch(patch: Buffer): FileEdit[] {
  const bytes = withoutBom(patch.toString("latin1"));
  const lines = bytes.split("\n");
  const endsWithNewline = lines.at(-1) === "";
  if (endsWithNewline) lines.pop();
  if (!bytes.trimEnd().includes("\n") && /\r[^\r\n]/.test(bytes)) {
    throw new PalyraError("invalid", "The patch's lines end in CR alone. Save it with LF or CRLF.");
  }

  const header = firstFileHeader(lines) ?? "";
  const reader = new PatchReader(asWritten(lines, header), endsWithNewline);
  const edits = ENVELOPE_FILE.test(header.trimStart()) ? readEnvelope(reader) : readUnified(reader);
  if (edits.length === 0) throw new PalyraError("invalid", whyEmpty(bytes));
  return edits;
}

/** The least indented one, since a patch may quote another in its context lines or its commit message. */
function firstFileHeader(lines: Bytes[]): Bytes | undefined {
  let best: Bytes | undefined;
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
function asWritten(lines: Bytes[], header: Bytes): Bytes[] {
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
