import { sep } from "node:path";
import * as z from "zod";
import type { ProjectFolder } from "../../base/project-folders.ts";
import type { Services } from "../../platform/services.ts";
import type { SqlValue, Store } from "../../platform/store/store.ts";
import type { Budget, Interval, Metric } from "../../schema/records/usage.ts";
import type { Payer } from "./ledger.ts";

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

export const Spend = z.object({
  /** In the budget's metric, with what is in flight. */
  spent: z.number(),
  in_flight: z.number(),
  /** Requests that `spent` leaves out, because their price is unknown. */
  unpriced_requests: z.number(),
});
export type Spend = z.infer<typeof Spend>;

type Condition = [sql: string, ...values: SqlValue[]];

const AMOUNTS: Record<Metric, string> = { usd: "cost_usd", tokens: "input_tokens + output_tokens" };

export function covers({ scope, target }: Budget, payer: Payer, { here, main }: ProjectFolder): boolean {
  if (scope === "global") return true;
  if (scope === "workspace") return [here, main].some((name) => withSlash(name).startsWith(withSlash(target ?? "")));
  const own = scope === "session" ? payer.sessionId : payer.routineId;
  return own !== undefined && (target === null || target === own);
}

/** What counts against a budget that covers `payer`. Without a payer, null for one that each run or session has anew. */
export function spendUnder(services: Services, budget: Budget, payer: Payer): Spend;
export function spendUnder(services: Services, budget: Budget): Spend | null;
export function spendUnder({ store, clock }: Services, budget: Budget, payer?: Payer): Spend | null {
  if (budget.interval === "run") return payer ? spendOfRun(store, budget.metric, payer.runId) : null;
  const pool = poolOf(budget, payer);
  const period = periodOf(budget.interval, clock.now());
  // Without its end, what was spent under a clock that ran ahead would count against every period until then.
  const within: Condition = period
    ? ["at >= ? AND at < ?", period.start.toISOString(), period.end.toISOString()]
    : ["true"];
  return pool ? sum(store, budget.metric, [pool, within]) : null;
}

export function spendOfRun(store: Store, metric: Metric, runId: string): Spend {
  return sum(store, metric, [["run_id = ?", runId]]);
}

export function spendOfSession(store: Store, metric: Metric, sessionId: string): Spend {
  return sum(store, metric, [["session_id = ?", sessionId]]);
}

function poolOf({ scope, target }: Budget, payer: Payer | undefined): Condition | undefined {
  if (scope === "global") return ["true"];
  if (scope === "workspace") {
    const inside = [sep, withSlash(target ?? "")];
    return ["(instr(project || ?, ?) = 1 OR instr(main_folder || ?, ?) = 1)", ...inside, ...inside];
  }
  const id = target ?? (scope === "session" ? payer?.sessionId : payer?.routineId);
  return id === undefined ? undefined : [`${scope}_id = ?`, id];
}

function sum(store: Store, metric: Metric, conditions: Condition[]): Spend {
  const amount = AMOUNTS[metric];
  // Rounded, so that ten requests of a cent reach a limit of ten cents.
  const sql = `SELECT round(total(${amount}), 9) AS spent,
      round(total(${amount}) FILTER (WHERE status = 'running'), 9) AS in_flight,
      count(*) - count(${amount}) AS unpriced_requests
    FROM ledger WHERE ${conditions.map(([test]) => test).join(" AND ")}`;
  return store.get(sql, ...conditions.flatMap(([, ...values]) => values)) as Spend;
}

function withSlash(folder: string): string {
  return folder.endsWith(sep) ? folder : folder + sep;
}
