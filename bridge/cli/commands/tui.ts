import type { Command } from "commander";
import { PalyraError } from "../../../core/base/errors.ts";
import type { TuiOptions } from "../../tui/app.ts";
import { withGateway } from "../connect.ts";
import { example, withAgentOptions } from "../options.ts";

export function addTuiCommand(program: Command): void {
  const tui = withAgentOptions(program.command("tui", { isDefault: true }))
    .description("chat in this terminal; palyra alone does the same")
    .option("--continue", "continue your latest chat in this project")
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
