import { randomUUID } from "node:crypto";
import type * as z from "zod";
import { timestamp } from "../../base/clock.ts";
import { PalyraError } from "../../base/errors.ts";
import { isFolder, projectOf } from "../../base/project.ts";
import type { Services } from "../../platform/services.ts";
import type { Store } from "../../platform/store/store.ts";
import { type Actor, appendAudit } from "../../services/audit/log.ts";
import { checkDefinition } from "./check.ts";
import { withoutSecretAddress } from "./destinations/address.ts";
import { resumeQueue, skipWaiting } from "./executions/queue.ts";
import { askToStop } from "./executions/rows.ts";
import { DEFAULTS, Definition, type Routine, withEventConcurrency } from "./routine.ts";
import { getRoutine, isIdTaken, routineNamed, writeRoutine } from "./routines.ts";
import { armTriggers, setEnabled } from "./triggers/arm.ts";

export const Change = Definition.partial();
export type Change = z.output<typeof Change>;

/** A routine that has been checked, and is not yet stored. */
export interface Draft {
  id: string;
  definition: Definition;
  isNew: boolean;
}

/** What `change` leaves out stays as it was in `before`, or has its default. */
export async function draftRoutine(services: Services, change: Change, before?: Routine, id?: string): Promise<Draft> {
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
    const running = "SELECT id FROM executions WHERE routine_id = ? AND status = 'running'";
    for (const execution of store.all<{ id: string }>(running, id)) askToStop(store, execution.id, reason);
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

function assertFree({ store }: Services, { id, definition: { workspace, name }, isNew }: Draft): void {
  if (isNew && isIdTaken(store, id)) {
    throw new PalyraError("precondition", `The id ${id} is that of a deleted routine, whose history keeps it.`);
  }
  const other = routineNamed(store, workspace, name);
  if (!other || other.id === id) return;
  const wayOut = "Choose another name, or change that one with palyra routines upsert.";
  throw new PalyraError("precondition", `${workspace} has a routine named "${other.name}" already. ${wayOut}`);
}
