import { PalyraError } from "../../../base/errors.ts";
import { foundApplied } from "./errors.ts";
import { asHunkLines, fitLines, meansItsEndings } from "./fit/fit.ts";
import { keepsStructure, reindenter } from "./fit/indentation.ts";
import {
  BOM,
  type Bytes,
  endingOf,
  indentOf,
  isBlank,
  lastEnding,
  type Span,
  splitLines,
  terminated,
  withoutBom,
  withoutEnding,
} from "./lines.ts";
import { type MatchLevel, normalise, REPLACEMENT_CHARACTER } from "./match/match-levels.ts";
import { mismatch, resembles } from "./match/nearest.ts";
import { splitsWord } from "./match/outline.ts";
import { SubstringSearch } from "./match/substring.ts";
import { ambiguous, doubtful, MOST_LISTED, type Search, weigh } from "./match/verdict.ts";

export interface Replacement {
  old: Bytes;
  fresh: Bytes;
  all: boolean;
}

const BYTES_AROUND = 800;

/** Replaces one piece of text, which may start and end in the middle of a line. */
export function replaceText(content: Bytes, edit: Replacement, name: string): Bytes {
  const body = withoutBom(content);
  const bom = content.slice(0, content.length - body.length);
  if (edit.old === "" && body === "") return bom === "" ? edit.fresh : bom + withoutBom(edit.fresh);
  if (edit.old === "") {
    throw new PalyraError(
      "invalid",
      `${name}: the old text is empty. Quote the text to replace, or a line to add next to.`,
    );
  }
  if (edit.old === edit.fresh) throw new PalyraError("invalid", `${name}: the old and the new text are the same.`);
  if (edit.old === BOM + edit.fresh && content.startsWith(edit.old)) return body;
  if (edit.fresh === BOM + edit.old && content.startsWith(edit.old)) return BOM + content;

  const quotesBom = edit.old.startsWith(BOM) && !body.includes(BOM);
  const replacement = quotesBom ? { ...edit, old: withoutBom(edit.old), fresh: withoutBom(edit.fresh) } : edit;
  // Quoted as a whole line, the last line matches even if it has no ending.
  const lendsEnding = body !== "" && !body.endsWith("\n") && edit.old.endsWith("\n") && !isBlank(edit.old);
  const result = replaceIn(lendsEnding ? terminated(body, lastEnding(body)) : body, replacement, name);
  return bom + withoutBom(lendsEnding ? withoutEnding(result) : result);
}

function replaceIn(text: Bytes, edit: Replacement, name: string): Bytes {
  const subject = `${name}: the old text`;
  const verdict = weigh(searchFor(text, edit));
  if (verdict.type === "missing") throw mismatch(subject, splitLines(text), splitLines(edit.old));
  if (verdict.type === "doubtful") {
    throw doubtful(subject, lineNumberAt(text, verdict.oldPlace), lineNumberAt(text, verdict.newPlace));
  }
  if (verdict.type === "applied") {
    throw foundApplied(name, lineNumberAt(text, verdict.place));
  }
  if (verdict.places.length > 1 && !edit.all) {
    const lineNumbers = verdict.places.slice(0, MOST_LISTED + 1).map((place) => lineNumberAt(text, place));
    throw ambiguous(subject, lineNumbers, "Add text that only one of them has, or ask to replace them all.");
  }

  const fit = fitter(text, edit, verdict.matchLevel);
  const parts: Bytes[] = [];
  let next = 0;
  // Too little indentation still matches exactly, which is harmless only if one line becomes one line.
  const needsWholeIndent = /^(\t|  )[ \t]*[^ \t\r\n][^\n]*\n?$/.test(edit.old) && splitLines(edit.fresh).length !== 1;
  for (const found of verdict.places) {
    const place = needsWholeIndent ? withWholeIndent(text, found) : found;
    if (place.start < next) continue;
    const fitted = fit(place);
    if (fitted === undefined) {
      throw mismatch(subject, splitLines(text), splitLines(edit.old), lineNumberAt(text, place) - 1);
    }
    parts.push(text.slice(next, place.start), fitted);
    next = place.end;
  }
  return parts.join("") + text.slice(next);
}

