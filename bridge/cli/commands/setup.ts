import { Argument, type Command } from "commander";
import type { Shell } from "../completion.ts";
import { withGateway } from "../connect.ts";
import { collect, example, subcommand } from "../options.ts";
import { printResult } from "../output.ts";

export function addSetupCommands(program: Command): void {
  program
    .command("setup")
    .description("choose and test a model, add Palyra to Zed, and allow package registries (also: palyra --login)")
    .addHelpText("after", example("palyra setup"))
    .action(async (_, command: Command) => {
      const { runSetup } = await import("../setup/setup.ts");
      await withGateway(command, async (gateway) => {
        printResult(command, await runSetup(gateway), () => "Palyra is ready. Run palyra in a project's folder.");
      });
    });

  subcommand(program, "doctor", "check all that Palyra depends on, without contacting anything").action(
    async (_, command: Command) => {
      const { doctor } = await import("../setup/doctor.ts");
      await withGateway(command, (gateway) => doctor(gateway, command));
    },
  );

  program
    .command("init")
    .description("give this folder a .palyra/config.toml, an ignore entry and a draft AGENTS.md, where it lacks them")
    .option("--verify <command>", "only save this as a check for the project's tasks (repeatable)", collect)
    .option("--dry-run", "show the diff, and write nothing")
    .addHelpText("after", example("palyra init --dry-run"))
    .action(async ({ dryRun, verify }: { dryRun?: boolean; verify?: string[] }, command: Command) => {
      const { describeInit } = await import("../patches.ts");
      await withGateway(command, async (gateway) => {
        const result = await gateway.call("config.init", { cwd: process.cwd(), dry_run: dryRun, verify });
        printResult(command, result, describeInit);
      });
    });

  program
    .command("completion")
    .description("print a script that completes commands and flags in your shell")
    .addArgument(new Argument("<shell>").choices(["bash", "zsh", "fish"]))
    .addHelpText("after", example('eval "$(palyra completion bash)"'))
    .action(async (shell: Shell, _, command: Command) => {
      const { completionScript } = await import("../completion.ts");
      printResult(command, { shell, script: completionScript(program, shell) }, ({ script }) => script);
    });
}
