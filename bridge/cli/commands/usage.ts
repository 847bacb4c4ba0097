import { resolve } from "node:path";
import { type Command, Option } from "commander";
import { PalyraError } from "../../../core/base/errors.ts";
import { withGateway } from "../connect.ts";
import { example, type PageOptions, parseAmount, parseTime, subcommand, withPageOptions } from "../options.ts";
import { printPage, printResult } from "../output.ts";

interface UsageOptions extends PageOptions {
  since?: string;
  until?: string;
  by?: string;
  requests?: boolean;
}

interface SetOptions {
  scope?: string;
  workspace?: string;
  session?: string;
  metric?: string;
  interval?: string;
  soft?: number | "none";
  hard?: number | "none";
  action?: string;
}

export function addUsageCommands(program: Command): void {
  withPageOptions(program.command("usage"))
    .description("show the tokens, cache hits and cost of model requests")
    .option("--since <time>", "from this time, date or duration ago (30d)", parseLocalTime)
    .option("--until <time>", "before this time, date or duration ago", parseLocalTime)
    .option("--by <group>", "model (the default), session, routine, day or purpose")
    .addOption(new Option("--requests", "list each request, the latest first").conflicts("by"))
    .addHelpText("after", example("palyra usage --since 7d --by day"))
    .action(({ requests, ...query }: UsageOptions, command: Command) =>
      withGateway(command, async (gateway) => {
        const { describeReport, ENTRY_COLUMNS } = await import("../describe-usage.ts");
        if (requests) printPage(command, await gateway.call("usage.requests", query), ENTRY_COLUMNS, "No requests.");
        else printResult(command, await gateway.call("usage.report", query), describeReport);
      }),
    );

  const budgets = subcommand(program, "budgets", "limit what is spent on models", "set daily --soft 5 --hard 10");

  budgets
    .command("set")
    .description("add a budget, or change what you name of one")
    .argument("<name>")
    .option("--scope <scope>", "global (the default), workspace (this folder), or session or routine (each by itself)")
    .addOption(new Option("--workspace <folder>", "only this folder and those in it").implies({ scope: "workspace" }))
    .addOption(new Option("--session <session>", "only the session with this id, key or label").conflicts("workspace"))
    .addOption(new Option("--routine <routine>", "only the routine with this name or id").conflicts("workspace"))
    .option("--metric <metric>", "usd (the default) or tokens")
    .option("--interval <interval>", "run, day, week, month or total; by default day, or total for a session")
    .option("--soft <limit>", "warn from this amount on, such as 2.50 or 500k; none removes it", parseLimit)
    .option("--hard <limit>", "take the action from this amount on", parseLimit)
    .option("--action <action>", "block (the default), ask or warn")
    .addHelpText("after", example("palyra budgets set per-run --interval run --hard 2 --action ask"))
    .action((name: string, { workspace, soft, hard, ...options }: SetOptions, command: Command) =>
      withGateway(command, async (gateway) => {
        if (workspace !== undefined && options.scope?.trim().toLowerCase() !== "workspace") {
          throw new PalyraError("invalid", `A budget for one folder has the scope workspace, not ${options.scope}.`);
        }
        const { describeBudget } = await import("../describe-usage.ts");
        const limits = { soft: soft === "none" ? null : soft, hard: hard === "none" ? null : hard };
        const change = { ...options, ...limits, name, cwd: resolve(workspace ?? ".") };
        printResult(command, await gateway.call("budgets.set", change), describeBudget);
      }),
    );

  withPageOptions(subcommand(budgets, "list", "list the budgets, with what is spent of each")).action(
    (options: PageOptions, command: Command) =>
      withGateway(command, async (gateway) => {
        const { BUDGET_COLUMNS } = await import("../describe-usage.ts");
        printPage(command, await gateway.call("budgets.list", options), BUDGET_COLUMNS, "No budgets.");
      }),
  );

  subcommand(budgets, "delete", "remove a budget", "daily")
    .argument("[name]")
    .option("--id <name>", "the same")
    .action((name: string | undefined, { id = name }: { id?: string }, command: Command) =>
      withGateway(command, async (gateway) => {
        if (id === undefined) throw new PalyraError("invalid", 'Name a budget. "palyra budgets list" shows them.');
        printResult(command, await gateway.call("budgets.delete", { id }), (gone) => `Deleted the budget ${gone.id}.`);
      }),
    );
}

/** Days are local here, so a date means its local midnight. */
function parseLocalTime(typed: string): string {
  return parseTime(typed.trim().replace(/^\d{4}-\d\d-\d\d$/, "$&T00:00"));
}

function parseLimit(typed: string): number | "none" {
  return typed.trim().toLowerCase() === "none" ? "none" : parseAmount(typed);
}
