import type { TriggerEvent } from "../schema/trigger.ts";
import type { Store } from "./store/store.ts";

export interface SystemEvent extends TriggerEvent {
  type: Extract<TriggerEvent["type"], `palyra.${string}`>;
}

/** Leaves an event for a scheduler, if any routine listens for its type. Call it in the transaction that it tells of. */
export function emitSystemEvent(
  store: Store,
  type: SystemEvent["type"],
  describe: () => Announcement | undefined,
): void {
  if (!store.get("SELECT 1 FROM triggers WHERE type = ?", type)) return;
  const described = describe();
  if (!described) return;
  const { project, ...event } = described;
  store.run("INSERT INTO system_events (project, event) VALUES (?, ?)", project, JSON.stringify({ type, ...event }));
}

/** Routines hear of what happens in their own workspace, and below it. */
type Announcement = Omit<SystemEvent, "type"> & { project: string };
