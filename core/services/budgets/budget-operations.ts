import * as z from "zod";
import { refuseInAgentShell } from "../../base/agent-shell.ts";
import { pageInput, pageOf, toPage } from "../../base/page.ts";
import { findRoutine } from "../../features/routines/routines.ts";
import { operation, type OperationContext } from "../../platform/operation.ts";
import type { Services } from "../../platform/services.ts";
import { Budget } from "../../schema/records/usage.ts";
import { appendAudit } from "../audit/log.ts";
import { recoverRuns } from "../sessions/runs/ownership.ts";
import { periodOf, Spend, spendUnder } from "../usage/spend.ts";
import { BudgetChange, deleteBudget, listBudgets, saveBudget } from "./budgets.ts";

const Standing = Budget.extend({
  /** Its name. */
  id: z.string(),
  /** Null where each run or session has the budget to itself. */
  usage: Spend.nullable(),
  resets_at: z.string().nullable(),
});

export const set = operation({
  name: "budgets.set",
  input: BudgetChange,
  output: Standing,
  async run(context, change) {
    const { store, env, caller } = context;
    refuseInAgentShell(env, "change a budget");
    recoverRuns(context);
    const routine = change.routine && findRoutine(context, { id: change.routine, cwd: change.cwd }).id;
    const standing = store.durably(() => {
      const budget = saveBudget(store, { ...change, routine });
      appendAudit(context, caller, {
        event: "budget.set",
        subject_type: "budget",
        subject: budget.name,
        input: budget,
      });
      return standingOf(context, budget);
    });
    await resumeTasks(context);
    return standing;
  },
});

export const list = operation({
  name: "budgets.list",
  input: z.object(pageInput),
  output: pageOf(Standing),
  run(context, { limit, after }) {
    recoverRuns(context);
    const all = listBudgets(context.store);
    const rest = all.slice(all.findIndex(({ name }) => name === after) + 1);
    const { items, next } = toPage(rest, limit, ({ name }) => name);
    return { items: items.map((budget) => standingOf(context, budget)), next };
  },
});

export const remove = operation({
  name: "budgets.delete",
  input: z.object({ id: z.string() }),
  output: z.object({ id: z.string() }),
  async run(context, { id }) {
    const { store, env, caller } = context;
    refuseInAgentShell(env, "delete a budget");
    const deleted = store.durably(() => {
      const input = deleteBudget(store, id);
      appendAudit(context, caller, { event: "budget.deleted", subject_type: "budget", subject: input.name, input });
      return { id: input.name };
    });
    await resumeTasks(context);
    return deleted;
  },
});

/** A trigger has made them due, but where no gateway runs they also need a process. */
async function resumeTasks(context: OperationContext): Promise<void> {
  if (!context.store.get("SELECT 1 FROM executions WHERE status = 'waiting' AND task_id IS NOT NULL")) return;
  (await import("../../features/routines/tasks/runner.ts")).adoptStrandedTasks(context);
}

function standingOf(services: Services, budget: Budget): z.infer<typeof Standing> {
  const resets_at = periodOf(budget.interval, services.clock.now())?.end.toISOString() ?? null;
  return { id: budget.name, ...budget, usage: spendUnder(services, budget), resets_at };
}
