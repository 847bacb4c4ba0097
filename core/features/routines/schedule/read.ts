import * as z from "zod";
import { PalyraError } from "../../../base/errors.ts";
import { readEnglish } from "./english/read.ts";
import { assertCron, describeSchedule, expressionOf, nextRun, type Schedule } from "./schedule.ts";

const STARTS_AS_CRON = /^(@[a-z]+$|[\d*?,/-]+ [\d*?,/-]+( |$))/i;
/** As `date` and `git log` print one: "2027-07-01 09:00:00 +0200". */
const LOOSE_INSTANT = /^([\d-]{10})[T ]([\d:.]+) ?([+-]\d\d):?(\d\d)$/;
const Instant = z.iso.datetime({ offset: true }).or(z.iso.datetime({ offset: true, precision: -1 }));

/** Reads a cron expression, a time with its offset, or English. What it gives has a run after `now`. */
export function readSchedule(typed: string, timezone: string, now: number): Schedule {
  const schedule = readAnyForm(typed, timezone, now);
  if (nextRun(schedule, now) !== undefined) return schedule;
  const cause = schedule.type === "at" ? "that time has passed" : "there is no such day";
  throw new PalyraError("invalid", `"${describeSchedule(schedule)}" would never run: ${cause}.`);
}

export function readAnyForm(typed: string, timezone: string, now: number): Schedule {
  const schedule = readText(typed.trim().replace(/\s+/g, " "), timezone, now);
  // One time is stored in UTC, where its year may be another.
  if (schedule.type !== "at" || Instant.safeParse(expressionOf(schedule)).success) return schedule;
  throw new PalyraError("invalid", "That time is outside the years 0 to 9999.");
}

function readText(text: string, timezone: string, now: number): Schedule {
  const upper = text.toUpperCase();
  const instant = upper.replace(LOOSE_INSTANT, "$1T$2$3:$4").replace(/^(\S+) (\S+Z)$/, "$1T$2");
  if (Instant.safeParse(instant).success) return { type: "at", time: Date.parse(instant), timezone };
  if (!STARTS_AS_CRON.test(text)) return readEnglish(text, timezone, now);
  const expression = text.startsWith("@") ? text.toLowerCase() : upper;
  assertCron(expression);
  return { type: "cron", expression, timezone };
}
