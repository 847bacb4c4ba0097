import { UNIT_MS } from "../../../../base/clock.ts";
import { PalyraError } from "../../../../base/errors.ts";
import * as days from "./days.ts";
import { PART_OF_DAY, type PartOfDay, TIMES } from "./times.ts";

const LONGEST_DAYS = 366;

const AMOUNTS: Record<string, number> = {
  "half an": 0.5,
  half: 0.5,
  quarter: 0.25,
  an: 1,
  a: 1,
  one: 1,
  two: 2,
  three: 3,
  four: 4,
  five: 5,
  six: 6,
  seven: 7,
  eight: 8,
  nine: 9,
  ten: 10,
  eleven: 11,
  twelve: 12,
  fifteen: 15,
  twenty: 20,
  thirty: 30,
};

const AMOUNT = `\\d+(?:\\.\\d+)? ?|(?:${Object.keys(AMOUNTS).join("|")})[ -]`;
const UNIT = "(?:weeks?|wks?|w|days?|d|hours?|hrs?|h|minutes?|mins?|m|seconds?|secs?|s)(?![a-z])";
const TERM = `(${AMOUNT})(${UNIT})`;

/** A length of time, as in "2 hours", "half an hour" or "1h30m". */
export const SPAN = `${TERM}(?:(?: and | )?${TERM})*`;

function readSpan(text: string): number {
  let ms = 0;
  for (const [, amount = "", unit = ""] of text.matchAll(new RegExp(TERM, "g"))) {
    const unitMs = Object.entries(UNIT_MS).find(([name]) => name[0] === unit[0])?.[1] ?? 0;
    ms += Math.round((AMOUNTS[amount.slice(0, -1)] ?? Number(amount)) * unitMs);
  }
  if (ms >= UNIT_MS.second && ms <= LONGEST_DAYS * UNIT_MS.day) return ms;
  throw new PalyraError("invalid", `"${text}" must be from 1 second to ${LONGEST_DAYS} days.`);
}

/** What a phrase may say, each thing once and in any order. */
interface Meaning {
  /** "every 2 hours" */
  interval_ms: number;
  /** "in 20 minutes" */
  delay_ms: number;
  /** "at :15" */
  minute: number;
  /** "every week" */
  period: days.Period;
  days: days.Days;
  times: string;
  part: PartOfDay;
}

/** Each with the words that said it, for an error to quote. */
export type Clauses = { [Kind in keyof Meaning]?: { text: string; value: Meaning[Kind] } };

type Groups = Partial<Record<string, string>> & { text: string };
type Rule = [pattern: string, read: (groups: Groups, today: Date) => Partial<Meaning>];

const HOUR_NAMES = "one two three four five six seven eight nine ten eleven twelve".split(" ");
const EVERY = "(?:every|each|once an?|once per)";
const ON = "(?:(?:on )?(?:every |each )|on )?(?:the )?";
const OF_MONTH = " of (?:the |every |each )?month";
/** "Every second day of the month" may as well mean every other day. */
const NOT_A_STEP = "(?!(?:on )?every (?:second|2nd|third|3rd) day)";
const PART = `(?<part>${PART_OF_DAY})s?`;
const DAY = "(?<day>\\d{1,2})(?:st|nd|rd|th)?";
const YEAR = "(?:,? (?<year>[1-9]\\d{3}))?";
const readDate: Rule[1] = (groups, today) => ({ days: days.dated(groups.text, groups, today) });
const readDelay: Rule[1] = ({ span = "" }) => ({ delay_ms: readSpan(span) });
const readMinute: Rule[1] = ({ minute }) => ({ minute: Number(minute) });

