import { Cron } from "croner";
import cronstrue from "cronstrue";
import { PalyraError, toFailure } from "../../../base/errors.ts";

/** Under croner's default rule, a list of times such as `30 2,14 * * *` would lose or repeat a run when clocks change. */
export function nextMatch(expression: string, timezone: string, after: number): number | undefined {
  return new Cron(expression, { timezone, fixedTimeRule: "no-wildcard" }).nextRun(new Date(after))?.getTime();
}

export function describeCron(expression: string): string {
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
