import { counted } from "../../base/text.ts";
import { type Budget, formatAmount, type Interval } from "../../schema/records/usage.ts";
import type { Spend } from "./spend.ts";

const PERIODS: Record<Interval, string> = {
  run: "in this run",
  day: "today",
  week: "this week",
  month: "this month",
  total: "in all",
};

const RESETS: Record<Interval, string> = {
  run: " The next prompt starts it anew.",
  day: " It resets at midnight.",
  week: " It resets on Monday.",
  month: " It resets on the first of the month.",
  total: "",
};

export function describeReached(budget: Budget, limit: "soft" | "hard", spend: Spend): string {
  const { name, metric, interval } = budget;
  const reached = `The budget "${name}" has reached its ${limit} limit of ${formatAmount(metric, budget[limit] ?? 0)}`;
  const asides = [
    spend.in_flight > 0 && `about ${formatAmount(metric, spend.in_flight)} of it in flight`,
    spend.unpriced_requests > 0 && `not counting ${counted(spend.unpriced_requests, "request")} of unknown price`,
  ];
  const spent = `${formatAmount(metric, spend.spent)} spent ${PERIODS[interval]}`;
  return `${reached}: ${[spent, ...asides].filter(Boolean).join(", ")}.`;
}

export function howToGoOn({ name, interval }: Budget): string {
  return `${RESETS[interval]} To raise it: palyra budgets set ${name} --hard N`.trimStart();
}

export function describeUnpriced({ name }: Budget, model: string): string {
  return `The price of ${model} is unknown, so the budget "${name}" cannot count what it costs.`;
}

export function howToPrice(model: string): string {
  const slash = model.indexOf("/");
  const table = `[providers.${model.slice(0, slash)}.models.${JSON.stringify(model.slice(slash + 1))}]`;
  const prices = "input_usd_per_mtok and output_usd_per_mtok";
  return `Set ${prices} under ${table} in config.toml (0 if it is free), or use a budget of tokens.`;
}
