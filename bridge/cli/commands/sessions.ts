import { resolve } from "node:path";
import type { Command } from "commander";
import { choice } from "../../../core/base/choice.ts";
import { PalyraError, validate } from "../../../core/base/errors.ts";
import { printable } from "../../../core/base/text.ts";
import type { Session } from "../../../core/schema/records/session.ts";
import type { Checkpoint } from "../../../core/schema/workspace/result.ts";
import { withGateway } from "../connect.ts";
import { example, type GlobalOptions, type PageOptions, subcommand, withPageOptions } from "../options.ts";
import { type Columns, printPage, printResult, relativeTime, shortId } from "../output.ts";
import type { UndoOptions } from "../patches.ts";
import type { CompactOptions } from "../sessions/compact.ts";
import { withDoubtOptions, withUndoOptions } from "./patch.ts";

const COLUMNS: Columns<Session> = {
  ID: (session) => shortId(session.id),
  UPDATED: (session) => relativeTime(session.updated_at),
  KEY: (session) => session.key ?? "",
  FOLDER: (session) => session.cwd,
  TITLE: (session) => session.title ?? "",
};

const CHECKPOINT_COLUMNS: Columns<Checkpoint> = {
  ID: (checkpoint) => shortId(checkpoint.id),
  WHEN: (checkpoint) => relativeTime(checkpoint.created_at),
  FILES: ({ file_count, undone }) => (undone ? `${file_count}, undone` : String(file_count)),
  CONVERSATION: (checkpoint) => (checkpoint.in_conversation ? "in" : "left out"),
  PROMPT: (checkpoint) => checkpoint.prompt,
};

interface Named {
  id?: string;
}

