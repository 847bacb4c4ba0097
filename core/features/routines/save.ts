import { randomUUID } from "node:crypto";
import { isAbsolute } from "node:path";
import type * as z from "zod";
import { timestamp } from "../../base/clock.ts";
import { PalyraError } from "../../base/errors.ts";
import { assertFolder, isFolder, projectOf } from "../../base/project.ts";
import type { Services } from "../../platform/services.ts";
import type { Store } from "../../platform/store/store.ts";
import type { Trigger } from "../../schema/trigger.ts";
import { validateRule } from "../../services/approvals/evaluate.ts";
import { type Actor, appendAudit } from "../../services/audit/log.ts";
import { assertOffered } from "../../services/sessions/sessions.ts";
import type { RoutineAction } from "./actions/action.ts";
import { assertBase } from "./clone/clone.ts";
import { type Destination, withoutSecretAddress } from "./destinations/destination.ts";
import { resumeQueue, skipWaiting } from "./executions/queue.ts";
import { type ExecutionRow } from "./executions/rows.ts";
import { stopExecution } from "./executions/stop.ts";
import { resolveTools } from "./executions/run-policy.ts";
import { DEFAULTS, Definition, type QuietHours, type Routine, toRule, withEventConcurrency } from "./routine.ts";
import { getRoutine, isIdTaken, routineNamed, writeRoutine } from "./routines.ts";
import { readSchedule } from "./schedule/read.ts";
import { expressionOf } from "./schedule/schedule.ts";
import { ownTimeZone, readTimeZone } from "./schedule/time-zone.ts";
import { armTriggers, keyOf, setEnabled } from "./triggers/arm.ts";

export const RoutineChange = Definition.partial();
export type RoutineChange = z.output<typeof RoutineChange>;

/** A routine that has been checked, and is not yet stored. */
export interface Draft {
  id: string;
  definition: Definition;
  isNew: boolean;
}

/** What `change` leaves out stays as it was in `before`, or has its default. */
export async function draftRoutine(
  services: Services,
  change: RoutineChange,
  before?: Routine,
  id?: string,
): Promise<Draft> {
  const given = Object.fromEntries(Object.entries<unknown>(change).filter(([, value]) => value !== undefined));
  const whole = { ...DEFAULTS, ...(before && definitionOf(before)), ...withEventConcurrency(given) } as Definition;
  const missing = (["name", "instructions", "workspace"] as const).filter((field) => !whole[field]);
  if (missing.length > 0) throw new PalyraError("invalid", `A new routine needs its ${missing.join(" and its ")}.`);
  if (!before && id !== undefined && !/^\w[\w.-]{0,63}$/.test(id)) {
    throw new PalyraError(
      "invalid",
      `"${id}" is no routine, and as a new id it must be one word of up to 64 characters.`,
    );
  }
  const definition = await checkDefinition(services, whole, before);
  const draft = { id: before?.id ?? id ?? randomUUID(), definition, isNew: !before };
  assertFree(services, draft);
  return draft;
}

export function storeRoutine(services: Services, actor: Actor, draft: Draft): Routine {
  const { store } = services;
  return store.durably(() => {
    assertFree(services, draft);
    assertNotUnderWayElsewhere(store, draft);
    const destinations = draft.definition.destinations.map((one) => withoutSecretAddress(services, one));
    const definition = { ...draft.definition, destinations };
    writeRoutine(services, draft.id, definition, actor.principal);
    const routine = getRoutine(store, draft.id);
    armTriggers(services, routine);
    if (routine.enabled) resumeQueue(services, routine);
    followMove(store, routine);
    appendAudit(services, actor, {
      event: "routine.saved",
      subject_type: "routine",
      subject: routine.name,
      input: routine,
    });
    return routine;
  });
}

/** Its history stays, with any patch that waits for a review. */
export function deleteRoutine(services: Services, actor: Actor, { id, name }: Routine): void {
  const { store, clock } = services;
  store.durably(() => {
    setEnabled(services, id, false);
    store.run("UPDATE routines SET deleted_at = ? WHERE id = ?", timestamp(clock), id);
    const reason = "The routine was deleted.";
    skipWaiting(services, id, reason);
    const begun = "SELECT * FROM executions WHERE routine_id = ? AND status IN ('running', 'waiting')";
    for (const row of store.all<ExecutionRow>(begun, id)) stopExecution(services, row, reason);
    appendAudit(services, actor, { event: "routine.deleted", subject_type: "routine", subject: name, input: { id } });
  });
}

export function definitionOf(routine: Routine): Definition {
  return Object.fromEntries(Definition.keyof().options.map((field) => [field, routine[field]])) as Definition;
}