function withWholeIndent(text: Bytes, place: Span): Span {
  let { start } = place;
  while (text[start - 1] === " " || text[start - 1] === "\t") start--;
  return start === 0 || text[start - 1] === "\n" ? { start, end: place.end } : place;
}

function searchFor(text: Bytes, { old, fresh, all }: Replacement): Search {
  const search = new SubstringSearch(text, (old + fresh).includes(REPLACEMENT_CHARACTER));
  const cutsWord = ({ start, end }: Span): boolean => splitsWord(text, start) || splitsWord(text, end);
  const isWhole = ({ start, end }: Span): boolean => {
    const splitsIndent =
      /^[ \t]/.test(old) && /^[ \t]$/.test(text.charAt(start - 1)) && indentOf(old) !== indentOf(fresh);
    return !splitsIndent && !cutsWord({ start, end });
  };
  return {
    // Text that is not even quoted rightly is not taken for a part of a longer word.
    findOld: (matchLevel) => search.find(old, matchLevel).filter((place) => matchLevel.isStrict || !cutsWord(place)),
    findNew: (matchLevel) => search.find(fresh, matchLevel).filter(isWhole),
    isInvisibleAt: (matchLevel) => normalise(old, matchLevel) === normalise(fresh, matchLevel),
    provesApplied: ([first, second]) =>
      first !== undefined &&
      (!second || all || splitLines(fresh).length > 2) &&
      !isBlank(fresh) &&
      showsRemoval(text, first, old, fresh),
  };
}

/** Where an edit only takes text off its ends, the new text also matches a file that still has a misquoted end. */
function showsRemoval(text: Bytes, { start, end }: Span, old: Bytes, fresh: Bytes): boolean {
  const offset = old.indexOf(fresh);
  if (offset < 0) return true;
  const lastOf = (part: Bytes): Bytes => splitLines(part).findLast((line) => !isBlank(line)) ?? "";
  const firstOf = (part: Bytes): Bytes => splitLines(part).find((line) => !isBlank(line)) ?? "";
  return (
    !resembles(lastOf(old.slice(0, offset)), lastOf(text.slice(Math.max(0, start - BYTES_AROUND), start))) &&
    !resembles(firstOf(old.slice(offset + fresh.length)), firstOf(text.slice(end, end + BYTES_AROUND)))
  );
}

/** Gives the new text as it is to be written in a place, or nothing if the lines there nest differently. */
function fitter(text: Bytes, { old, fresh }: Replacement, matchLevel: MatchLevel): (place: Span) => Bytes | undefined {
  const [written, added] = [splitLines(old), splitLines(fresh)];
  const edit = asHunkLines(written, added);
  // The first line has indentation to speak of only if the quotation starts with it.
  const skipped = indentOf(old) === "" ? 1 : 0;
  const known = new Map<Bytes, Bytes>();
  let lineEnd = -1;

  return ({ start, end }) => {
    if (lineEnd <= start) lineEnd = text.indexOf("\n", start) + 1 || Infinity;
    const ending = lineEnd === Infinity ? undefined : endingOf(text.slice(Math.max(0, lineEnd - 2), lineEnd));
    const found = text.slice(start, end);
    const cached = known.get(`${ending}|${found}`);
    if (cached !== undefined) return cached;

    const real = splitLines(found);
    if (matchLevel.ignoresIndentation && !keepsStructure(written.slice(skipped), real.slice(skipped))) return undefined;
    const around = splitLines(text.slice(Math.max(0, start - BYTES_AROUND), start + BYTES_AROUND));
    const wholeLines = start > BYTES_AROUND ? around.slice(1) : around;
    const reindent = reindenter(written.slice(skipped), real.slice(skipped), added.slice(skipped), wholeLines);
    const isLiteral = !text.includes("\n") || (old.includes("\n") && meansItsEndings(edit, real));
    const lines = fitLines(edit, real, { ending: isLiteral ? undefined : (ending ?? lastEnding(text)), reindent });
    if (skipped && lines[0] !== undefined) lines[0] = indentOf(fresh) + lines[0].slice(indentOf(lines[0]).length);
    known.set(`${ending}|${found}`, lines.join(""));
    return lines.join("");
  };
}

function lineNumberAt(text: Bytes, { start }: Span): number {
  let number = 1;
  for (let end = text.indexOf("\n"); end >= 0 && end < start; end = text.indexOf("\n", end + 1)) number++;
  return number;
}
