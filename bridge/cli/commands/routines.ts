import type { Command } from "commander";
import { lazily } from "../connect.ts";
import { example, parseTime, subcommand, withId, withPageOptions } from "../options.ts";
import { printPage, printResult } from "../output.ts";
import { withPayloadFlags, withRoutineFlags, withWaitFlag } from "../routines/flags.ts";

const authoring = (): Promise<typeof import("../routines/authoring.ts")> => import("../routines/authoring.ts");
const running = (): Promise<typeof import("../routines/running.ts")> => import("../routines/running.ts");

const ROUTINE = "the routine's name or id";
const EXECUTION = "the execution's id, or the start of it";

function addList(group: Command, description: string): void {
  withPageOptions(subcommand(group, "list", description))
    .option("--workspace <folder>", "only those of this folder")
    .action(lazily(authoring, "list"));
}

function addLogs(group: Command, name: string): void {
  withId(withPageOptions(subcommand(group, name, "list executions, the latest first", "--status failed")), ROUTINE)
    .option("--status <status>", "only those with this status")
    .option("--waiting", "only those whose patch waits for a review")
    .option("--workspace <folder>", "only those of this folder")
    .action(lazily(running, "logs"));
}

/** Those that `routines` and `cron` share. */
function addCommonCommands(group: Command): void {
  const onRoutine = (name: string, description: string): Command =>
    withId(subcommand(group, name, description, "nightly"), ROUTINE);
  onRoutine("show", "show a routine, with its next times").action(lazily(authoring, "show"));
  onRoutine("status", "how the scheduler stands, or one routine").action(lazily(authoring, "status"));
  onRoutine("enable", "let it start by itself, also after a pause")
    .option("--skip-waiting", "skip the events that wait, and do not run them")
    .action(lazily(authoring, "setEnabled"));
  onRoutine("disable", "keep it from starting by itself").action(lazily(authoring, "setEnabled"));
  onRoutine("delete", "remove a routine; its history stays").action(lazily(authoring, "remove"));
  withWaitFlag(onRoutine("run-now", "run it now, and wait for its result")).action(lazily(running, "runNow"));
  addLogs(group, "logs");
}

function addRerun(group: Command): void {
  const rerun = subcommand(group, "rerun", "run an execution's event again, also a skipped one's", "3f2a");
  withWaitFlag(withId(rerun, EXECUTION)).action(lazily(running, "rerun"));
}

function addFromTemplate(group: Command, name: string): void {
  const command = subcommand(
    group,
    name,
    "create a routine from a template; flags go on top of it",
    'fix-red --setup "npm ci"',
  );
  withRoutineFlags(withId(command, "the template").option("--template <template>", "the same")).action(
    lazily(authoring, "fromTemplate"),
  );
}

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
    .option("--markers", "leave conflicts as markers in the files, for you to resolve")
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

const CREATE = '--name triage --trigger alert --instructions "Find the cause." --action openIssue --destination slack';

export function addAutomationCommands(program: Command): void {
  const automation = subcommand(program, "automation", "routines that answer events", `create ${CREATE}`);
  withRoutineFlags(subcommand(automation, "create", "create one", CREATE)).action(lazily(authoring, "create"));
  subcommand(automation, "catalog", "list the triggers, actions and destinations").action(lazily(authoring, "catalog"));
  addFromTemplate(automation, "from-template");
  addList(automation, "list the routines");
  const trigger = subcommand(automation, "trigger", "give one an event", `triage --payload '{"disk": "full"}'`);
  withWaitFlag(withPayloadFlags(withId(trigger, ROUTINE))).action(lazily(running, "dispatch"));
  addLogs(automation, "executions");
  withId(subcommand(automation, "execution", "show one execution", "3f2a"), EXECUTION).action(
    lazily(running, "execution"),
  );
  addRerun(automation);

  const skill = subcommand(program, "skill", "what a routine's --tool can name", "list");
  subcommand(skill, "list", "list the tools, and this folder's skills").action(lazily(authoring, "skills"));
  addApiCommands(subcommand(program, "api", "the operations behind the commands", "describe routines.upsert"));
}

function addApiCommands(api: Command): void {
  const load = (): Promise<typeof import("../../../core/app/describe.ts")> => import("../../../core/app/describe.ts");
  subcommand(api, "list", "list the operations").action(async (_, command: Command) => {
    const page = { items: await (await load()).listOperations(), next: null };
    printPage(command, page, { OPERATION: ({ id }) => id, ACCESS: ({ access }) => access }, "None.");
  });
  subcommand(api, "describe", "print an operation's input and output as JSON Schema", "routines.upsert")
    .argument("<operation...>")
    .action(async (words: string[], _, command: Command) => {
      printResult(command, await (await load()).describeOperation(words.join(" ")), (found) =>
        JSON.stringify(found, null, 2),
      );
    });
}
