import type { Command } from "commander";
import { PalyraError } from "../../../core/base/errors.ts";
import type { TuiOptions } from "../../tui/app.ts";
import type { RunOptions } from "../agent/run.ts";
import type { AgentOptions } from "../agent/turn.ts";
import { withGateway } from "../connect.ts";
import { collect, example, parseDuration, subcommand, withAgentOptions } from "../options.ts";

const WORKTREE = ["--worktree", "work in a private copy of the folder, whose changes then wait as a task"] as const;

export function addAgentCommands(program: Command): void {
  const agent = subcommand(program, "agent", "run the agent in this terminal", "interactive");

  withRunOptions(subcommand(agent, "run", "run one prompt and exit", '--prompt "Why does the build fail?"'))
    .option(...WORKTREE)
    .option("--verify <command>", "a check that Palyra runs on the changes, in a clean copy (repeatable)", collect)
    .action(async (_, command: Command) => {
      const { runOnce } = await import("../agent/run.ts");
      await withGateway(command, (gateway) => runOnce(gateway, command.optsWithGlobals<RunOptions>()));
    });

  withAgentOptions(subcommand(agent, "interactive", "chat, line by line", "--session-key main"))
    .option(...WORKTREE)
    .action(async (options: AgentOptions, command: Command) => {
      const { chat } = await import("../agent/interactive.ts");
      await withGateway(command, (gateway) => chat(gateway, options));
    });
}

export function withRunOptions(command: Command): Command {
  return withAgentOptions(command)
    .option("--prompt <text>", "what to do; piped input is attached to it")
    .option("--prompt-stdin", "read the prompt from stdin; beside --prompt, wait for the input to attach")
    .option("--ndjson", "print events, one JSON object a line")
    .option(
      "--wait-for-approval <duration>",
      "keep an approval open this long, for an answer from elsewhere",
      parseDuration,
    );
}

export function addTuiCommand(program: Command): void {
  const tui = withAgentOptions(program.command("tui", { isDefault: true }))
    .description("chat in this terminal; palyra alone does the same")
    .option("--continue", "continue your latest chat in this project")
    .option(...WORKTREE)
    .addHelpText("after", example("palyra --continue"))
    .action(async (_, command: Command) => {
      if (!process.stdin.isTTY || !process.stdout.isTTY) {
        const wayOut = "In a script, use palyra agent run --prompt TEXT. palyra --help lists the commands.";
        throw new PalyraError("invalid", `The chat needs a terminal. ${wayOut}`);
      }
      const { runTui } = await import("../../tui/app.ts");
      await withGateway(command, (gateway) => runTui(gateway, command.optsWithGlobals<TuiOptions>()), "tui");
    });

  // Commander hands every word that it does not know to the default command, a mistyped command included.
  program.hook("preSubcommand", (_, chosen) => {
    const [word] = program.args;
    if (chosen !== tui || word === undefined || word === "tui" || word.startsWith("-")) return;
    (program as Command & { unknownCommand(): never }).unknownCommand();
  });
}
