import { PalyraError } from "../../../errors.ts";
import { firstWhere } from "../../../bisect.ts";
import type { Span } from "../lines.ts";
import { LADDER, type Rung } from "./ladder.ts";

/** How to look for one edit in one file. Places come in order. */
export interface Search {
  findOld(rung: Rung): Span[];
  findNew(rung: Rung): Span[];
  /** Whether the edit changes nothing but what this rung ignores. */
  isInvisibleAt(rung: Rung): boolean;
  /** Whether finding the new text in these places shows that the edit was made, and is not chance. */
  provesApplied(places: Span[]): boolean;
}

export type Verdict =
  | { type: "found"; rung: Rung; places: Span[] }
  | { type: "applied"; place: Span }
  /** The new text is there as written, and the old text resembles another place. */
  | { type: "doubtful"; oldPlace: Span; newPlace: Span }
  | { type: "missing" };

export const MOST_LISTED = 50;

/** Climbs the ladder to the first rung where the old text matches, and checks that the edit is still to be made. */
export function weigh(search: Search): Verdict {
  const old = climb(LADDER, (rung) => search.findOld(rung));
  if (!old) {
    const made = climb(LADDER, (rung) => search.findNew(rung));
    return made && search.provesApplied(made.places) ? { type: "applied", place: made.first } : { type: "missing" };
  }

  const found: Verdict = { type: "found", rung: old.rung, places: old.places };
  const grown = search.findNew(old.rung);
  if (old.places.every((place) => isInsideLonger(place, grown))) return { type: "applied", place: old.first };
  if (old.rung.isStrict) return found;

  const made = climb(LADDER.slice(0, LADDER.indexOf(old.rung)), (rung) => search.findNew(rung));
  if (!made || !search.provesApplied(made.places)) return found;
  const overlaps = made.places.some(({ start, end }) => start < old.first.end && old.first.start < end);
  if (overlaps) return search.isInvisibleAt(old.rung) ? { type: "applied", place: made.first } : found;
  return { type: "doubtful", oldPlace: old.first, newPlace: made.first };
}

function climb(
  rungs: readonly Rung[],
  find: (rung: Rung) => Span[],
): { rung: Rung; places: Span[]; first: Span } | undefined {
  for (const rung of rungs) {
    const places = find(rung);
    if (places[0]) return { rung, places, first: places[0] };
  }
  return undefined;
}

function isInsideLonger(inner: Span, places: Span[]): boolean {
  const outer = places[firstWhere(places, ({ end }) => end >= inner.end)];
  return outer !== undefined && outer.start <= inner.start && outer.end - outer.start > inner.end - inner.start;
}

/** `subject` is, for example, "src/a.ts: hunk 2". */
export function ambiguous(subject: string, lineNumbers: number[], advice: string): PalyraError {
  const listed = [...new Set(lineNumbers.slice(0, MOST_LISTED))].map(String);
  if (lineNumbers.length > MOST_LISTED && listed.length > 1) listed.push("more");
  const last = listed.pop();
  const where = listed.length > 0 ? `at lines ${listed.join(", ")} and ${last}` : `more than once in line ${last}`;
  return new PalyraError("precondition", `${subject} matches ${where}. ${advice}`);
}

export function doubtful(subject: string, oldLine: number, newLine: number): PalyraError {
  return new PalyraError(
    "precondition",
    `${subject} matches at line ${oldLine} only with other spacing or punctuation, and the new text is already there ` +
      `at line ${newLine}. If line ${oldLine} is to change as well, copy it exactly.`,
  );
}
