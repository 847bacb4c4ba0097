import { UNIT_MS } from "../../../../base/clock.ts";
import { PalyraError } from "../../../../base/errors.ts";
import { itemsOf, listOf, sortedOnce } from "./list.ts";

export type Period = "day" | "week" | "month";

/** Days that recur, as cron's last three fields, or one date, as its midnight in UTC. */
export type Days = { period: Period; fields: string } | { date: Date };

const WEEKDAY_NAMES = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
export const WEEKDAY = "(?:(?:sun|mon|tues|wednes|thurs|fri|satur)days?|sun|mon|tues?|weds?|thu(?:rs?)?|fri|sat)";
const TO = "(?: ?- ?| to | through | thru )";
export const WORKING_DAYS = "(?:week ?|work ?|working |business )days?";
const WEEK_ITEM = `(?:from )?${WEEKDAY}${TO}${WEEKDAY}|${WEEKDAY}|${WORKING_DAYS}|weekends?`;
export const WEEKDAYS = `${listOf(WEEK_ITEM)}(?:[ /]${listOf(WEEK_ITEM)})*`;

const ORDINAL_NAMES = ["first", "second", "third", "fourth", "fifth"];
export const ORDINAL = `(?:${ORDINAL_NAMES.join("|")}|last|\\d{1,2}(?:st|nd|rd|th))`;
export const ORDINALS = listOf(`(?:the )?${ORDINAL}`);

const MONTH_NAMES = "january february march april may june july august september october november december".split(" ");
export const MONTH = `(?:${MONTH_NAMES.flatMap((name) => [name, name.slice(0, 3)]).join("|")}|sept)`;

export const EVERY_DAY = { period: "day", fields: "* * *" } satisfies Days;

export function weekly(list: string): Days {
  const days = sortedOnce([...list.matchAll(new RegExp(WEEK_ITEM, "g"))].flatMap(([item]) => weekdaysOf(item)));
  const [first = 0] = days;
  const isRun = days.length > 2 && days.at(-1) === first + days.length - 1;
  return { period: "week", fields: `* * ${isRun ? `${first}-${days.at(-1)}` : days.join(",")}` };
}

export function monthly(ordinals: string): Days {
  const days = itemsOf(ordinals.replaceAll("the ", "")).map((ordinal) => readOrdinal(ordinal, 31));
  return { period: "month", fields: `${[...new Set(days)].join(",")} * *` };
}

export function monthlyOnWeekday(ordinal: string, weekday: string): Days {
  const nth = readOrdinal(ordinal, 5);
  return { period: "month", fields: `* * ${weekdayOf(weekday)}${nth === "L" ? nth : `#${nth}`}` };
}

export function daysAfter(date: Date, days: number): Date {
  return new Date(date.getTime() + days * UNIT_MS.day);
}

/** The first such weekday on or after `from`. */
export function coming(weekday: string, from: Date): Days {
  return { date: daysAfter(from, (weekdayOf(weekday) - from.getUTCDay() + 7) % 7) };
}

/** `month` is a name or a number. Without a year, it is the first such date from today on. */
export function dated(
  text: string,
  { year, month = "", day = "" }: Partial<Record<string, string>>,
  today: Date,
): Days {
  const monthIndex = /\d/.test(month) ? Number(month) - 1 : MONTH_NAMES.findIndex((name) => name.startsWith(month));
  const inYear = (number: number): Date => new Date(Date.UTC(number, monthIndex, Number(day)));
  const thisYear = today.getUTCFullYear();
  const date = inYear(year ? Number(year) : thisYear + (inYear(thisYear) < today ? 1 : 0));
  // `Date` would take February 30 for a day in March.
  if (date.getUTCMonth() === monthIndex) return { date };
  throw new PalyraError("invalid", `There is no such date as "${text}"${year ? "" : " in the year ahead"}.`);
}

function weekdaysOf(item: string): number[] {
  if (item.startsWith("weekend")) return [0, 6];
  if (new RegExp(WORKING_DAYS).test(item)) return [1, 2, 3, 4, 5];
  const [first = 0, last = first] = item.replace("from ", "").split(new RegExp(TO)).map(weekdayOf);
  return Array.from({ length: ((last - first + 7) % 7) + 1 }, (_, index) => (first + index) % 7);
}

function weekdayOf(name: string): number {
  return WEEKDAY_NAMES.indexOf(name.slice(0, 3));
}

/** "L" is cron's word for the last. */
function readOrdinal(text: string, most: number): number | "L" {
  if (text === "last") return "L";
  const number = ORDINAL_NAMES.indexOf(text) + 1 || Number.parseInt(text, 10);
  if (number >= 1 && number <= most) return number;
  throw new PalyraError("invalid", `No month has a "${text}" such day.`);
}
