import type { Command } from "commander";
import type { RunOptions } from "../agent/run.ts";
import type { AgentOptions } from "../agent/turn.ts";
import { withGateway } from "../connect.ts";
import { parseDuration, subcommand, withAgentOptions } from "../options.ts";

export function addAgentCommands(program: Command): void {
  const agent = subcommand(program, "agent", "run the agent in this terminal", "interactive");

  withRunOptions(subcommand(agent, "run", "run one prompt and exit", '--prompt "Why does the build fail?"')).action(
    async (_, command: Command) => {
      const { runOnce } = await import("../agent/run.ts");
      await withGateway(command, (gateway) => runOnce(gateway, command.optsWithGlobals<RunOptions>()));
    },
  );

  withAgentOptions(subcommand(agent, "interactive", "chat, line by line", "--session-key main")).action(
    async (options: AgentOptions, command: Command) => {
      const { chat } = await import("../agent/interactive.ts");
      await withGateway(command, (gateway) => chat(gateway, options));
    },
  );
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