export function addSessionCommands(program: Command): void {
  const sessions = subcommand(program, "sessions", "stored conversations", "list");

  withPageOptions(subcommand(sessions, "list", "list sessions, the latest first", "--cwd ."))
    .option("--cwd <folder>", "only those of this project")
    .action(({ cwd, ...page }: PageOptions & { cwd?: string }, command: Command) =>
      withGateway(command, async (gateway) => {
        const listed = await gateway.call("sessions.list", { cwd: cwd && resolve(cwd), ...page });
        printPage(command, listed, COLUMNS, "No sessions.");
      }),
    );

  withSessionName(subcommand(sessions, "show", "print a session's transcript", "main")).action(
    (name: string | undefined, { id = name }: Named, command: Command) =>
      withGateway(command, async (gateway) => {
        const { describeSession } = await import("../sessions/passages.ts");
        printResult(command, await gateway.call("sessions.export", named(id)), describeSession);
      }),
  );

  withSessionName(sessions.command("export"))
    .description("print all of a session, with its tools' output")
    .option("--format <format>", "json or markdown; json by default")
    .addHelpText("after", example("palyra sessions export main --format markdown > session.md"))
    .action((name: string | undefined, { id = name, format = "json" }: Named & { format?: string }, command: Command) =>
      withGateway(command, async (gateway) => {
        const isJson = validate(choice(["json", "markdown"]), format, "--format") === "json";
        const { events, ...session } = await gateway.call("sessions.export", named(id));
        if (isJson)
          return printResult(command, { ...session, events }, (all) => printable(JSON.stringify(all, null, 2)));
        const { toMarkdown } = await import("../sessions/passages.ts");
        printResult(command, { ...session, markdown: toMarkdown(session, events) }, ({ markdown }) => markdown);
      }),
    );

  sessions
    .command("search")
    .description("find the sessions in which all of these words were said, the latest first")
    .argument("<words...>")
    .option("--cwd <folder>", "only those of this project")
    .option("--limit <count>", "at most this many")
    .addHelpText("after", example("palyra sessions search flaky test"))
    .action((words: string[], { cwd, limit }: PageOptions & { cwd?: string }, command: Command) =>
      withGateway(command, async (gateway) => {
        const found = await gateway.call("sessions.search", {
          query: words.join(" "),
          cwd: cwd && resolve(cwd),
          limit,
        });
        printPage(command, found, COLUMNS, "No session has those words.");
      }),
    );

  withSessionName(sessions.command("rename"))
    .description("give a session a label, which lists show as its title")
    .argument("[label]")
    .addHelpText("after", example('palyra sessions rename 3f2a "Fix the build"'))
    .action((first: string | undefined, second: string | undefined, { id }: Named, command: Command) =>
      withGateway(command, async (gateway) => {
        const renamed = await gateway.call("sessions.rename", {
          ...named(id ?? first),
          label: (id ? first : second) ?? "",
        });
        printResult(command, renamed, () => `Renamed ${shortId(renamed.id)}.`);
      }),
    );

  withSessionName(sessions.command("delete"))
    .description("delete a session's conversation; its files and audit records stay")
    .addHelpText("after", example("palyra sessions delete 3f2a"))
    .action((name: string | undefined, options: Named, command: Command) =>
      withGateway(command, async (gateway) => {
        const { id } = await gateway.call("sessions.show", named(options.id ?? name));
        printResult(command, await gateway.call("sessions.delete", { id }), () => `Deleted ${shortId(id)}.`);
      }),
    );

  withPageOptions(withSessionName(sessions.command("checkpoints")))
    .description("list the points that a session can be rewound to: one before each run, the latest first")
    .addHelpText("after", example("palyra sessions checkpoints main"))
    .action((name: string | undefined, { id, ...page }: PageOptions & Named, command: Command) =>
      withGateway(command, async (gateway) => {
        const listed = await gateway.call("sessions.checkpoints", { ...named(id ?? name), ...page });
        printPage(command, listed, CHECKPOINT_COLUMNS, "This session has no runs.");
      }),
    );

  withUndoOptions(withSessionName(sessions.command("rewind")))
    .description("go back to just before a run")
    .option("--to <checkpoint>", "which run, if not the last")
    .option("--what <scope>", "files, conversation or both", "both")
    .addHelpText("after", example("palyra sessions rewind main --to 3f2a --what files --dry-run"))
    .action((name: string | undefined, options: UndoOptions & { to?: string; what: string }, command: Command) =>
      withGateway(command, async (gateway) => {
        const { describeRewind } = await import("../patches.ts");
        const { id = name, to, what, dryRun: dry_run, skipChanged: skip_changed, all } = options;
        const rewound = await gateway.call("sessions.rewind", { ...named(id), to, what, dry_run, skip_changed, all });
        printResult(command, rewound, describeRewind);
      }),
    );

  withSessionName(sessions.command("compact"))
    .description("summarise a session's conversation, to make room in the model's window")
    .option("--focus <text>", "what the summary must keep")
    .option("--model <provider/model>", "the model that writes it")
    .option("--preview", "say what would be done, and do nothing")
    .option("--undo", "take back the latest compaction")
    .addHelpText("after", example("palyra sessions compact main --preview"))
    .action((name: string | undefined, { id = name, ...options }: Named & CompactOptions, command: Command) =>
      withGateway(command, async (gateway) => {
        await (await import("../sessions/compact.ts")).compact(gateway, command, named(id), options);
      }),
    );

  withSessionName(sessions.command("reset"))
    .description("make the model forget a session's conversation; its transcript and files stay")
    .addHelpText("after", example("palyra sessions reset main"))
    .action((name: string | undefined, { id = name }: Named, command: Command) =>
      withGateway(command, async (gateway) => {
        const session = await gateway.call("sessions.reset", named(id));
        printResult(command, session, () => `Reset ${shortId(session.id)}.`);
      }),
    );

  withDoubtOptions(withSessionName(sessions.command("retry")))
    .description("rewind the last run, with its changes to files, and send its prompt again")
    .option("--model <provider/model>", "the model to use this time")
    .option("--keep-files", "leave the files as they are")
    .addHelpText("after", example("palyra sessions retry main --model anthropic/claude-opus-5-5"))
    .action((name: string | undefined, _, command: Command) =>
      withGateway(command, async (gateway) => {
        const { retry } = await import("../sessions/retry.ts");
        const options = command.optsWithGlobals<
          GlobalOptions & UndoOptions & { model?: string; keepFiles?: boolean }
        >();
        const { id = name, model, keepFiles, skipChanged: skip_changed, all, json = false } = options;
        await retry(gateway, { ...named(id), model, keep_files: keepFiles, skip_changed, all }, json);
      }),
    );

  withSessionName(sessions.command("branch"))
    .description("copy a conversation into a new session; the files stay as they are")
    .option("--at <run>", "the last run to copy, if not the latest")
    .option("--key <key>", "the new session's key")
    .option("--label <label>", "the new session's label")
    .addHelpText("after", example("palyra sessions branch main --at 3f2a --key second-try"))
    .action((name: string | undefined, { id = name, ...options }: Named, command: Command) =>
      withGateway(command, async (gateway) => {
        const branch = await gateway.call("sessions.branch", { ...named(id), ...options });
        const wayOn = `To continue it, pass --session-key ${JSON.stringify(branch.key)}.`;
        printResult(command, branch, () => printable(`Branched into ${shortId(branch.id)}. ${wayOn}`));
      }),
    );
}

function withSessionName(command: Command): Command {
  return command.argument("[session]", "its id, key or label").option("--id <session>", "the same");
}

function named(id: string | undefined): { id: string; cwd: string } {
  if (id === undefined) throw new PalyraError("invalid", 'Name a session. "palyra sessions list" shows them.');
  return { id, cwd: process.cwd() };
}
