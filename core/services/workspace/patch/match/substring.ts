import { type Bytes, MOST_LINES, overLimit, type Span } from "../lines.ts";
import { asRead, type MatchLevel, normalise, plainForm, WIDE_CHARACTER } from "./match-levels.ts";

/** Finds pieces of text in a file at any match level, and gives their places in the file's real bytes. */
export class SubstringSearch {
  readonly #real: Bytes;
  readonly #read: Bytes;
  readonly #normalised = new Map<MatchLevel, Bytes>();

  /** With `isLossy`, U+FFFD stands for bytes that are not UTF-8. */
  constructor(content: Bytes, isLossy: boolean) {
    this.#real = content;
    this.#read = isLossy ? asRead(content) : content;
  }

  /** Every place, those that overlap too. */
  find(text: Bytes, matchLevel: MatchLevel): Span[] {
    const needle = normalise(text, matchLevel);
    if (needle === "") return [];
    const haystack = this.#normalised.get(matchLevel) ?? normalise(this.#read, matchLevel);
    this.#normalised.set(matchLevel, haystack);

    const isIndented = matchLevel.ignoresIndentation && /^[ \t]+[^ \t\r\n]/.test(text);
    let places = occurrences(haystack, needle);
    if (isIndented) places = places.filter(({ start }) => start === 0 || haystack[start - 1] === "\n");
    if (matchLevel.pattern) mapBack(places, this.#read, matchLevel.pattern, plainForm);
    if (this.#read !== this.#real) mapBack(places, this.#real, new RegExp(WIDE_CHARACTER, "g"), asRead);

    const endsIndented = matchLevel.ignoresIndentation && needle.endsWith("\n") && !text.endsWith("\n");
    const isSpace = (offset: number): boolean => this.#real[offset] === " " || this.#real[offset] === "\t";
    for (const place of places) {
      if (this.#real[place.start] === "\n" && this.#real[place.start - 1] === "\r") place.start--;
      if (isIndented) while (isSpace(place.start - 1)) place.start--;
      if (endsIndented) while (isSpace(place.end)) place.end++;
    }
    return places;
  }
}

/** Knuth, Morris and Pratt's search. `indexOf` takes quadratic time on repetitive text. */
function occurrences(haystack: Bytes, needle: Bytes): Span[] {
  const fallback = new Int32Array(needle.length + 1);
  const extend = (length: number, code: number): number => {
    let matched = length;
    while (matched > 0 && needle.charCodeAt(matched) !== code) matched = fallback[matched] ?? 0;
    return needle.charCodeAt(matched) === code ? matched + 1 : 0;
  };
  for (let index = 1; index < needle.length; index++) {
    fallback[index + 1] = extend(fallback[index] ?? 0, needle.charCodeAt(index));
  }

  const places: Span[] = [];
  for (let index = 0, matched = 0; index < haystack.length; index++) {
    matched = extend(matched, haystack.charCodeAt(index));
    if (matched < needle.length) continue;
    if (places.length === MOST_LINES) throw overLimit("The text to find", "matches");
    places.push({ start: index + 1 - matched, end: index + 1 });
    matched = fallback[matched] ?? 0;
  }
  return places;
}

/** Moves places from `source.replace(pattern, replace)` to `source`, leaving out what was dropped at their edges. */
function mapBack(places: Span[], source: Bytes, pattern: RegExp, replace: (found: Bytes) => Bytes): void {
  for (const edge of ["start", "end"] as const) {
    const matches = source.matchAll(pattern);
    let match = places.length > 0 ? matches.next().value : undefined;
    let shift = 0;
    for (const place of places) {
      while (match) {
        const length = replace(match[0]).length;
        const isDroppedAtEnd = edge === "end" && length === 0;
        if (match.index - shift + length + Number(isDroppedAtEnd) > place[edge]) break;
        shift += match[0].length - length;
        match = matches.next().value;
      }
      place[edge] += shift;
    }
  }
}
