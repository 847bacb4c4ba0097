import type { Command } from "commander";
import { lazily } from "../connect.ts";
import { subcommand, withId } from "../options.ts";
import { addCommonCommands, addList, authoring, ROUTINE } from "../routines/commands.ts";
import { withRoutineFlags } from "../routines/flags.ts";

const ADD = '--name nightly --schedule "0 2 * * *" --prompt "Fix what is red."';

export function addCronCommands(program: Command): void {
  const cron = subcommand(program, "cron", "the routines that run on a schedule", `add ${ADD}`);

  withRoutineFlags(subcommand(cron, "add", "create one", ADD)).action(lazily(authoring, "addCron"));
  const update = subcommand(cron, "update", "change what you name of one", 'nightly --schedule "daily at 3"');
  withRoutineFlags(withId(update, ROUTINE)).action(lazily(authoring, "update"));
  addList(cron, "list them");
  addCommonCommands(cron);
}
