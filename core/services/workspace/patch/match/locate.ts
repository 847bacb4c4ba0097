import { firstWhere } from "../../../../base/bisect.ts";
import { PalyraError } from "../../../../base/errors.ts";
import type { PatchHunk } from "../edit.ts";
import { keepsStructure } from "../fit/indentation.ts";
import { BOM, type Bytes, endingOf, finalNewlineAfter, isBlank, sideOf, type Span, terminated } from "../lines.ts";
import { type Finder, LineIndex } from "./line-index.ts";
import { ANY_ENDING, asRead, EXACT, type MatchLevel, normalise, REPLACEMENT_CHARACTER } from "./match-levels.ts";
import { mismatch, resembles } from "./nearest.ts";
import { Outline } from "./outline.ts";
import { ambiguous, doubtful, MOST_LISTED, type Search, type Verdict, weigh } from "./verdict.ts";

/** Where a hunk's old lines are or, if it is already applied, its new ones. */
export interface MatchPosition {
  start: number;
  isApplied: boolean;
  isAtStatedLine: boolean;
}

export interface MatchTarget {
  /** Each with an ending, the last one too. */
  lines: Bytes[];
  hasBom: boolean;
  hasFinalNewline: boolean;
  /** Known to be in the state that the patch starts from, so lines that look like its result are chance. */
  isUnpatched: boolean;
}

/** A hunk with the lines that the file has before it and after it. */
interface Sides {
  hunk: PatchHunk;
  old: Bytes[];
  fresh: Bytes[];
  subject: string;
}

/** Places one file's hunks, in the patch's order. */
export class Locator {
  readonly #target: MatchTarget;
  readonly #lines: Bytes[];
  readonly #read: (line: Bytes) => Bytes;
  readonly #indexes = new Map<MatchLevel, LineIndex>();
  #outline: Outline | undefined;
  /** How far from its stated line the last hunk was. */
  #drift = 0;
  #hasPendingHunk = false;

  constructor(target: MatchTarget, hunks: PatchHunk[]) {
    const isLossy = hunks.some((hunk) => hunk.lines.some(({ bytes }) => bytes.includes(REPLACEMENT_CHARACTER)));
    this.#read = isLossy ? asRead : (line) => line;
    this.#lines = isLossy ? target.lines.map(asRead) : target.lines;
    this.#target = target;
  }

