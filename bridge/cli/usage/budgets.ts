import type { OutputOf } from "../../../core/app/operations.ts";
import { counted } from "../../../core/base/text.ts";
import { formatAmount } from "../../../core/schema/records/usage.ts";
import { type Columns, shortId, table } from "../output.ts";

type Standing = OutputOf<"budgets.set">;

export const BUDGET_COLUMNS: Columns<Standing> = {
  NAME: (budget) => budget.name,
  SCOPE: describeScope,
  INTERVAL: (budget) => budget.interval,
  SOFT: ({ metric, soft }) => (soft === null ? "-" : formatAmount(metric, soft)),
  HARD: ({ metric, hard }) => (hard === null ? "-" : formatAmount(metric, hard)),
  ACTION: (budget) => budget.action,
  SPENT: describeSpent,
};

export function describeBudget(budget: Standing): string {
  return table([budget], BUDGET_COLUMNS);
}

function describeScope({ scope, target }: Standing): string {
  if (scope === "global") return scope;
  if (target === null) return `each ${scope}`;
  return `${scope} ${scope === "workspace" ? target : shortId(target)}`;
}

function describeSpent({ metric, hard, usage }: Standing): string {
  if (!usage) return "-";
  const { spent, unpriced_requests: unpriced } = usage;
  const unknown = unpriced > 0 ? ` + ${counted(unpriced, "request")} of unknown price` : "";
  return `${formatAmount(metric, spent)}${unknown}${hard !== null && spent >= hard ? " (used up)" : ""}`;
}
