import { PalyraError } from "../../../base/errors.ts";
import type { PatchHunk } from "./edit.ts";
import { foundApplied } from "./errors.ts";
import { fitLines, meansItsEndings } from "./fit/fit.ts";
import { reindenter } from "./fit/indentation.ts";
import {
  BOM,
  type Bytes,
  endingOf,
  finalNewlineAfter,
  lastEnding,
  sideOf,
  type Span,
  splitLines,
  terminated,
  withoutBom,
  withoutEnding,
} from "./lines.ts";
import { Locator, type MatchPosition } from "./match/locate.ts";
import { applyVerbatim } from "./verbatim.ts";

interface PlacedHunk extends MatchPosition {
  number: number;
  hunk: PatchHunk;
}

/** The lines from a hunk's first change to its last, and what they become. */
interface Splice extends Span {
  source: PlacedHunk;
  lines: Bytes[];
}

const LINES_AROUND = 20;

/** Finds each hunk by its content, and fits its new lines to the file. */
export function applyHunks(content: Bytes, hunks: PatchHunk[], name: string, isUnpatched: boolean): Bytes {
  // The BOM and a missing final newline belong to the file, not to whichever line is first or last.
  const body = withoutBom(content);
  const lines = splitLines(body === "" ? body : terminated(body, lastEnding(body)));
  let hasBom = body !== content;
  let hasFinalNewline = body === "" || body.endsWith("\n");

  const locator = new Locator({ lines, hasBom, hasFinalNewline, isUnpatched }, hunks);
  const placed = hunks.map((hunk, index) => ({
    hunk,
    number: index + 1,
    ...locator.locate(hunk, `${name}: hunk ${index + 1}`),
  }));
  refuseApplied(placed, name);
  // Hunks that quote the file byte for byte, at the right lines, mean each byte that they add as well.
  const verbatim = placed.every(quotesStatedLines) ? applyVerbatim(content, hunks) : undefined;
  if (verbatim !== undefined) return verbatim;

  const splices = placed.map((one) => toSplice(one, lines)).sort((a, b) => a.start - b.start || a.end - b.end);
  refuseOverlaps(splices, name);

  let result = "";
  let next = 0;
  for (const { start, end, source, lines: added } of splices) {
    let text = added.join("");
    if (start === 0 && result === "") {
      hasBom = bomAfter(source.hunk) ?? hasBom;
      text = withoutBom(text);
    }
    hasFinalNewline = finalNewlineAfter(source.hunk.lines) ?? hasFinalNewline;
    result += lines.slice(next, start).join("") + text;
    next = end;
  }
  result += lines.slice(next).join("");
  return (hasBom && result !== "" ? BOM : "") + (hasFinalNewline ? result : withoutEnding(result));
}

function quotesStatedLines({ hunk, start }: PlacedHunk): boolean {
  return hunk.line === start + 1 && hunk.lines.some(({ role }) => role !== "added");
}

function refuseApplied(placed: PlacedHunk[], name: string): void {
  const applied = placed.find(({ isApplied }) => isApplied);
  if (!applied) return;
  const pending = placed.find(({ isApplied }) => !isApplied);
  if (!pending) throw foundApplied(name, applied.start + 1);
  throw new PalyraError(
    "precondition",
    `${name}: hunk ${applied.number} is already there, at line ${applied.start + 1}, but hunk ${pending.number} is not. ` +
      "Send only the hunks that are still needed.",
  );
}

function toSplice(source: PlacedHunk, lines: Bytes[]): Splice {
  const { hunk, start, isAtStatedLine } = source;
  const written = sideOf(hunk.lines, "old");
  const added = hunk.lines.filter(({ role }) => role === "added").map(({ bytes }) => bytes);
  const end = start + written.length;
  const real = lines.slice(start, end);

  const isLiteral = lines.length === 0 || (meansItsEndings(hunk.lines, real) && (real.length > 0 || isAtStatedLine));
  const ending = endingOf(lines[start - 1] ?? lines[start] ?? "\n");
  const around = lines.slice(Math.max(0, start - LINES_AROUND), start + LINES_AROUND);
  const fitted = fitLines(hunk.lines, real, {
    ending: isLiteral ? undefined : ending,
    reindent: isAtStatedLine ? undefined : reindenter(written, real, added, around),
  });

  // Without their outer context, hunks may share some.
  const leading = hunk.lines.findIndex(({ role }) => role !== "context");
  const trailing = hunk.lines.length - 1 - hunk.lines.findLastIndex(({ role }) => role !== "context");
  const changed = fitted.slice(leading, fitted.length - trailing).map((line) => terminated(line, ending));
  return { source, start: start + leading, end: end - trailing, lines: changed };
}

function refuseOverlaps(splices: Splice[], name: string): void {
  splices.forEach((splice, index) => {
    const previous = splices[index - 1];
    if (!previous) return;
    const isRepeat = splice.end === previous.start && splice.lines.join("") === previous.lines.join("");
    if (splice.start >= previous.end && !isRepeat) return;
    const numbers = [previous.source.number, splice.source.number].sort((a, b) => a - b).join(" and ");
    throw new PalyraError(
      "precondition",
      `${name}: hunks ${numbers} both change line ${splice.start + 1}. Make them one.`,
    );
  });
}

/** What a hunk at the top of a file says about its BOM, if anything. */
function bomAfter({ lines }: PatchHunk): boolean | undefined {
  const old = lines.find(({ role }) => role !== "added")?.bytes ?? "";
  const fresh = lines.find(({ role }) => role !== "removed")?.bytes ?? "";
  if (fresh.startsWith(BOM)) return old.startsWith(BOM) ? undefined : true;
  // An author who copied the BOM into the old line, and changed that line, just did not type it again.
  return old === BOM + fresh ? false : undefined;
}
