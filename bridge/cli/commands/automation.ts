import type { Command } from "commander";
import { lazily } from "../connect.ts";
import { example, subcommand, withId } from "../options.ts";
import { printPage, printResult } from "../output.ts";
import {
  addFromTemplate,
  addList,
  addLogs,
  addRerun,
  authoring,
  EXECUTION,
  ROUTINE,
  running,
} from "../routines/commands.ts";
import { withPayloadFlags, withRoutineFlags, withWaitFlag } from "../routines/flags.ts";

const CREATE = '--name triage --trigger alert --instructions "Find the cause." --action openIssue --destination slack';

export function addAutomationCommands(program: Command): void {
  const group = (name: string, description: string, words: string): Command =>
    program
      .command(name)
      .description(description)
      .addHelpText("after", example(`palyra ${name} ${words}`));

  const automation = group("automation", "routines that answer events", `create ${CREATE}`);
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

  const skill = group("skill", "what a routine's --tool can name", "list");
  subcommand(skill, "list", "list the tools, and this folder's skills").action(lazily(authoring, "skills"));
  addApiCommands(group("api", "the operations behind the commands", "describe routines.upsert"));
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
