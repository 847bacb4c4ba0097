import { PalyraError } from "../../../base/errors.ts";
import type { Services } from "../../../platform/services.ts";
import type { TriggerEvent } from "../../../schema/trigger.ts";
import { enqueue } from "../executions/enqueue.ts";
import { findRow } from "../executions/rows.ts";
import type { Routine } from "../routine.ts";
import { liveRoutine, routineNamed } from "../routines.ts";
import type { ActionOf, Preparation, Stage } from "./action.ts";

const INSTRUCTIONS = `An earlier run looked into this project, and its report is attached. \
Confirm what it found, fix the cause with the smallest change that does so, and run the tests.`;

export function prepareAutofix(stage: Stage, { routine: name }: ActionOf<"queueAutofix">): Preparation {
  const { id, services, routine, event, summary } = stage;
  const fixer = name === undefined ? routine : findFixer(services, routine.workspace, name);
  return {
    summary: `Queue an autofix for "${fixer.name}"`,
    async perform() {
      const payload = { report: summary, about: event.payload };
      const reason = `An autofix for what ${routine.name} found`;
      const queued = enqueue(services, fixer, { type: "autofix", reason, payload, origin: id, github: event.github });
      return { detail: `Queued execution ${queued.id.slice(0, 8)}.` };
    },
  };
}

export function findFixer({ store }: Services, workspace: string, name: string): Routine {
  const fixer = routineNamed(store, workspace, name) ?? liveRoutine(store, name);
  if (fixer) return fixer;
  throw new PalyraError(
    "not_found",
    `queueAutofix names the routine "${name}", and ${workspace} has none of that name.`,
  );
}

/** A routine that fixes its own finding has another task then, and does not report that finding a second time. */
export function asAutofix({ store }: Services, routine: Routine, { type, origin = "" }: TriggerEvent): Routine {
  if (type !== "autofix" || findRow(store, origin)?.routine_id !== routine.id) return routine;
  const actions = routine.actions.filter((action) => action.type === "submitPr");
  return {
    ...routine,
    instructions: INSTRUCTIONS,
    tools: [],
    mode: routine.mode === "plan" ? "auto" : routine.mode,
    actions,
  };
}