/** The patches of a folder that has been moved apply in its new place. */
function followMove(store: Store, { id, workspace }: Routine): void {
  const folders = store.all<{ folder: string }>(
    "SELECT DISTINCT workspace AS folder FROM executions WHERE routine_id = ?",
    id,
  );
  for (const { folder } of folders.filter((row) => !isFolder(row.folder))) {
    store.run(
      "UPDATE executions SET workspace = ? WHERE routine_id = ? AND workspace = ?",
      projectOf(workspace),
      id,
      folder,
    );
  }
}

/** An execution that is resumed reads its routine again, and would take one project's patch to the other's remote. */
function assertNotUnderWayElsewhere(store: Store, { id, definition }: Draft): void {
  const sql = "SELECT * FROM executions WHERE routine_id = ? AND status IN ('running', 'waiting') AND workspace <> ?";
  const row = store
    .all<ExecutionRow>(sql, id, projectOf(definition.workspace))
    .find(({ workspace }) => isFolder(workspace));
  if (!row) return;
  const wayOut = `Wait for its end, or stop it: palyra routines cancel ${row.id.slice(0, 8)}`;
  throw new PalyraError(
    "precondition",
    `The routine has an execution that is under way in ${row.workspace}. ${wayOut}`,
  );
}

function assertFree({ store }: Services, { id, definition: { workspace, name }, isNew }: Draft): void {
  if (isNew && isIdTaken(store, id)) {
    throw new PalyraError("precondition", `The id ${id} is that of a deleted routine, whose history keeps it.`);
  }
  const other = routineNamed(store, workspace, name);
  if (!other || other.id === id) return;
  const wayOut = "Choose another name, or change that one with palyra routines upsert.";
  throw new PalyraError("precondition", `${workspace} has a routine named "${other.name}" already. ${wayOut}`);
}

/** Refuses now what would fail at night, and returns the definition in its lasting form. */
export async function checkDefinition(services: Services, given: Definition, before?: Definition): Promise<Definition> {
  const { workspace, mode, allow, copy, actions, destinations } = given;
  assertFolder(projectOf(workspace));
  assertOffered(services, mode);
  for (const rule of allow) await validateRule(toRule(rule));
  await resolveTools(services, given);
  if (given.base !== before?.base)
    await assertBase({ services, signal: new AbortController().signal }, workspace, given.base);
  const outside = copy.find((glob) => isAbsolute(glob) || glob.split(/[\\/]/).includes(".."));
  if (outside) refuse(`copy: ${outside} is not inside the workspace. Give a path from its root.`);
  actions.forEach(checkAction);
  destinations.forEach(checkDestination);

  const kept = new Set(before?.triggers.map(keyOf));
  const now = services.clock.now();
  const triggers = given.triggers.map((trigger) => (kept.has(keyOf(trigger)) ? trigger : settle(trigger, now)));
  assertDistinct(triggers);
  const zone = triggers.find((trigger) => trigger.type === "cron")?.timezone;
  return { ...given, triggers, quiet_hours: given.quiet_hours && settleQuietHours(given.quiet_hours, zone) };
}

function settle(trigger: Trigger, now: number): Trigger {
  if (trigger.type !== "cron") return trigger;
  const timezone = readTimeZone(trigger.timezone ?? ownTimeZone());
  return { ...trigger, expression: expressionOf(readSchedule(trigger.expression, timezone, now)), timezone };
}

function settleQuietHours({ start, end, timezone }: QuietHours, scheduleZone: string | undefined): QuietHours {
  const hours = { start: start.padStart(5, "0"), end: end.padStart(5, "0") };
  if (hours.start === hours.end) refuse("The quiet hours start and end at the same time.");
  return { ...hours, timezone: readTimeZone(timezone ?? scheduleZone ?? ownTimeZone()) };
}

function assertDistinct(triggers: Trigger[]): void {
  const names = triggers.map((one) => (one.type === "cron" || one.type === "webhook" ? keyOf(one) : one.type));
  const twice = triggers.find((_, index) => names.indexOf(names[index] ?? "") !== index);
  if (twice?.type === "cron") refuse(`The schedule "${twice.expression}" is given twice.`);
  if (twice?.type === "webhook") refuse("Two webhook triggers need different names.");
  if (twice) refuse(`The trigger ${twice.type} is given twice. Only cron and webhook can be; a filter takes a list.`);
}

function checkAction(action: RoutineAction): void {
  if (action.type !== "rollbackDeployment" || Boolean(action.command) !== Boolean(action.workflow)) return;
  refuse("The action rollbackDeployment needs either a command or a workflow.");
}

function checkDestination(destination: Destination): void {
  if (destination.type === "email" || destination.type === "channel") return;
  const { type, url, url_secret } = destination;
  if (url && url_secret) refuse(`The destination ${type} takes url or url_secret, and not both.`);
  if (type === "webhook" && !url && !url_secret) refuse("The destination webhook needs a url.");
}

function refuse(message: string): never {
  throw new PalyraError("invalid", message);
}
