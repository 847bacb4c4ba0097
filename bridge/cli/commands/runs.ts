import { type Command, Option } from "commander";
import { PalyraError } from "../../../core/base/errors.ts";
import { count, excerpt } from "../../../core/base/text.ts";
import type { RunRecord } from "../../../core/schema/records/session.ts";
import { stateOfWait } from "../../../core/schema/wait-wording.ts";
import { withGateway } from "../connect.ts";
import {
  example,
  type PageOptions,
  parseDuration,
  parseTime,
  subcommand,
  withDsnOption,
  withId,
  withPageOptions,
} from "../options.ts";
import { type Columns, printPage, printResult, relativeTime, shortId } from "../output.ts";

const COLUMNS: Columns<RunRecord> = {
  ID: (run) => shortId(run.id),
  SESSION: (run) => shortId(run.session_id),
  STARTED: (run) => relativeTime(run.started_at),
  STATUS: (run) => (run.wait ? stateOfWait(run.wait) : run.status),
  MODEL: (run) => run.model,
  PROMPT: (run) => run.title,
};

const REASON_LENGTH = 240;

const QUARANTINE_COLUMNS: Columns<RunRecord> = {
  ID: (run) => shortId(run.id),
  STARTED: (run) => relativeTime(run.started_at),
  PROMPT: (run) => excerpt(run.title, 30),
  REASON: (run) => run.quarantine ?? "",
};

export function addRunCommands(program: Command): void {
  const runs = subcommand(program, "runs", "each prompt with the work that followed it", "list").alias("turns");

  withPageOptions(subcommand(runs, "list", "list runs, the latest first", "--status running"))
    .option("--session <session>", "only those of the session with this id, key or label")
    .option("--status <status>", "running, waiting, done, failed, cancelled, blocked or interrupted")
    .option("--query <words>", "only those in which all these words were said")
    .option("--since <time>", "from this time, date or duration ago", parseTime)
    .action((options: PageOptions & { session?: string; status?: string }, command: Command) =>
      withGateway(command, async (gateway) => {
        printPage(command, await gateway.call("runs.list", { ...options, cwd: process.cwd() }), COLUMNS, "No runs.");
      }),
    );

  withId(subcommand(runs, "inspect", "show how a run went, what it cost and what it did", "3f2a")).action(
    (name: string | undefined, { id = name }: { id?: string }, command: Command) =>
      withGateway(command, async (gateway) => {
        const { describeRun } = await import("../sessions/passages.ts");
        printResult(command, await gateway.call("runs.inspect", named(id)), describeRun);
      }),
  );

  withId(subcommand(runs, "cancel", "stop a run, whichever process has it", "3f2a")).action(
    (name: string | undefined, { id = name }: { id?: string }, command: Command) =>
      withGateway(command, async (gateway) => {
        const run = await gateway.call("runs.cancel", named(id));
        printResult(command, run, () => `Run ${shortId(run.id)} is ${run.status}.`);
        if (run.status !== "running") return;
        throw new PalyraError("precondition", "Its process may be suspended. The run will stop when that wakes.");
      }),
  );

  withPageOptions(subcommand(runs, "list-quarantined", "list the runs that were cut off too often on workers")).action(
    (options: PageOptions, command: Command) =>
      withGateway(command, async (gateway) => {
        const page = await gateway.call("runs.list", { ...options, quarantined: true });
        printPage(command, page, QUARANTINE_COLUMNS, "No run is quarantined.", REASON_LENGTH);
      }),
  );

  withId(subcommand(runs, "requeue", "run a quarantined run over, from the same commit", "3f2a")).action(
    (name: string | undefined, { id = name }: { id?: string }, command: Command) =>
      withGateway(command, async (gateway) => {
        const execution = await gateway.call("runs.requeue", named(id));
        printResult(command, execution, (queued) => `Queued it as execution ${shortId(queued.id)}.`);
      }),
  );

  withDsnOption(runs.command("gc"))
    .description("delete the sessions that have had no run for a while; the audit and usage stay")
    .addOption(
      new Option("--older-than <duration>", "how long").argParser(parseDuration).default(parseDuration("30d"), "30d"),
    )
    .option("--dry-run", "count them, and delete nothing")
    .addHelpText("after", example("palyra runs gc --older-than 90d --dry-run"))
    .action(({ olderThan, dryRun }: { olderThan: number; dryRun?: boolean }, command: Command) =>
      withGateway(command, async (gateway) => {
        const result = await gateway.call("runs.gc", { older_than_ms: olderThan, dry_run: dryRun });
        const counts = `${count(result.sessions, "session")} with ${count(result.runs, "run")}`;
        const more = result.executions > 0 ? `, and ${count(result.executions, "execution")} of routines` : "";
        const lines = [`${dryRun ? "Would delete" : "Deleted"} ${counts}${more}.`];
        if (result.unarchived_sessions > 0) {
          const kept = `${dryRun ? "Would keep" : "Kept"} ${count(result.unarchived_sessions, "session")}`;
          lines.push(`${kept} still to be archived. Run: palyra db archive`);
        }
        printResult(command, result, () => lines.join("\n"));
      }),
    );
}

function named(id: string | undefined): { id: string } {
  if (id === undefined) throw new PalyraError("invalid", 'Name a run. "palyra runs list" shows them.');
  return { id };
}
