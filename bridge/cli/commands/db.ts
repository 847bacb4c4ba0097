import type { Command } from "commander";
import { lazily, withOwnGateway } from "../connect.ts";
import { example, subcommand, withDsnOption } from "../options.ts";

export function addDbCommands(program: Command): void {
  const load = (): Promise<typeof import("../archive.ts")> => import("../archive.ts");
  const db = program
    .command("db")
    .description("the Postgres archive of finished runs")
    .addHelpText("after", example("palyra db archive --postgres-dsn postgres://palyra@localhost/palyra"));

  withDsnOption(db.command("migrate"))
    .description("create the archive's tables, or bring them up to date")
    .addHelpText("after", example("palyra db migrate --postgres-dsn postgres://palyra@localhost/palyra"))
    .action(lazily(load, "migrate", withOwnGateway));

  withDsnOption(db.command("check"))
    .description("show whether the archive can be used, and what is still to be copied")
    .addHelpText("after", example("palyra db check --json"))
    .action(lazily(load, "check", withOwnGateway));

  withDsnOption(subcommand(db, "archive", "copy the finished runs that the archive lacks", "&& palyra runs gc")).action(
    lazily(load, "archive", withOwnGateway),
  );

  withDsnOption(program.command("reproject"))
    .description("rebuild the archive's read tables, at the prices now in force")
    .argument("[run]", "only this run: its id, or the start of it")
    .option("--run-id <run>", "only this run, as a flag")
    .addHelpText("after", example("palyra reproject --run-id 3f2a"))
    .action(lazily(load, "reproject", withOwnGateway));
}
