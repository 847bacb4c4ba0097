import { UNIT_MS } from "../../../../base/clock.ts";
import { PalyraError } from "../../../../base/errors.ts";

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

export function readSpan(text: string): number {
  let ms = 0;
  for (const [, amount = "", unit = ""] of text.matchAll(new RegExp(TERM, "g"))) {
    const unitMs = Object.entries(UNIT_MS).find(([name]) => name[0] === unit[0])?.[1] ?? 0;
    ms += Math.round((AMOUNTS[amount.slice(0, -1)] ?? Number(amount)) * unitMs);
  }
  if (ms >= UNIT_MS.second && ms <= LONGEST_DAYS * UNIT_MS.day) return ms;
  throw new PalyraError("invalid", `"${text}" must be from 1 second to ${LONGEST_DAYS} days.`);
}
