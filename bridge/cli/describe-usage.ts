import type { OutputOf } from "../../core/app/operations.ts";
import { counted, formatCount, formatUsd, oneLine } from "../../core/base/text.ts";
import {
  formatAmount,
  type Grouping,
  type Totals,
  type UsageEntry,
  type UsageGroup,
} from "../../core/schema/records/usage.ts";
import { type Columns, relativeTime, shortId, table } from "./output.ts";

const TITLE_LENGTH = 40;

const TOKEN_COLUMNS: Columns<Totals | UsageEntry> = {
  INPUT: (row) => formatCount(row.input_tokens),
  CACHED: (row) => `${Math.floor((100 * row.cache_read_tokens) / (row.input_tokens || 1))}%`,
  OUTPUT: (row) => formatCount(row.output_tokens),
};

export const ENTRY_COLUMNS: Columns<UsageEntry> = {
  SENT: (entry) => relativeTime(entry.at),
  RUN: (entry) => shortId(entry.run_id),
  MODEL: (entry) => entry.model,
  PURPOSE: (entry) => entry.purpose,
  STATUS: (entry) => entry.status,
  ...TOKEN_COLUMNS,
  COST: (entry) => (entry.cost_usd === null ? "unknown" : formatUsd(entry.cost_usd)),
  COUNTED: (entry) => (entry.estimated ? "by estimate" : "by the server"),
};

export function describeReport({ by, since, total, items, next }: OutputOf<"usage.report">): string {
  if (total.requests === 0) return "No requests in that time.";
  const rows = [...items.map((group) => ({ ...group, name: nameOf(by, group) })), { ...total, name: "Total" }];
  const columns: Columns<(typeof rows)[number]> = {
    [by.toUpperCase()]: (row) => row.name,
    REQUESTS: (row) => formatCount(row.requests),
    ...TOKEN_COLUMNS,
    COST: describeCost,
  };
  const { estimated_requests: estimated, unpriced_requests: unpriced } = total;
  const notes = [
    `Since ${new Date(since).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" })}.`,
    estimated > 0 && `Estimated, with no count from the server: ${counted(estimated, "request")}.`,
    unpriced > 0 && `Of unknown price: ${counted(unpriced, "request")}. A model's prices can be set in config.toml.`,
    next && `There is more: add --after ${next}`,
  ];
  return `${table(rows, columns)}\n\n${notes.filter(Boolean).join("\n")}`;
}

function describeCost({ requests, known_cost_usd, unpriced_requests }: Totals): string {
  if (unpriced_requests === 0) return formatUsd(known_cost_usd);
  return unpriced_requests === requests ? "unknown" : `${formatUsd(known_cost_usd)} + unknown`;
}

function nameOf(by: Grouping, { id, title }: UsageGroup): string {
  if (id === null) return `(no ${by})`;
  return by === "session" ? `${shortId(id)} ${title === null ? "(deleted)" : oneLine(title, TITLE_LENGTH)}` : id;
}

type BudgetStatus = OutputOf<"budgets.set">;

export const BUDGET_COLUMNS: Columns<BudgetStatus> = {
  NAME: (budget) => budget.name,
  SCOPE: describeScope,
  INTERVAL: (budget) => budget.interval,
  SOFT: ({ metric, soft }) => (soft === null ? "-" : formatAmount(metric, soft)),
  HARD: ({ metric, hard }) => (hard === null ? "-" : formatAmount(metric, hard)),
  ACTION: (budget) => budget.action,
  SPENT: describeSpent,
};

export function describeBudget(budget: BudgetStatus): string {
  return table([budget], BUDGET_COLUMNS);
}

function describeScope({ scope, target }: BudgetStatus): string {
  if (scope === "global") return scope;
  if (target === null) return `each ${scope}`;
  return `${scope} ${scope === "workspace" ? target : shortId(target)}`;
}

function describeSpent({ metric, hard, usage }: BudgetStatus): string {
  if (!usage) return "-";
  const { spent, unpriced_requests: unpriced } = usage;
  const unknown = unpriced > 0 ? ` + ${counted(unpriced, "request")} of unknown price` : "";
  return `${formatAmount(metric, spent)}${unknown}${hard !== null && spent >= hard ? " (used up)" : ""}`;
}
