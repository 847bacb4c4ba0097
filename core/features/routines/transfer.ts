import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import { PalyraError, validate } from "../../base/errors.ts";
import type { Trigger } from "../../schema/trigger.ts";
import {
  DEFAULTS,
  Definition,
  DEFINITION_VERSION,
  type Routine,
  upgradeAllow,
  withEventConcurrency,
} from "./routine.ts";
import { definitionOf } from "./save.ts";
import { nextRun } from "./schedule/schedule.ts";
import { scheduleOf } from "./triggers/arm.ts";

const FORMAT = "palyra-routines";

/** A routine that could be anybody's: it has no folder, and its secrets are only named. */
export const Portable = Definition.omit({ workspace: true }).partial().required({ name: true, instructions: true });
export type Portable = z.output<typeof Portable>;

export const Bundle = z.object({
  format: z.literal(FORMAT),
  version: z.literal([1, DEFINITION_VERSION]),
  routines: z.array(Portable).max(10_000),
});

/** Defaults are left out, so that what is left can be read. So is a time that has passed, which no import would take. */
export function toBundle(routines: Routine[], now: number): z.output<typeof Bundle> {
  const isAhead = (trigger: Trigger): boolean =>
    trigger.type !== "cron" || nextRun(scheduleOf(trigger, now), now) !== undefined;
  const portable = routines.map((routine) =>
    withoutDefaults({ ...definitionOf(routine), triggers: routine.triggers.filter(isAhead) }),
  );
  return { format: FORMAT, version: DEFINITION_VERSION, routines: portable };
}

function withoutDefaults(definition: Definition): Portable {
  const { concurrency } = definition;
  // A policy that is written out also sets the one for events.
  const defaults = concurrency === DEFAULTS.concurrency ? DEFAULTS : { ...DEFAULTS, event_concurrency: concurrency };
  const differs = ([field, value]: [string, unknown]): boolean =>
    field !== "workspace" && !isDeepStrictEqual(value, defaults[field as keyof typeof DEFAULTS]);
  return Object.fromEntries(Object.entries(definition).filter(differs)) as Portable;
}

/** Takes an export, or one routine by itself. */
export function fromBundle(given: unknown): Portable[] {
  const { version } = z.object({ format: z.literal(FORMAT), version: z.number() }).safeParse(given).data ?? {};
  if (version !== undefined && version > DEFINITION_VERSION) {
    throw new PalyraError("unsupported", `A newer Palyra wrote this export (format ${version}). Update Palyra.`);
  }
  const routines =
    version === undefined ? [validate(Portable, given, "The routine")] : validate(Bundle, given, "The export").routines;
  return routines.map((routine) => ({
    ...DEFAULTS,
    ...withEventConcurrency(routine),
    allow: upgradeAllow(routine.allow ?? [], version ?? DEFINITION_VERSION),
  }));
}
