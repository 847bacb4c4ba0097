import type { Command } from "commander";
import { lazily } from "../connect.ts";
import {
  collect,
  example,
  parseAmount,
  parseDuration,
  parseTime,
  subcommand,
  withId,
  withPageOptions,
} from "../options.ts";
import { addAnswerCommand } from "./approvals.ts";

const tasks = (): Promise<typeof import("../tasks/tasks.ts")> => import("../tasks/tasks.ts");

const TASK = "the task's id or an attempt's, or the start of it";
const START = '"Fix the date parser" --verify "npm test"';

export function addStatusCommand(program: Command): void {
  subcommand(
    program,
    "status",
    "show what waits for you, what failed, what is ready to land, and the cost",
    "--since 3d",
  )
    .option("--since <time>", "for the cost and routines' failures: a time, a date or a duration ago (1d)", parseTime)
    .option("--limit <count>", "how many to list of each kind (5)", parseAmount)
    .action(lazily(() => import("../status.ts"), "status"));
}

export function addTaskCommands(program: Command): void {
  const group = program
    .command("tasks")
    .description("hand off work, and land what passes the checks")
    .addHelpText("after", example(`palyra tasks start ${START}`));
  const onTask = (name: string, description: string, words = ""): Command =>
    withId(subcommand(group, name, description, `3f2a ${words}`), TASK);

  withChecksAndCaps(subcommand(group, "start", "start a task on a copy of this folder, and return at once", START))
    .argument("[prompt...]", "what to do")
    .option("--prompt <text>", "the same, as a flag")
    .option("--prompt-stdin", "read the prompt from stdin")
    .option("--setup <command>", "readies the copy, outside the sandbox")
    .option("--copy <glob>", "ignored files to copy too, such as .env.test (repeatable)", collect)
    .option("--allow <rule>", "what needs no approval, such as host:registry.npmjs.org (repeatable)", collect)
    .option("--model <provider/model>", "if not the default; several give an attempt each (repeatable)", collect)
    .option("--attempts <count>", "run this many at once, and prefer the best", parseAmount)
    .option("--mode <mode>", "auto (the default), accept-edits, ask, plan or full-access")
    .option("--timeout <duration>", "for each attempt (1h)", parseDuration)
    .option("--approval-wait <duration>", "how long an approval stays open (3d)", parseDuration)
    .option("--cwd <folder>", "if not the current folder")
    .action(lazily(tasks, "start"));
  withPageOptions(subcommand(group, "list", "list this project's tasks, the latest first", "--watch"))
    .option("--watch", "keep the list up to date until all have ended")
    .option("--all", "those of every project")
    .action(lazily(tasks, "list"));
  onTask("show", "show how a task stands").action(lazily(tasks, "show"));
  subcommand(group, "wait", "wait for tasks to end, by default all of this project's", "3f2a")
    .argument("[ids...]", "the tasks' ids")
    .option("--id <id>", "the same, as a flag (repeatable)", collect)
    .option("--timeout <duration>", "stop waiting after this long", parseDuration)
    .option("--until-waiting", "stop once each has ended or waits, as for an approval or a rate limit")
    .action(lazily(tasks, "wait"));
  onTask("review", "show a task's proof, commands and patch").action(lazily(tasks, "review"));
  subcommand(group, "land", "check tasks together on this checkout, and apply those that pass as one patch", "--commit")
    .argument("[ids...]", "tasks or routines' executions, if not all of this project's verified tasks")
    .option("--id <id>", "the same, as a flag (repeatable)", collect)
    .option("--commit", "make a commit for each")
    .option("--dry-run", "run the checks, and change nothing")
    .option(
      "--approval-wait <duration>",
      "how long to wait for an approval, where there is no sandbox (10m)",
      parseDuration,
    )
    .action(lazily(() => import("../tasks/land.ts"), "land"));
  onTask("apply", "merge one task's patch into the checkout, without running the checks")
    .option("--dry-run", "show what would change")
    .option("--markers", "leave conflicts in the files, to be resolved")
    .action(lazily(tasks, "apply"));
  addAnswerCommand(group, TASK);
  withFeedback(
    onTask("continue", "give feedback for another round in the same copy", '"Handle leap years too"'),
  ).action(lazily(tasks, "proceed"));
  withFeedback(onTask("redo", "fit a task's patch to the folder as it is now, and check it again")).action(
    lazily(tasks, "redo"),
  );
  onTask("discard", "set a task's patch aside").action(lazily(tasks, "discard"));
  onTask("cancel", "stop a task, and keep what it has changed so far").action(lazily(tasks, "cancel"));
  group.command("work <runner>", { hidden: true }).action(lazily(tasks, "work"));
}

function withChecksAndCaps(command: Command): Command {
  return command
    .option("--verify <command>", "a check that Palyra runs on the patch, if not the project's (repeatable)", collect)
    .option("--max-usd <amount>", "for each attempt, over all its rounds (5)", parseAmount)
    .option("--max-tokens <count>", "the same (5m)", parseAmount);
}

function withFeedback(command: Command): Command {
  return withChecksAndCaps(command)
    .argument("[feedback...]", "what the model is to do differently")
    .option("--prompt <text>", "the same, as a flag")
    .option("--feedback <text>", "the same");
}
