import { contains } from "../../../base/paths.ts";
import { projectOf } from "../../../base/project.ts";
import type { Services } from "../../../platform/services.ts";
import type { Store } from "../../../platform/store/store.ts";
import type { TriggerEvent } from "../../../schema/trigger.ts";
import { enqueue, type Enqueued } from "../executions/enqueue.ts";
import type { Routine } from "../routine.ts";
import { getRoutine } from "../routines.ts";
import { keyOf } from "./arm.ts";
import { fires, whyWriterIsIgnored } from "./event.ts";

/** Stores the event as an execution, if one of the routine's triggers lets it through. */
export function offer(services: Services, routine: Routine, event: TriggerEvent): Enqueued | undefined {
  return routine.triggers.some((trigger) => fires(trigger, event)) ? enqueue(services, routine, event) : undefined;
}

/**
 * For an event that the routine did not take. If that is only because of who wrote it, which the user may not expect,
 * this keeps the reason for `routines show`, and returns it.
 */
export function noteIgnoredWriter({ store }: Services, routine: Routine, event: TriggerEvent): string | undefined {
  for (const trigger of routine.triggers) {
    const reason = whyWriterIsIgnored(trigger, event);
    if (!reason) continue;
    store.run("UPDATE triggers SET ignored = ? WHERE routine_id = ? AND key = ?", reason, routine.id, keyOf(trigger));
    return reason;
  }
  return undefined;
}

/** Offers the event to each enabled or paused routine whose workspace holds the folder `project`. */
export function offerWithin(services: Services, project: string, event: TriggerEvent): Enqueued[] {
  return routinesFiredBy(services.store, event)
    .filter(({ workspace }) => contains(projectOf(workspace), project))
    .map((routine) => enqueue(services, routine, event));
}

/** The enabled or paused routines, of any workspace, that have a trigger which lets the event through. */
export function routinesFiredBy(store: Store, event: TriggerEvent): Routine[] {
  return store
    .all<{ id: string }>("SELECT DISTINCT routine_id AS id FROM triggers WHERE type = ?", event.type)
    .map(({ id }) => getRoutine(store, id))
    .filter(({ triggers }) => triggers.some((trigger) => fires(trigger, event)));
}

/** Offers what Palyra's own processes have announced. Returns the ids of the executions. */
export function fireSystemEvents(services: Services): string[] {
  const { store } = services;
  if (!store.get("SELECT 1 FROM system_events")) return [];
  return store.transaction(() =>
    store
      .all<{ seq: number; project: string; event: string }>("DELETE FROM system_events RETURNING *")
      .sort((a, b) => a.seq - b.seq)
      .flatMap(({ project, event }) => offerWithin(services, project, JSON.parse(event) as TriggerEvent))
      .map(({ id }) => id),
  );
}
