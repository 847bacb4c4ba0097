import { resolve } from "node:path";
import { type Command, Option } from "commander";
import { lazily } from "../connect.ts";
import { example, parseDuration, parseTime, subcommand, withId, withPageOptions } from "../options.ts";

export function addApprovalCommands(program: Command): void {
  const approvals = subcommand(program, "approvals", "answer requests, keep rules, and audit both", "list --pending");
  addInboxCommands(approvals);
  addRuleCommands(approvals);
  addAuditCommands(approvals);
}

function addInboxCommands(approvals: Command): void {
  const load = (): Promise<typeof import("./approvals/inbox.ts")> => import("./approvals/inbox.ts");

  withFilters(withPageOptions(approvals.command("list")))
    .description("list approvals, the latest first")
    .addHelpText("after", example("palyra approvals list --decision deny --since 2h"))
    .action(lazily(load, "list"));

  withId(
    subcommand(approvals, "show", "show what an approval would do, and the rules that it would save", "3f2a"),
  ).action(lazily(load, "show"));

  subcommand(approvals, "watch", "print what is pending, then each request and answer as it comes", "--json").action(
    lazily(load, "watch"),
  );

  withTtl(withId(approvals.command("decide")))
    .description("allow or deny a pending approval")
    .requiredOption("--decision <decision>", "allow or deny")
    .option("--scope <scope>", "once (the default), session, timeboxed or always")
    .option(
      "--reason <text>",
      "for the audit; the model is told the reason for a denial, or this answer to its question",
    )
    .option("--keep <ids...>", "allow only these files or hunks of an edit")
    .addHelpText("after", example("palyra approvals decide 3f2a --decision allow --ttl 15m"))
    .action(lazily(load, "decide"));

  addAnswerCommand(approvals, "the question's id, or that of the task or execution that asks");
}

export function addAnswerCommand(group: Command, whoseId: string): void {
  withId(subcommand(group, "answer", "answer a question of the model's", '3f2a "Use Postgres"'), whoseId)
    .argument("[answer...]", "in your own words, or an option's number")
    .action(lazily(() => import("./approvals/inbox.ts"), "answer"));
}

function addRuleCommands(approvals: Command): void {
  const load = (): Promise<typeof import("./approvals/rules.ts")> => import("./approvals/rules.ts");
  const rules = subcommand(approvals, "rules", "a project's saved rules", "list");

  withProject(withPageOptions(subcommand(rules, "list", "list the saved rules that have not expired", "--all")))
    .option("--all", "those of every project")
    .action(lazily(load, "list"));

  withTtl(withProject(subcommand(rules, "add", "save a rule", 'deny "git push *"')))
    .argument("<effect>", "allow or deny")
    .argument("<pattern>", "a command, which may end in *; or a path or glob")
    .option(
      "--kind <kind>",
      "command (the default), unsandboxed, edit, read, secret, mcp, fetch, host, memory, send or node",
    )
    .action(lazily(load, "add"));

  withId(subcommand(rules, "revoke", "remove a rule", "9c41")).action(lazily(load, "revoke"));

  withProject(approvals.command("explain"))
    .description("say whether a shell command would run, ask or be denied, and why")
    .argument("<command>", "in quotes; it is not run")
    .option("--mode <mode>", "if not the default mode")
    .addHelpText("after", example('palyra approvals explain "git status && npm test"'))
    .action(lazily(load, "explain"));
}

function addAuditCommands(approvals: Command): void {
  const load = (): Promise<typeof import("./approvals/audit.ts")> => import("./approvals/audit.ts");

  withFilters(approvals.command("export"))
    .description("print the audit chain; a record that a filter leaves out becomes a stub of hashes")
    .option("--format <format>", "ndjson (the default) or json")
    .addHelpText("after", example("palyra approvals export --since 30d > audit.ndjson"))
    .action(lazily(load, "exportChain"));

  subcommand(approvals, "verify", "look for an edited, removed or reordered audit record", "audit.ndjson")
    .argument("[file]", "an export, or - for stdin; without it, the store")
    .action(lazily(load, "verify"));
}

export function withProject(command: Command): Command {
  const inFull = (folder: string): string => resolve(folder);
  return command.addOption(
    new Option("--cwd <folder>", "the project").argParser(inFull).default(process.cwd(), "the current folder"),
  );
}

function withTtl(command: Command): Command {
  return command
    .addOption(new Option("--ttl <duration>", "the rule ends after this long").argParser(parseDuration))
    .addOption(new Option("--ttl-ms <ms>", "the same, in milliseconds").conflicts("ttl"));
}

function withFilters(command: Command): Command {
  return command
    .option("--pending", "only those that wait for an answer")
    .option("--subject-type <type>", "such as tool or secret_access")
    .option("--principal <name>", "who decided: a user, or policy")
    .option("--decision <decision>", "allow, deny, expired, cancelled or interrupted")
    .option("--since <time>", "from this time, date or duration ago", parseTime)
    .option("--until <time>", "before this time, date or duration ago", parseTime);
}
