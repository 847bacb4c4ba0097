import type { Command } from "commander";
import { lazily } from "../connect.ts";
import { example, parseTime, subcommand, withId } from "../options.ts";
import {
  addCommonCommands,
  addFromTemplate,
  addList,
  addRerun,
  authoring,
  EXECUTION,
  ROUTINE,
  running,
} from "../routines/commands.ts";
import { withPayloadFlags, withRoutineFlags, withWaitFlag } from "../routines/flags.ts";

const UPSERT = '--name nightly --schedule "every weekday at 9" --setup "npm ci" --prompt "Fix what is red."';

export function addRoutineCommands(program: Command): void {
  const routines = program
    .command("routines")
    .description("work that runs while you are away, and comes back as a patch")
    .addHelpText("after", example(`palyra routines upsert ${UPSERT}`));

  withRoutineFlags(
    withId(subcommand(routines, "upsert", "create a routine, or change what you name of one", UPSERT), ROUTINE),
  ).action(lazily(authoring, "upsert"));
  addList(routines, "list the routines");
  addCommonCommands(routines);
  addReviewCommands(routines);
  addEventCommands(routines);
  addAuthoringCommands(routines);
  addSecretCommands(routines);
}

function addReviewCommands(routines: Command): void {
  const onExecution = (name: string, description: string): Command =>
    withId(subcommand(routines, name, description, "3f2a"), EXECUTION);
  onExecution("review", "show an execution's summary, commands and diff; by default the latest that waits").action(
    lazily(running, "review"),
  );
  onExecution("apply", "merge its patch into your checkout")
    .option("--dry-run", "show the diff, and change nothing")
    .action(lazily(running, "apply"));
  onExecution("discard", "set its patch aside").action(lazily(running, "discard"));
  onExecution("continue", "go on from its conversation, in your checkout").action(lazily(running, "toChat"));
  onExecution("cancel", "stop an execution that waits or runs").action(lazily(running, "cancel"));
  addRerun(routines);
}

function addEventCommands(routines: Command): void {
  subcommand(routines, "tick", "run what is due, wait for it, and exit").action(lazily(running, "tick"));

  const dispatch = subcommand(
    routines,
    "dispatch",
    "give a routine an event",
    `nightly --trigger-payload '{"ticket": 12}'`,
  );
  withWaitFlag(withPayloadFlags(withId(dispatch, ROUTINE))).action(lazily(running, "dispatch"));

  subcommand(routines, "emit", "fire this folder's hook triggers, as from a git hook", "commit")
    .argument("<name>")
    .option("--payload <json>", "data for the model, or - for stdin")
    .action(lazily(running, "emit"));
}

function addAuthoringCommands(routines: Command): void {
  subcommand(routines, "schedule-preview", "show how a schedule is read, and its next times", '"every weekday at 9"')
    .argument("<phrase...>", "English, a cron expression, or one time")
    .option("--timezone <zone>", "an IANA name such as Europe/Prague, if not this machine's zone")
    .option("--from <time>", "as if it were this time now", parseTime)
    .option("--count <count>", "how many times to show (5)")
    .action(lazily(authoring, "previewSchedule"));

  subcommand(routines, "templates", "list routines to start from").action(lazily(authoring, "templates"));
  addFromTemplate(routines, "create-from-template");

  withId(
    subcommand(routines, "export", "write a routine, or all of this folder's, with no secret", "--file routines.json"),
    ROUTINE,
  )
    .option("--file <file>", "if not stdout")
    .action(lazily(authoring, "exportRoutines"));

  subcommand(
    routines,
    "import",
    "read routines into this folder; those of the same name are replaced",
    "--file routines.json",
  )
    .argument("[file]")
    .option("--file <file>", "the same")
    .option("--stdin", "read them from stdin")
    .option("--workspace <folder>", "if not the current folder")
    .option("--disabled", "so that you can read them before they run")
    .action(lazily(authoring, "importRoutines"));
}

function addSecretCommands(routines: Command): void {
  withId(subcommand(routines, "signing-secret", "print what signs a routine's webhooks, both ways", "nightly"), ROUTINE)
    .option("--rotate", "replace it first")
    .action(lazily(authoring, "signingSecret"));

  const secrets = subcommand(
    routines,
    "secrets",
    "keep the tokens and addresses that routines use",
    "set GITHUB_TOKEN",
  );
  const onSecret = (name: string, description: string): Command =>
    withId(subcommand(secrets, name, description, "GITHUB_TOKEN"), "its name");
  onSecret("set", "store a secret, which is typed or comes on stdin").action(lazily(authoring, "setSecret"));
  subcommand(secrets, "list", "list their names").action(lazily(authoring, "listSecrets"));
  onSecret("delete", "remove one").action(lazily(authoring, "deleteSecret"));
}

const ADD = '--name nightly --schedule "0 2 * * *" --prompt "Fix what is red."';

export function addCronCommands(program: Command): void {
  const cron = subcommand(program, "cron", "the routines that run on a schedule", `add ${ADD}`);

  withRoutineFlags(subcommand(cron, "add", "create one", ADD)).action(lazily(authoring, "addCron"));
  const update = subcommand(cron, "update", "change what you name of one", 'nightly --schedule "daily at 3"');
  withRoutineFlags(withId(update, ROUTINE)).action(lazily(authoring, "update"));
  addList(cron, "list them");
  addCommonCommands(cron);
}
