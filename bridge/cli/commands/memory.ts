import type { Command } from "commander";
import type { Gateway } from "../../../core/app/gateway.ts";
import { withGateway } from "../connect.ts";
import type { IngestOptions, ListOptions, PurgeOptions, SearchOptions } from "../memory.ts";
import { example, parseDuration, subcommand, withPageOptions } from "../options.ts";

export function addMemoryCommands(program: Command): void {
  const memory = program
    .command("memory")
    .description("notes that last from one session to the next")
    .addHelpText("after", example('palyra memory ingest "Staging deploys from the release branch"'));
  const inWorkspace = (name: string, description: string, sample: string): Command =>
    subcommand(memory, name, description, sample).option("--cwd <folder>", "the workspace, if not the current folder");

  inWorkspace("ingest", "remember a text, or a file in passages", '--scope user "I prefer pnpm"')
    .argument("[text...]")
    .option("--file <file>", "a text file, whose earlier passages it replaces; - reads stdin")
    .option("--scope <scope>", "workspace (the default), or user for every workspace")
    .action((words: string[], options: IngestOptions, command: Command) =>
      withMemory(command, (actions, gateway) => actions.ingest(gateway, command, words, options)),
    );

  inWorkspace("search", "rank this workspace's notes and your own by any text", "how do we deploy")
    .argument("<query...>")
    .option("--scope <scope>", "only workspace or only user")
    .option("--limit <count>", "at most this many (10)")
    .option("--min-score <score>", "only those that score this much, from 0 to 1")
    // A query may well be a flag, such as --no-verify.
    .allowUnknownOption()
    .action((words: string[], options: SearchOptions, command: Command) =>
      withMemory(command, (actions, gateway) => actions.search(gateway, command, words.join(" "), options)),
    );

  withPageOptions(inWorkspace("list", "show this workspace's notes and your own, the latest first", "--all"))
    .option("--scope <scope>", "only workspace or only user")
    .option("--all", "those of other workspaces too")
    .action((options: ListOptions, command: Command) =>
      withMemory(command, (actions, gateway) => actions.list(gateway, command, options)),
    );

  subcommand(memory, "delete", "erase notes", "3f2a")
    .argument("[ids...]", "their ids, or the start of each")
    .option("--id <id>", "the same")
    .action((ids: string[], { id }: { id?: string }, command: Command) =>
      withMemory(command, (actions, gateway) => actions.remove(gateway, command, id ? [...ids, id] : ids)),
    );

  inWorkspace("purge", "erase this workspace's notes, or others", "--older-than 90d --yes")
    .option("--scope <scope>", "workspace (the default), or user")
    .option("--all", "those of every workspace and, without --scope, your own")
    .option("--file <file>", "only the passages of this file")
    .option("--older-than <duration>", "only those older than this, such as 90d", parseDuration)
    .option("--yes", "erase them; without it they are only counted")
    .action((options: PurgeOptions, command: Command) =>
      withMemory(command, (actions, gateway) => actions.purge(gateway, command, options)),
    );

  inWorkspace("status", "count the notes, and show how they are searched", "--json").action(
    (options: { cwd?: string }, command: Command) =>
      withMemory(command, (actions, gateway) => actions.status(gateway, command, options)),
  );

  inWorkspace("reindex", "bring the word index up to date, and make the vectors that are missing", "--force")
    .option("--force", "make every vector anew")
    .action((options: { cwd?: string; force?: boolean }, command: Command) =>
      withMemory(command, (actions, gateway) => actions.reindex(gateway, command, options)),
    );
}

async function withMemory(
  command: Command,
  work: (actions: typeof import("../memory.ts"), gateway: Gateway) => Promise<void>,
): Promise<void> {
  const actions = await import("../memory.ts");
  await withGateway(command, (gateway) => work(actions, gateway));
}
