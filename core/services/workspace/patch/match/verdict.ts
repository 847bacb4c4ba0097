import { firstWhere } from "../../../../base/bisect.ts";
import { PalyraError } from "../../../../base/errors.ts";
import type { Span } from "../lines.ts";
import { MATCH_LEVELS, type MatchLevel } from "./match-levels.ts";

/** How to look for one edit in one file. Places come in order. */
export interface Search {
  findOld(matchLevel: MatchLevel): Span[];
  findNew(matchLevel: MatchLevel): Span[];
  /** Whether the edit changes nothing but what this level ignores. */
  isInvisibleAt(matchLevel: MatchLevel): boolean;
  /** Whether finding the new text in these places shows that the edit was made, and is not chance. */
  provesApplied(places: Span[]): boolean;
}

export type Verdict =
  | { type: "found"; matchLevel: MatchLevel; places: Span[] }
  | { type: "applied"; place: Span }
  /** The new text is there as written, and the old text resembles another place. */
  | { type: "doubtful"; oldPlace: Span; newPlace: Span }
  | { type: "missing" };

export const MOST_LISTED = 50;

/** Finds the strictest level at which the old text matches, and checks that the edit is still to be made. */
export function weigh(search: Search): Verdict {
  const old = firstMatch(MATCH_LEVELS, (matchLevel) => search.findOld(matchLevel));
  if (!old) {
    const made = firstMatch(MATCH_LEVELS, (matchLevel) => search.findNew(matchLevel));
    return made && search.provesApplied(made.places) ? { type: "applied", place: made.first } : { type: "missing" };
  }

  const found: Verdict = { type: "found", matchLevel: old.matchLevel, places: old.places };
  const grown = search.findNew(old.matchLevel);
  if (old.places.every((place) => isInsideLonger(place, grown))) return { type: "applied", place: old.first };
  if (old.matchLevel.isStrict) return found;

  const made = firstMatch(MATCH_LEVELS.slice(0, MATCH_LEVELS.indexOf(old.matchLevel)), (matchLevel) =>
    search.findNew(matchLevel),
  );
  if (!made || !search.provesApplied(made.places)) return found;
  const overlaps = made.places.some(({ start, end }) => start < old.first.end && old.first.start < end);
  if (overlaps) return search.isInvisibleAt(old.matchLevel) ? { type: "applied", place: made.first } : found;
  return { type: "doubtful", oldPlace: old.first, newPlace: made.first };
}

function firstMatch(
  matchLevels: readonly MatchLevel[],
  find: (matchLevel: MatchLevel) => Span[],
): { matchLevel: MatchLevel; places: Span[]; first: Span } | undefined {
  for (const matchLevel of matchLevels) {
    const places = find(matchLevel);
    if (places[0]) return { matchLevel, places, first: places[0] };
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
