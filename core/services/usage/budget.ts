import * as z from "zod";
import { choice } from "../../base/choice.ts";

export const BudgetScope = choice(["global", "workspace", "session", "routine"]);
export const Metric = choice(["usd", "tokens"]);
export type Metric = z.infer<typeof Metric>;
export const Interval = choice(["run", "day", "week", "month", "total"]);
export type Interval = z.infer<typeof Interval>;
export const BudgetAction = choice(["warn", "block", "ask"]);

export const Budget = z.object({
  name: z.string(),
  scope: BudgetScope,
  /** The workspace's folder, or the id of a session or routine. Without one, each has the budget to itself. */
  target: z.string().nullable(),
  metric: Metric,
  interval: Interval,
  /** Reaching it warns. */
  soft: z.number().nullable(),
  /** Reaching it brings `action`. */
  hard: z.number().nullable(),
  action: BudgetAction,
});
export type Budget = z.infer<typeof Budget>;
