import { stemmer } from "stemmer";
import { startOf } from "../../base/text.ts";

/** Scripts that put no space between words or, in Korean, between a word and its particle. */
const UNSPACED =
  /([\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{sc=Hangul}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]+)/u;
const WORD = /[\p{L}\p{N}][\p{L}\p{N}\p{M}_]*(?:\+\+|#)?|\p{Extended_Pictographic}/gu;
/** Parts `parseHTTPHeader`, `MAX_SIZE`, `utf8` and `c++`, but not `APIs`. */
const JOINT = /_+|\+\+|#|(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})|(?<=\p{L}{3})(?=\d+$)/u;
const LATIN_ACCENTS = /[\u0300-\u036f]/g;
/** Letters that Unicode does not take apart, as they are typed on a keyboard without them. */
const PLAIN_LETTERS: Record<string, string> = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ı: "i", ς: "σ" };
const MAX_TERM_LENGTH = 64;

const FUNCTION_WORDS = new Set(
  `about all also am an and any are as at be been but by can could did do does don for from had has have he her here his
  how if in into is it its just let me my no not now of on or our please she should so some than that the their them
  then there these they this those to too up us was we were what when where which who why will with would you your`
    .split(/\s+/)
    .map(stemmer),
);

/** What a text is indexed and searched by. A term holds no ASCII but letters, digits, `+` and `#`. */
export function termsOf(text: string): string[] {
  const words = text.normalize("NFKD").replace(LATIN_ACCENTS, "").normalize().match(WORD) ?? [];
  return words.flatMap((word) =>
    word.split(UNSPACED).flatMap((run, index) => (index % 2 === 0 ? wordTerms(run) : unspacedTerms(run))),
  );
}

/** Whether a term says little, even where few notes have it. */
export function isSlight(term: string): boolean {
  return term.length === 1 || FUNCTION_WORDS.has(term);
}

/** An identifier is found by each of its parts, and whole in any casing. */
function wordTerms(word: string): string[] {
  const parts = word.split(JOINT).filter((part) => part !== "");
  const whole = word.replaceAll("_", "");
  if (parts.length === 0) return [];
  return (parts[0] === whole ? parts : [whole, ...parts]).map(fold);
}

function fold(word: string): string {
  const lower = startOf(word, MAX_TERM_LENGTH).toLowerCase();
  return stemmer(lower.replace(/[ßæœøłđıς]/g, (letter) => PLAIN_LETTERS[letter] ?? letter));
}

/** Each character and each pair of neighbours, which finds a word of any length without a dictionary. */
function unspacedTerms(run: string): string[] {
  const characters = Array.from(run);
  return [...characters, ...characters.slice(1).map((second, index) => characters[index] + second)];
}
