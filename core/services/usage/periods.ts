import type { Interval } from "../../schema/records/usage.ts";

export interface Period {
  start: Date;
  end: Date;
}

/** The calendar day, week or month of `now`, in local time. Weeks start on Monday. Other intervals have no dates. */
export function periodOf(interval: Interval, now: number): Period | undefined {
  const today = new Date(now);
  const [year, month, day] = [today.getFullYear(), today.getMonth(), today.getDate()];
  const days = (first: number, count: number): Period => ({
    start: new Date(year, month, first),
    end: new Date(year, month, first + count),
  });
  if (interval === "day") return days(day, 1);
  if (interval === "week") return days(day - ((today.getDay() + 6) % 7), 7);
  if (interval === "month") return { start: new Date(year, month), end: new Date(year, month + 1) };
  return undefined;
}
