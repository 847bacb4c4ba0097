import type { Command } from "commander";
import { printable } from "../../../core/base/text.ts";
import { withGateway } from "../connect.ts";
import { example, subcommand } from "../options.ts";
import { printResult } from "../output.ts";

export function addConfigCommands(program: Command): void {
  const config = subcommand(program, "config", "your settings, and this project's", "show");

  subcommand(config, "show", "print the settings in force in this folder, defaults included").action(
    (_, command: Command) =>
      withGateway(command, async (gateway) => {
        const { stringify } = await import("smol-toml");
        const shown = await gateway.call("config.show", { cwd: process.cwd() });
        printResult(command, shown, ({ settings }) => printable(stringify(settings).trimEnd()));
        warn(shown.notice);
      }),
  );

  config
    .command("path")
    .description("print where your settings file is; with --json, also the project's and the state folder")
    .addHelpText("after", example('vi "$(palyra config path)"'))
    .action((_, command: Command) =>
      withGateway(command, async (gateway) => {
        const paths = await gateway.call("config.path", { cwd: process.cwd() });
        printResult(command, paths, ({ config_file }) => printable(config_file));
      }),
    );

  subcommand(config, "validate", "check your settings and this project's for mistakes").action((_, command: Command) =>
    withGateway(command, async (gateway) => {
      const checked = await gateway.call("config.validate", { cwd: process.cwd() });
      const lines = checked.files.map((file) => `${printable(file)} is valid.`);
      printResult(command, checked, () => lines.join("\n") || "There is no settings file, so the defaults apply.");
      warn(checked.notice);
    }),
  );
}

function warn(notice: string | null): void {
  if (notice) process.stderr.write(`palyra: ${printable(notice)}\n`);
}
