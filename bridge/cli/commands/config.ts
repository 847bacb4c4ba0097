import type { Command } from "commander";
import type { OutputOf } from "../../../core/app/operations.ts";
import { printable } from "../../../core/base/text.ts";
import { printNotice, withGateway } from "../connect.ts";
import { example, subcommand } from "../options.ts";
import { printResult } from "../output.ts";
import { withProject } from "./approvals.ts";

export function addConfigCommands(program: Command): void {
  const config = subcommand(program, "config", "your settings, and this project's", "show");

  subcommand(config, "show", "print the settings in force in this folder, defaults included").action(
    (_, command: Command) =>
      withGateway(command, async (gateway) => {
        const { stringify } = await import("smol-toml");
        const shown = await gateway.call("config.show", { cwd: process.cwd() });
        printResult(command, shown, ({ settings }) => printable(stringify(settings).trimEnd()));
        if (shown.notice) printNotice(shown.notice);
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
      if (checked.notice) printNotice(checked.notice);
    }),
  );
}

export function addTrustCommands(program: Command): void {
  const trust = program
    .command("trust")
    .description("let a project's .palyra/config.toml do more than tighten policy, and its .mcp.json start servers")
    .addHelpText("after", example("palyra trust show"));

  withProject(trust.command("show"))
    .description("print the project's settings and .mcp.json, and say which of them do not count")
    .addHelpText("after", example("palyra trust show"))
    .action((input: { cwd: string }, command: Command) =>
      withGateway(command, async (gateway) => printResult(command, await gateway.call("trust.show", input), describe)),
    );

  withProject(trust.command("grant"))
    .description("trust the project's settings and .mcp.json as they are now; any change to them ends that")
    .option("--sha256 <hash>", "only if they still have the hash that trust show printed")
    .addHelpText("after", example("palyra trust grant"))
    .action((input: { cwd: string; sha256?: string }, command: Command) =>
      withGateway(command, async (gateway) => printResult(command, await gateway.call("trust.grant", input), describe)),
    );

  withProject(subcommand(trust, "revoke", "stop trusting the project's settings and .mcp.json")).action(
    (input: { cwd: string }, command: Command) =>
      withGateway(command, async (gateway) => {
        const revoked = await gateway.call("trust.revoke", input);
        printResult(command, revoked, ({ project }) => printable(`The settings of ${project} are no longer trusted.`));
      }),
  );
}

function describe({ file, text, sha256, trusted, ignored }: OutputOf<"trust.show">): string {
  const quoted = text.trimEnd().replace(/^/gm, "| ");
  const lines = [quoted, "", `${file} is ${trusted ? "trusted" : "not trusted"}.`, `SHA-256: ${sha256}`];
  if (ignored.length > 0) lines.push(`Ignored: ${ignored.join(", ")}`);
  if (ignored.length > 0 && !trusted)
    lines.push(
      "A trusted project can run programs, and choose where your code and keys are sent. To trust it: palyra trust grant",
    );
  return printable(lines.join("\n"));
}
