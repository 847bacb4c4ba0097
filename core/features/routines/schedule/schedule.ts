import { Cron } from "croner";
import cronstrue from "cronstrue";
import { describeSpan, UNIT_MS } from "../../../base/clock.ts";
import { PalyraError, toFailure } from "../../../base/errors.ts";

/** Times are milliseconds since the epoch. An interval is elapsed time from `start`, which no clock change moves. */
export type Schedule =
  | { type: "cron"; expression: string; timezone: string }
  | { type: "every"; interval_ms: number; start: number }
  | { type: "at"; time: number; timezone: string };

/** The first run that is later than `after`. */
export function nextRun(schedule: Schedule, after: number): number | undefined {
  if (schedule.type === "cron") return nextMatch(schedule.expression, schedule.timezone, after);
  if (schedule.type === "at") return schedule.time > after ? schedule.time : undefined;
  const { start, interval_ms } = schedule;
  const passed = Math.max(0, Math.floor((after - start) / interval_ms));
  return start + (passed + 1) * interval_ms;
}

/** The last run that is no later than `until`, given one that is. It halves the time, as there may be millions. */
export function lastRun(schedule: Schedule, known: number, until: number): number {
  let [last, low, high] = [known, known, until];
  while ((nextRun(schedule, last) ?? Infinity) <= until) {
    const middle = Math.floor((low + high) / 2);
    const run = nextRun(schedule, middle) ?? Infinity;
    if (run <= until) [last, low] = [run, run];
    else high = middle;
  }
  return last;
}

/** Words that are read as the same schedule on any later day, as "tomorrow at 8" is not. */
export function expressionOf(schedule: Schedule): string {
  if (schedule.type === "cron") return schedule.expression;
  if (schedule.type === "at") return new Date(schedule.time).toISOString();
  // The count stays, as "every day" is no interval; and the grammar has no milliseconds.
  const seconds = schedule.interval_ms / UNIT_MS.second;
  return `every ${Number.isInteger(seconds) ? describeSpan(schedule.interval_ms) : `${seconds} seconds`}`;
}

export function nextRuns(schedule: Schedule, after: number, most: number): number[] {
  const runs: number[] = [];
  while (runs.length < most) {
    const run = nextRun(schedule, runs.at(-1) ?? after);
    if (run === undefined) break;
    runs.push(run);
  }
  return runs;
}

/** Made from the schedule, and not from the phrase, so that a misreading shows. */
export function describeSchedule(schedule: Schedule): string {
  if (schedule.type === "cron") return `${describeCron(schedule.expression)} (${schedule.timezone})`;
  if (schedule.type === "every") return `Every ${describeSpan(schedule.interval_ms).replace(/^1 /, "")}`;
  const format = { timeZone: schedule.timezone, dateStyle: "long", timeStyle: "short" } as const;
  return `Once, on ${new Date(schedule.time).toLocaleString("en-GB", format)} (${schedule.timezone})`;
}

/** Under croner's default rule, a list of times such as `30 2,14 * * *` would lose or repeat a run when clocks change. */
export function nextMatch(expression: string, timezone: string, after: number): number | undefined {
  return new Cron(expression, { timezone, fixedTimeRule: "no-wildcard" }).nextRun(new Date(after))?.getTime();
}

function describeCron(expression: string): string {
  return cronstrue.toString(expression, { use24HourTimeFormat: true, verbose: true });
}

/** Each library takes some forms that the other does not, and a schedule must be both run and shown. */
export function assertCron(expression: string): void {
  try {
    // With a year as the sixth field, as AWS has it, one library would show a daily run and the other run it hourly.
    const [, month, , ...times] = expression.split(" ").toReversed();
    if ([month, ...times].includes("?")) {
      throw new Error("a ? stands only for a day, and with six fields the first is seconds");
    }
    new Cron(expression, { mode: "5-or-6-parts" }).stop();
    describeCron(expression);
  } catch (error) {
    const cause = toFailure(error).message.replace(/^(CronPattern|Error): |:? \(NaN\)/g, "");
    throw new PalyraError("invalid", `"${expression}" is not a cron expression such as "0 9 * * 1-5": ${cause}`);
  }
}
