import * as z from "zod";
import { PalyraError } from "../../base/errors.ts";
import { assertFolder, projectOf } from "../../base/project.ts";
import type { Store } from "../../platform/store/store.ts";
import { type Budget, BudgetAction, BudgetScope, Interval, Metric } from "../../schema/records/usage.ts";
import { findSession } from "../sessions/sessions.ts";

const Limit = z.number().nonnegative().nullable().optional();

/** What is left out stays as it was. A limit of null is removed. */
export const BudgetChange = z.object({
  name: z
    .string()
    .trim()
    .normalize()
    .regex(
      /^[\p{L}\p{N}][\p{L}\p{M}\p{N}._-]{0,63}$/u,
      "expected one word of up to 64 letters, digits, dots and dashes",
    ),
  scope: BudgetScope.optional(),
  /** The folder of the scope `workspace`, and where a session's key or label is looked up. */
  cwd: z.string().optional(),
  /** Narrows the scope `session` to this one. */
  session: z.string().optional(),
  /** Narrows the scope `routine` to this one. */
  routine: z.string().optional(),
  metric: Metric.optional(),
  interval: Interval.optional(),
  soft: Limit,
  hard: Limit,
  action: BudgetAction.optional(),
});
type BudgetChange = z.output<typeof BudgetChange>;

export function listBudgets(store: Store): Budget[] {
  return store.all<Budget>("SELECT * FROM budgets ORDER BY name");
}

export function saveBudget(store: Store, change: BudgetChange): Budget {
  const before = store.get<Budget>("SELECT * FROM budgets WHERE name = ?", change.name);
  const { scope, target } = placeOf(store, change, before);
  const metric = change.metric ?? before?.metric ?? "usd";
  // Dollars make no sense as tokens.
  const kept = metric === before?.metric ? before : undefined;
  const { soft = kept?.soft ?? null, hard = kept?.hard ?? null } = change;
  const interval = change.interval ?? before?.interval ?? (scope === "session" ? "total" : "day");
  const earlierAction = before?.hard === null ? undefined : before?.action;
  const action = change.action ?? (hard === null ? "warn" : (earlierAction ?? "block"));

  const budget = { name: before?.name ?? change.name, scope, target, metric, interval, soft, hard, action };
  assertSound(budget);
  const sql = `INSERT OR REPLACE INTO budgets (name, scope, target, metric, interval, soft, hard, action)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?)`;
  store.run(sql, budget.name, scope, target, metric, interval, soft, hard, action);
  return budget;
}

export function deleteBudget(store: Store, name: string): Budget {
  const deleted = store.get<Budget>("DELETE FROM budgets WHERE name = ? RETURNING *", name.trim().normalize());
  if (deleted) return deleted;
  throw new PalyraError("not_found", `There is no budget "${name}". "palyra budgets list" shows them.`);
}

function placeOf(store: Store, change: BudgetChange, before: Budget | undefined): Pick<Budget, "scope" | "target"> {
  const { cwd, session, routine } = change;
  if (routine !== undefined) {
    if ((change.scope ?? "routine") === "routine" && session === undefined)
      return { scope: "routine", target: routine };
    throw new PalyraError("invalid", "A budget for one routine has the scope routine.");
  }
  if (session !== undefined) {
    if ((change.scope ?? "session") === "session")
      return { scope: "session", target: findSession(store, session, cwd).id };
    throw new PalyraError("invalid", `A budget for one session has the scope session, not ${change.scope}.`);
  }
  if (before && change.scope === undefined) return before;
  const { scope = "global" } = change;
  if (scope !== "workspace") return { scope, target: null };
  if (cwd === undefined) throw new PalyraError("invalid", "The scope workspace needs a folder, as cwd.");
  assertFolder(cwd);
  return { scope, target: projectOf(cwd) };
}

function assertSound({ metric, soft, hard, action }: Budget): void {
  const refuse = (message: string): never => {
    throw new PalyraError("invalid", message);
  };
  if (soft === null && hard === null) refuse(`A budget needs a limit in ${metric}: give --soft, --hard or both.`);
  if (hard === null && action !== "warn") refuse(`A soft limit only warns. To ${action}, give --hard.`);
  if (soft !== null && hard !== null && soft > hard) {
    refuse(`The soft limit (${soft}) is above the hard one (${hard}). Lower it, or remove it with --soft none.`);
  }
  if (metric === "tokens" && ![soft, hard].every((limit) => Number.isInteger(limit ?? 0))) {
    refuse("A limit in tokens is a whole number. For dollars, give --metric usd.");
  }
}
