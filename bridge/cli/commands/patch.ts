import type { Command } from "commander";
import type { Gateway } from "../../../core/app/gateway.ts";
import { withGateway } from "../connect.ts";
import { example, type PageOptions, subcommand, withPageOptions } from "../options.ts";
import type { ApplyOptions, UndoOptions } from "../patches.ts";

export function addPatchCommands(program: Command): void {
  const patch = program
    .command("patch")
    .description("change the current folder by patches, and undo any change")
    .addHelpText("after", example("git diff main feature | palyra patch apply --stdin"));

  subcommand(patch, "apply", "apply a unified diff or an envelope: all of it, or nothing", "fix.diff --dry-run")
    .argument("[file]", "the patch")
    .option("--stdin", "read the patch from stdin")
    .option("--dry-run", "show the diff, and write nothing")
    .action((file: string | undefined, options: ApplyOptions, command: Command) =>
      inWorkspace(command, (patches, gateway) => patches.apply(gateway, command, { ...options, file })),
    );

  withUndoOptions(patch.command("undo"))
    .description("undo a patch, an edit or a command; to redo, undo the undo")
    .argument("[id]", "the patch, if not the last one that is still applied")
    .option("--id <id>", "the same")
    .addHelpText("after", example("palyra patch undo 3f2a --dry-run"))
    .action((id: string | undefined, options: UndoOptions, command: Command) =>
      inWorkspace(command, (patches, gateway) => patches.undo(gateway, command, { id, ...options })),
    );

  withPageOptions(patch.command("list"))
    .description("list the patches, edits and commands that changed this folder, the latest first")
    .addHelpText("after", example("palyra patch list --limit 5"))
    .action((page: PageOptions, command: Command) =>
      inWorkspace(command, (patches, gateway) => patches.list(gateway, command, page)),
    );
}

export function withUndoOptions(command: Command): Command {
  return withDoubtOptions(command.option("--dry-run", "show the diff, and change nothing"));
}

export function withDoubtOptions(command: Command): Command {
  return command
    .option("--skip-changed", "leave the files that somebody else changed, or may have, and undo the others")
    .option("--all", "also undo the changes that may have been a command's or somebody else's");
}

async function inWorkspace(
  command: Command,
  work: (patches: typeof import("../patches.ts"), gateway: Gateway) => Promise<void>,
): Promise<void> {
  const patches = await import("../patches.ts");
  await withGateway(command, async (gateway) => {
    await patches.recover(gateway, process.cwd());
    await work(patches, gateway);
  });
}
