import * as z from "zod";
import { choice } from "../../base/choice.ts";
import { counted, formatUsd } from "../../base/text.ts";

const tokenCounts = {
  /** The whole prompt, cached tokens included. */
  input_tokens: z.number(),
  cache_read_tokens: z.number(),
  cache_write_tokens: z.number(),
  output_tokens: z.number(),
};

export const Totals = z.object({
  requests: z.number(),
  ...tokenCounts,
  /** Null where the price of any request is unknown. */
  cost_usd: z.number().nullable(),
  /** The cost of those whose price is known. */
  known_cost_usd: z.number(),
  unpriced_requests: z.number(),
  estimated_requests: z.number(),
});
export type Totals = z.infer<typeof Totals>;

export const Grouping = choice(["model", "session", "routine", "day", "purpose"]);
export type Grouping = z.infer<typeof Grouping>;

export const UsageGroup = Totals.extend({
  /** What its requests have in common. Null for those of no routine. */
  id: z.string().nullable(),
  /** A session's, unless it was deleted. */
  title: z.string().nullable(),
});
export type UsageGroup = z.infer<typeof UsageGroup>;

export const UsageEntry = z.object({
  id: z.string(),
  at: z.string(),
  session_id: z.string(),
  run_id: z.string(),
  model: z.string(),
  purpose: z.string(),
  status: z.enum(["running", "done", "failed", "cancelled", "interrupted"]),
  estimated: z.boolean(),
  ...tokenCounts,
  cost_usd: z.number().nullable(),
});
export type UsageEntry = z.infer<typeof UsageEntry>;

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

export function formatAmount(metric: Metric, amount: number): string {
  return metric === "usd" ? formatUsd(amount) : counted(amount, "token");
}
