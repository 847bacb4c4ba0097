import { UNIT_MS } from "../../../../base/clock.ts";
import { PalyraError } from "../../../../base/errors.ts";
import { nextMatch, type Schedule } from "../schedule.ts";
import { dateIn } from "../time-zone.ts";
import { type Clauses, conflict, readClauses } from "./clauses.ts";
import { type Days, daysAfter, EVERY_DAY } from "./days.ts";
import { readTimes, type TimeFields } from "./times.ts";

type Said<Value> = { text: string; value: Value };

/** Nothing that is left out is guessed: a routine runs while nobody is there to see a wrong guess. */
export function readEnglish(phrase: string, timezone: string, now: number): Schedule {
  const { delay_ms, interval_ms, minute, ...calendar } = readClauses(phrase, dateIn(timezone, now));
  if (delay_ms) {
    assertAlone(delay_ms, { interval_ms, minute, ...calendar });
    return { type: "at", time: now + delay_ms.value, timezone };
  }
  if (interval_ms) {
    const { days, ...others } = calendar;
    assertAlone(interval_ms, others);
    const onClock = days ?? (minute && { text: minute.text, value: EVERY_DAY });
    if (!onClock) return { type: "every", interval_ms: interval_ms.value, start: now };
    return { type: "cron", expression: steppedOn(onClock, interval_ms, minute), timezone };
  }
  if (minute) throw new PalyraError("invalid", `"${minute.text}" needs an interval, such as "every hour".`);

  const days = daysOf(calendar, phrase);
  const { times, part } = calendar;
  if (!times) throw new PalyraError("invalid", `"${phrase}" needs a time of day, such as "at 9".`);
  const fields = readTimes(times.value, part?.value);
  if (fields.isPastMidnight && days.value !== EVERY_DAY) {
    throw new PalyraError(
      "invalid",
      `"${times.text}" in the night could be on either date. Name the day that it is on.`,
    );
  }
  const clock = `${fields.minutes.join(",")} ${fields.hours.join(",")}`;
  if ("fields" in days.value) return { type: "cron", expression: `${clock} ${days.value.fields}`, timezone };
  if (!isOneTime(fields)) throw conflict(days.text, times.text);
  return { type: "at", time: timeOn(days.value.date, clock, timezone), timezone };
}

function assertAlone({ text }: Said<number>, others: Clauses): void {
  const other = Object.values(others).find(Boolean);
  if (other) throw conflict(text, other.text);
}

function daysOf({ days, period }: Clauses, phrase: string): Said<Days> {
  if (!days) {
    if (period?.value === "day") return { text: period.text, value: EVERY_DAY };
    const examples = { week: '"on monday"', month: '"on the 1st"', none: '"every day" or "tomorrow"' };
    throw new PalyraError("invalid", `"${phrase}" needs a day, such as ${examples[period?.value ?? "none"]}.`);
  }
  if (!period) return days;
  const own = "period" in days.value ? days.value.period : undefined;
  // As in "daily at 9 on weekdays".
  if (own === period.value || (own === "week" && period.value === "day")) return days;
  throw conflict(period.text, days.text);
}

/** Cron starts its steps anew each hour and each day, so only those that divide one stay even. */
function steppedOn(days: Said<Days>, interval: Said<number>, minute?: Said<number>): string {
  if (!("fields" in days.value)) throw conflict(interval.text, days.text);
  const minutes = interval.value / UNIT_MS.minute;
  if (minute && minutes < 60) throw conflict(interval.text, minute.text);
  if (divides(minutes, 60)) return `*/${minutes} * ${days.value.fields}`;
  if (divides(minutes / 60, 24)) return `${minute?.value ?? 0} */${minutes / 60} ${days.value.fields}`;
  throw new PalyraError("invalid", `With "${days.text}", "${interval.text}" must divide an hour or a day evenly.`);
}

function divides(step: number, whole: number): boolean {
  return Number.isInteger(step) && step < whole && whole % step === 0;
}

function isOneTime({ minutes, hours }: TimeFields): boolean {
  return minutes.length * hours.length === 1;
}

/** Through cron, so that a clock change moves a single run just as it moves a recurring one. */
function timeOn(date: Date, clock: string, timezone: string): number {
  const expression = `${clock} ${date.getUTCDate()} ${date.getUTCMonth() + 1} *`;
  const time = nextMatch(expression, timezone, daysAfter(date, -1).getTime());
  if (time === undefined) throw new PalyraError("invalid", "That date is too far ahead.");
  return time;
}