  locate(hunk: PatchHunk, subject: string): MatchPosition {
    const ending = endingOf(this.#lines.at(-1) ?? "\n");
    const read = (side: "old" | "new"): Bytes[] =>
      sideOf(hunk.lines, side).map((line) => this.#read(terminated(line, ending)));
    const sides = { hunk, subject, old: read("old"), fresh: read("new") };
    const place =
      sides.old.length === 0 ? this.#placeInsertion(sides) : (this.#atStatedLine(sides) ?? this.#search(sides));
    const growth = place.isApplied ? sides.fresh.length - sides.old.length : 0;
    if (hunk.line !== undefined) this.#drift = place.start - (hunk.line - 1) + growth;
    this.#hasPendingHunk ||= !place.isApplied;
    return place;
  }

  #atStatedLine(sides: Sides): MatchPosition | undefined {
    const { hunk, old, fresh } = sides;
    if (hunk.line === undefined) return undefined;
    const hasUnseen = hunk.lines.some(({ bytes }) => bytes.endsWith("\r\n") || bytes.startsWith(BOM));
    for (const start of new Set([hunk.line - 1 + this.#drift, hunk.line - 1])) {
      const quotesEndings = hasUnseen && (this.#fits(old, start, EXACT) || this.#fits(fresh, start, EXACT));
      const sits = (block: Bytes[]): boolean =>
        this.#fits(block, start, quotesEndings ? EXACT : ANY_ENDING) &&
        (!endsFile(hunk) || start + block.length === this.#lines.length);
      const isMade = this.#mayBeMade(hunk) && sits(fresh);
      if (sits(old)) {
        // Added lines may repeat those that follow. Context after them, in a diff that fits so far, shows it is meant.
        const isMeant = this.#hasPendingHunk && hunk.lines.at(-1)?.role === "context";
        const isVisible = fresh.length > old.length || finalNewlineAfter(hunk.lines) !== undefined;
        return { start, isApplied: isMade && isVisible && !isMeant, isAtStatedLine: true };
      }
      if (isMade && !fresh.every(isBlank) && this.#showsRemoval(sides, start)) {
        return { start, isApplied: true, isAtStatedLine: true };
      }
    }
    return undefined;
  }

  #mayBeMade(hunk: PatchHunk): boolean {
    const { isUnpatched, hasFinalNewline } = this.#target;
    return !isUnpatched && (finalNewlineAfter(hunk.lines) ?? hasFinalNewline) === hasFinalNewline;
  }

  #placeInsertion({ hunk, fresh, subject }: Sides): MatchPosition {
    const total = this.#lines.length;
    const isAppended = endsFile(hunk) || total === 0 || (hunk.line === undefined && hunk.anchors.length === 0);
    let start = total;
    if (!isAppended) start = hunk.line === undefined ? this.#underAnchor(hunk, subject) : hunk.line - 1 + this.#drift;
    if (start < 0 || start > total) {
      const problem = `${subject} adds lines at line ${start + 1}, but the file has ${total}. Add a line of context.`;
      throw new PalyraError("precondition", problem);
    }
    const madeAt = isAppended ? total - fresh.length : start;
    // A diff without context may well repeat the lines that follow, so it is believed once a hunk of it has fitted.
    const isBelieved = hunk.line !== undefined && this.#hasPendingHunk;
    const isApplied = !isBelieved && this.#mayBeMade(hunk) && this.#fits(fresh, madeAt, ANY_ENDING);
    return { start: isApplied ? madeAt : start, isApplied, isAtStatedLine: hunk.line !== undefined };
  }

  #underAnchor({ anchors }: PatchHunk, subject: string): number {
    this.#outline ??= new Outline(this.#lines);
    const anchor = this.#read(anchors.at(-1) ?? "");
    const blocks = this.#outline.headedBy(anchor).length > 0 ? this.#outline.blocks(anchors.map(this.#read)) : [];
    if (!blocks[0]) throw mismatch(`${subject}'s anchor`, this.#lines, [anchor]);
    if (blocks.length === 1) return blocks[0].start + 1;
    throw ambiguous(`${subject}'s anchor`, lineNumbers(blocks), "Add a line of context that only one of them has.");
  }

  #search(sides: Sides): MatchPosition {
    const { hunk, old, subject } = sides;
    const verdict = this.#weighInScope(sides);
    if (verdict.type === "applied") return { start: verdict.place.start, isApplied: true, isAtStatedLine: false };
    if (verdict.type === "doubtful") throw doubtful(subject, verdict.oldPlace.start + 1, verdict.newPlace.start + 1);
    if (verdict.type === "found" && verdict.places.length > 1) {
      throw ambiguous(subject, lineNumbers(verdict.places), "Add a line of context that only one of them has.");
    }
    const place = verdict.type === "found" ? verdict.places[0] : undefined;
    if (place && keepsStructure(old, this.#lines.slice(place.start, place.end))) {
      return { start: place.start, isApplied: false, isAtStatedLine: false };
    }
    if (verdict.type === "missing" && this.#overhangsEnd(sides)) {
      return { start: this.#lines.length + 1 - old.length, isApplied: false, isAtStatedLine: false };
    }
    throw mismatch(subject, this.#lines, old, endsFile(hunk) ? this.#lines.length : (hunk.line ?? 1) - 1);
  }

  /** Editors show an empty line after the final newline, and authors quote it as context. */
  #overhangsEnd({ hunk, old, fresh }: Sides): boolean {
    const last = hunk.lines.at(-1);
    if (last?.role !== "context" || !isBlank(last.bytes) || !hasContext(hunk)) return false;
    const endsWith = (block: Bytes[]): boolean =>
      this.#fits(block.slice(0, -1), this.#lines.length + 1 - block.length, ANY_ENDING);
    return endsWith(old) && !(fresh.length > old.length && endsWith(fresh));
  }

  #weighInScope(sides: Sides): Verdict {
    const { hunk } = sides;
    const total = this.#lines.length;
    const within = (scope: Span[]): Verdict => weigh(this.#searchIn(sides, scope));
    const everywhere = (): Verdict => within([{ start: 0, end: total }]);
    if (endsFile(hunk) || hunk.anchors.length === 0) return everywhere();
    // The heading that git puts after a hunk's numbers is only its guess, so it does no more than break a tie.
    const unanchored = hunk.line === undefined ? undefined : everywhere();
    if (unanchored && (unanchored.type !== "found" || unanchored.places.length === 1)) return unanchored;

    this.#outline ??= new Outline(this.#lines);
    const blocks = this.#outline.blocks(hunk.anchors.map(this.#read));
    if (!blocks[0]) return everywhere();
    const heading = blocks[0].start;
    const verdict = within(this.#outline.cover(blocks));
    if (verdict.type === "missing") {
      // With nothing but the anchor to tell it by, a match in a later block is a lookalike.
      const isBound = !hasContext(hunk) && this.#outline.hasBody(blocks[0]);
      return unanchored ?? (isBound ? verdict : within([{ start: heading, end: total }]));
    }
    if (verdict.type !== "found" || blocks.length > 1 || unanchored) return verdict;
    const adjoining = verdict.places.filter(({ start }) => start <= heading + 1);
    return adjoining.length === 1 ? { ...verdict, places: adjoining } : verdict;
  }

  #searchIn(sides: Sides, scope: Span[]): Search {
    const { hunk, old, fresh } = sides;
    const find = (block: Bytes[], matchLevel: MatchLevel): Span[] => {
      if (block.length === 0) return [];
      if (!endsFile(hunk)) return placesIn(scope, this.#finder(block, matchLevel), block.length);
      const start = this.#lines.length - block.length;
      return this.#fits(block, start, matchLevel) ? [{ start, end: this.#lines.length }] : [];
    };
    return {
      findOld: (matchLevel) => find(old, matchLevel),
      findNew: (matchLevel) => (this.#mayBeMade(hunk) ? find(fresh, matchLevel) : []),
      isInvisibleAt: (matchLevel) => normalise(old.join(""), matchLevel) === normalise(fresh.join(""), matchLevel),
      provesApplied: ([first, second]) =>
        first !== undefined &&
        (!second || fresh.length > 2) &&
        !fresh.every(isBlank) &&
        this.#showsRemoval(sides, first.start),
    };
  }

  /** Where a hunk starts or ends with a removal, its new side also matches a file that still has a misquoted line. */
  #showsRemoval({ hunk, fresh }: Sides, start: number): boolean {
    const edges = [
      { lines: hunk.lines, neighbour: this.#lines[start - 1] },
      { lines: hunk.lines.toReversed(), neighbour: this.#lines[start + fresh.length] },
    ];
    return edges.every(({ lines, neighbour }) => {
      const firstKept = lines.findIndex(({ role }) => role !== "removed");
      if (firstKept <= 0 || neighbour === undefined || lines[firstKept]?.role === "added") return true;
      const removed = lines.slice(0, firstKept);
      return !removed.some(({ bytes }) => (isBlank(bytes) ? isBlank(neighbour) : resembles(bytes, neighbour)));
    });
  }

  #finder(block: Bytes[], matchLevel: MatchLevel): Finder {
    const normalised = (lines: Bytes[]): Bytes[] =>
      matchLevel === EXACT ? lines : lines.map((line) => normalise(line, matchLevel));
    const index = this.#indexes.get(matchLevel) ?? new LineIndex(normalised(this.#lines));
    this.#indexes.set(matchLevel, index);
    return index.finder(normalised(block));
  }

  #fits(block: Bytes[], start: number, matchLevel: MatchLevel): boolean {
    return block.every((line, offset) => {
      const real = this.#lines[start + offset];
      // The file's first line comes without the BOM that a diff quotes.
      if (start + offset === 0 && this.#target.hasBom && line === `${BOM}${real}`) return true;
      return real === line || (real !== undefined && normalise(real, matchLevel) === normalise(line, matchLevel));
    });
  }
}

/** The first places where a block overlaps the scope. Each side skips ahead to the other, so neither is read whole. */
function placesIn(scope: Span[], find: Finder, length: number): Span[] {
  const places: Span[] = [];
  let from = 0;
  for (let index = 0; places.length <= MOST_LISTED;) {
    const part = scope[index];
    const start = part && find(Math.max(from, part.start - length + 1));
    if (!part || start === undefined) break;
    from = start;
    if (start < part.end) places.push({ start: from++, end: start + length });
    else index = firstWhere(scope, ({ end }) => end > start);
  }
  return places;
}

/** Blank lines and brackets are the same in every block, so they do not count. */
function hasContext({ lines }: PatchHunk): boolean {
  return lines.some(({ role, bytes }) => role === "context" && /[\w\x80-\xFF]/.test(bytes));
}

function endsFile(hunk: PatchHunk): boolean {
  return hunk.endsFile === true || hunk.lines.some(({ bytes }) => !bytes.endsWith("\n"));
}

function lineNumbers(places: Span[]): number[] {
  return places.map(({ start }) => start + 1);
}
