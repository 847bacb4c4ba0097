import type { Command } from "commander";
import type { OutputOf } from "../../../core/app/operations.ts";
import { displayPath } from "../../../core/base/paths.ts";
import { count, printable } from "../../../core/base/text.ts";
import { withGateway } from "../connect.ts";
import { EXIT_CODES } from "../exit.ts";
import { example, subcommand } from "../options.ts";
import { type Columns, printPage, printResult, relativeTime } from "../output.ts";

const COLUMNS: Columns<OutputOf<"cases.list">["items"][number]> = {
  FILE: ({ id }) => displayPath(process.cwd(), id),
  RECORDED: ({ recorded_at }) => (recorded_at ? relativeTime(recorded_at) : ""),
  STATUS: ({ status }) => status,
  PROMPT: ({ title }) => title,
};

export function addCaseCommands(program: Command): void {
  const cases = subcommand(program, "case", "save a run to a file, and replay it offline", "save last --out bug.json");

  subcommand(cases, "save", "write a run's replies and tool results to one redacted file", "last --out bug.json")
    .argument("<run>", "its id, or last")
    .option("--out <file>", "if not in .palyra/cases")
    .action((run: string, { out }: { out?: string }, command: Command) =>
      withGateway(command, async (gateway) => {
        printResult(command, await gateway.call("cases.save", { cwd: process.cwd(), run, out }), describeSaved);
      }),
    );

  cases
    .command("run")
    .description("replay a case through the loop, with no model and no effect, and show where it first diverges")
    .argument("<file>")
    .addHelpText("after", example("palyra case run bug.json"))
    .action((file: string, _, command: Command) =>
      withGateway(command, async (gateway) => {
        const replay = await gateway.call("cases.run", { cwd: process.cwd(), file });
        printResult(command, replay, describeReplay);
        if (replay.divergence) process.exitCode = EXIT_CODES.internal;
      }),
    );

  subcommand(cases, "list", "list the cases in a folder")
    .argument("[folder]", "if not .palyra/cases")
    .action((folder: string | undefined, _, command: Command) =>
      withGateway(command, async (gateway) => {
        printPage(command, await gateway.call("cases.list", { cwd: process.cwd(), folder }), COLUMNS, "No cases.");
      }),
    );
}

function describeSaved({ id, masked }: OutputOf<"cases.save">): string {
  const saved = `Saved ${displayPath(process.cwd(), id)}, with ${count(masked, "likely secret")} masked.`;
  return printable(`${saved} It holds the session's prompts and file contents: read it before you share it.`);
}

function describeReplay({ requests, calls, divergence }: OutputOf<"cases.run">): string {
  if (!divergence) return `Matched: ${count(requests, "request")} and ${count(calls, "tool call")}.`;
  const { seq, recorded, replayed } = divergence;
  return printable(`Diverged at event ${seq}.\n  Recorded: ${recorded}\n  Replayed: ${replayed}`);
}