/** The first that matches wins, so a longer form stands before one that starts like it. */
const RULES: Rule[] = [
  ["(?:on |at )?(?<year>[1-9]\\d{3})-(?<month>\\d\\d)-(?<day>\\d\\d)", readDate],
  [`(?:on )?(?<month>${days.MONTH}) (?:the )?${DAY}${YEAR}`, readDate],
  [`(?:on )?(?:the )?${DAY} (?:of )?(?<month>${days.MONTH})${YEAR}`, readDate],
  ["today", (_, today) => ({ days: { date: today } })],
  [
    "tonight at midnight|(?:at )?midnight tonight",
    (_, today) => ({ days: { date: days.daysAfter(today, 1) }, times: "midnight" }),
  ],
  ["tonight", (_, today) => ({ days: { date: today }, part: "night" })],
  [`this ${PART}`, ({ part }, today) => ({ days: { date: today }, part: part as PartOfDay })],
  ["tomorrow", (_, today) => ({ days: { date: days.daysAfter(today, 1) } })],
  ["(?:the )?day after tomorrow", (_, today) => ({ days: { date: days.daysAfter(today, 2) } })],
  [`this (?<name>${days.WEEKDAY})`, ({ name = "" }, today) => ({ days: days.coming(name, today) })],
  [`next (?<name>${days.WEEKDAY})`, ({ name = "" }, today) => ({ days: days.coming(name, days.daysAfter(today, 1)) })],
  [
    `${ON}(?<nth>${days.ORDINAL}) (?<name>${days.WEEKDAY})${OF_MONTH}`,
    ({ nth = "", name = "" }) => ({ days: days.monthlyOnWeekday(nth, name) }),
  ],
  [
    `${ON}(?<end>first|1st|last) ${days.WORKING_DAYS}${OF_MONTH}`,
    ({ end }) => ({ days: { period: "month", fields: end === "last" ? "LW * *" : "1W * *" } }),
  ],
  [`(?:at |on )?(?:the )?end${OF_MONTH}`, () => ({ days: days.monthly("last") })],
  [
    `${NOT_A_STEP}${ON}(?<list>${days.ORDINALS})(?: days?)?${OF_MONTH}`,
    ({ list = "" }) => ({ days: days.monthly(list) }),
  ],
  [`(?:on )?the (?<list>${days.ORDINALS})(?: days?)?`, ({ list = "" }) => ({ days: days.monthly(list) })],
  [`${ON}(?<list>${days.WEEKDAYS})`, ({ list = "" }) => ({ days: days.weekly(list) })],
  [`${ON}weeknights?`, () => ({ days: days.weekly("weekdays"), part: "night" })],
  [`${EVERY} (?<span>${SPAN})`, ({ span = "" }) => ({ interval_ms: readSpan(span) })],
  [`${EVERY} (?<unit>hour|minute|second$)|hourly`, ({ unit = "hour" }) => ({ interval_ms: readSpan(`1 ${unit}`) })],
  [`(?:in )?(?<span>${SPAN}) from now`, readDelay],
  [`in (?<span>${SPAN})`, readDelay],
  ["on the hour", () => ({ minute: 0 })],
  ["at :(?<minute>[0-5]\\d)", readMinute],
  ["at (?<minute>[0-5]?\\d)(?: minutes)? past(?: the hour)?", readMinute],
  [`${EVERY} day|everyday|daily`, () => ({ period: "day" })],
  [`${EVERY} week|weekly`, () => ({ period: "week" })],
  [`${EVERY} month|monthly`, () => ({ period: "month" })],
  [`${EVERY} ${PART}|nightly`, ({ part = "night" }) => ({ period: "day", part: part as PartOfDay })],
  [`(?:in the |at )?${PART}`, ({ part }) => ({ part: part as PartOfDay })],
  [TIMES, ({ text }) => ({ times: text })],
];

/** Takes in every word, or refuses the phrase. */
export function readClauses(phrase: string, today: Date): Clauses {
  const clauses: Record<string, { text: string; value: unknown }> = {};
  for (let rest = asWritten(phrase); rest;) {
    const { text, meaning } = firstClause(rest, today);
    for (const [kind, value] of Object.entries(meaning)) {
      if (clauses[kind]) throw conflict(clauses[kind].text, text);
      clauses[kind] = { text, value };
    }
    rest = rest.slice(text.length).replace(/^,? ?/, "");
  }
  return clauses;
}

export function conflict(one: string, other: string): PalyraError {
  return new PalyraError("invalid", `"${one}" does not go with "${other}" in one schedule.`);
}

/** One spelling for what people type in several. */
function asWritten(phrase: string): string {
  return phrase
    .toLowerCase()
    .replace(/([ap])\.m\b\.?/g, "$1m")
    .replace(/(?<=\d)t(?=\d)/, " ")
    .replace(/[–—]/g, "-")
    .replace(/ ?& ?/g, " and ")
    .replace(/ ?@ ?/g, " at ")
    .replace(/^ +|(?<= ) +/g, "")
    .replace(new RegExp(`(?<=\\bat )(?:${HOUR_NAMES.join("|")})\\b`, "g"), (name) =>
      String(HOUR_NAMES.indexOf(name) + 1),
    )
    .replace(/ and (?:every|on) /g, " and ")
    .replace(/\b12 (?=noon|midnight)/g, "")
    .replace(/ ?, ?/g, ", ")
    .replace(/(?<=[a-z])\.(?=[ ,])|[. ]+$/g, "");
}

function firstClause(rest: string, today: Date): { text: string; meaning: Partial<Meaning> } {
  for (const [pattern, read] of RULES) {
    const match = new RegExp(`^(?:${pattern})(?=[ ,]|$)`).exec(rest);
    if (match) return { text: match[0], meaning: read({ ...match.groups, text: match[0] }, today) };
  }
  // A clause's opening words, and a count, are not what is wrong with it.
  const [, word] = /^(?:(?:every|each|on|at|in|the|and|next|this|of|\d+) )*(\S+)/.exec(rest) ?? [];
  throw new PalyraError(
    "invalid",
    `Cannot read "${word}" in this schedule. Write it like "every weekday at 9", "every 2 hours" or "tomorrow at 8", ` +
      "or as a cron expression.",
  );
}
