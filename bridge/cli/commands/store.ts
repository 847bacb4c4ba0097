import { resolve } from "node:path";
import type { Command } from "commander";
import type { InputOf, OutputOf } from "../../../core/app/operations.ts";
import { printable } from "../../../core/base/text.ts";
import { withOwnGateway } from "../connect.ts";
import { example, subcommand } from "../options.ts";
import { printResult } from "../output.ts";

export function addStoreCommands(program: Command): void {
  const store = subcommand(program, "store", "the SQLite file that holds all sessions", "info");

  subcommand(store, "info", "show where it is, its format and what it holds", "--json").action((_, command: Command) =>
    withOwnGateway(command, async (own) => printResult(command, await own.call("store.info", {}), describe)),
  );

  subcommand(store, "backup", "write a consistent copy, also while runs go on", "~/backups/palyra.db")
    .argument("<destination>", "a new file, or a folder")
    .action((destination: string, _, command: Command) =>
      withOwnGateway(command, async (own) => {
        const made = await own.call("store.backup", { destination: resolve(destination) });
        printResult(command, made, ({ id, bytes }) => printable(`Wrote ${id} (${inMib(bytes)}).`));
      }),
    );

  const binding = store
    .command("binding")
    .description("keep the processes of one project and environment off another's store")
    .addHelpText("after", example("palyra store binding show"));
  const calling = (verb: "show" | "set" | "clear") => (options: InputOf<"store.binding.set">, command: Command) =>
    withOwnGateway(command, async (own) => {
      printResult(command, await own.call(`store.binding.${verb}`, options), describeBinding);
    });

  subcommand(binding, "show", "show what the store is bound to").action(calling("show"));

  binding
    .command("set")
    .description("refuse each process whose PALYRA_PROJECT and PALYRA_ENVIRONMENT are not these")
    .requiredOption("--project <name>")
    .requiredOption("--environment <name>")
    .addHelpText("after", example("palyra store binding set --project shop --environment production"))
    .action(calling("set"));

  subcommand(binding, "clear", "remove the binding that you name", "--project shop --environment production")
    .option("--project <name>")
    .option("--environment <name>")
    .option("--malformed", "remove one that cannot be read")
    .action(calling("clear"));
}

function describe({ id, bytes, version, binding, counts }: OutputOf<"store.info">): string {
  const holds = Object.entries(counts).map(([name, rows]) => `${name} ${rows.toLocaleString("en")}`);
  const lines = [`${id}: ${inMib(bytes)}, format ${version}`, `Rows: ${holds.join(", ")}`];
  return [printable(lines.join("\n")), describeBinding({ binding, malformed: false })].join("\n");
}

function describeBinding({ binding, malformed }: OutputOf<"store.binding.show">): string {
  if (binding) return printable(`Bound to the project ${binding.project}, environment ${binding.environment}.`);
  return malformed ? "The binding is malformed. Remove it with palyra store binding clear --malformed." : "Not bound.";
}

function inMib(bytes: number): string {
  return `${(bytes / 2 ** 20).toFixed(1)} MiB`;
}
