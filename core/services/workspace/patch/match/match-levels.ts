import { BOM, type Bytes, fromText, toText } from "../lines.ts";

/** One step of leniency in matching. Each forgives all that those before it do. */
export interface MatchLevel {
  /** Finds what this level drops or replaces. */
  pattern: RegExp | undefined;
  /** Forgives only what the author of an edit cannot see, so a line number may still be trusted. */
  isStrict: boolean;
  ignoresIndentation: boolean;
}

export const REPLACEMENT_CHARACTER: Bytes = fromText("\uFFFD");

/** One UTF-8 character beyond ASCII, or the bytes that a decoder shows as one U+FFFD. */
export const WIDE_CHARACTER = [
  "[\xC2-\xDF][\x80-\xBF]?",
  "\xE0[\xA0-\xBF][\x80-\xBF]?",
  "\xED[\x80-\x9F][\x80-\xBF]?",
  "[\xE1-\xEC\xEE\xEF][\x80-\xBF]{0,2}",
  "\xF0[\x90-\xBF][\x80-\xBF]{0,2}",
  "\xF4[\x80-\x8F][\x80-\xBF]{0,2}",
  "[\xF1-\xF3][\x80-\xBF]{0,3}",
  "[\x80-\xFF]",
].join("|");

const LOOKALIKES = {
  "'": "\u2018\u2019\u201A\u201B",
  '"': "\u201C\u201D\u201E\u201F",
  "-": "\u2010\u2011\u2012\u2013\u2014\u2015\u2212",
  " ": "\u00A0\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200A\u202F\u205F\u3000",
};
const PLAIN_FORMS = new Map<Bytes, Bytes>(
  Object.entries(LOOKALIKES).flatMap(([plain, fancy]) => fancy.split("").map((one) => [fromText(one), plain] as const)),
);

const LINE_START = "(?<![^\\n])";
const ENDINGS = `\\r(?=\\n)|${LINE_START}${BOM}`;
// The lookbehind keeps a long run of spaces from being scanned once for each of them.
const TRAILING_SPACE = `${ENDINGS}|(?<![ \\t])[ \\t]+(?=\\r?\\n)`;
const INDENTATION = `${TRAILING_SPACE}|(?<=^|\\n|^${BOM})[ \\t]+`;
const TYPOGRAPHY = `${INDENTATION}|${[...PLAIN_FORMS.keys()].join("|")}`;

export const EXACT: MatchLevel = { pattern: undefined, isStrict: true, ignoresIndentation: false };
export const ANY_ENDING: MatchLevel = { pattern: new RegExp(ENDINGS, "g"), isStrict: true, ignoresIndentation: false };
export const LOOSEST: MatchLevel = { pattern: new RegExp(TYPOGRAPHY, "g"), isStrict: false, ignoresIndentation: true };
export const MATCH_LEVELS: readonly MatchLevel[] = [
  EXACT,
  ANY_ENDING,
  { pattern: new RegExp(TRAILING_SPACE, "g"), isStrict: false, ignoresIndentation: false },
  { pattern: new RegExp(INDENTATION, "g"), isStrict: false, ignoresIndentation: true },
  LOOSEST,
];

export function plainForm(found: Bytes): Bytes {
  return PLAIN_FORMS.get(found) ?? "";
}

export function normalise(bytes: Bytes, matchLevel: MatchLevel): Bytes {
  if (!matchLevel.pattern) return bytes;
  return matchLevel === LOOSEST ? bytes.replace(matchLevel.pattern, plainForm) : bytes.replace(matchLevel.pattern, "");
}

/** As a model reads it: with U+FFFD for whatever is not UTF-8. */
export function asRead(bytes: Bytes): Bytes {
  const text = toText(bytes);
  return text.includes("\uFFFD") ? fromText(text) : bytes;
}
