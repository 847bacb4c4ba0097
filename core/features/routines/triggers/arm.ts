import { timestamp } from "../../../base/clock.ts";
import type { Services } from "../../../platform/services.ts";
import { isPolled, type Trigger, type TriggerOf } from "../../../schema/trigger.ts";
import type { Routine } from "../routine.ts";
import { getRoutine } from "../routines.ts";
import { readAnyForm } from "../schedule/read.ts";
import { nextRun, type Schedule } from "../schedule/schedule.ts";

/** An interval counts from `now`. */
export function scheduleOf({ expression, timezone = "UTC" }: TriggerOf<"cron">, now: number): Schedule {
  return readAnyForm(expression, timezone, now);
}

/** Two triggers with one key are the same trigger, whatever their filters. */
export function keyOf(trigger: Trigger): string {
  if (trigger.type === "cron") return `${trigger.expression} ${trigger.timezone}`;
  if (trigger.type === "webhook") return `webhook ${trigger.name ?? ""}`;
  return isPolled(trigger) ? `${trigger.type} polled` : trigger.type;
}

/**
 * Makes the table match the routine. A trigger that stays keeps its next time, so that an edit loses no slot. A paused
 * routine still takes in events, since the user never chose to miss them.
 */
export function armTriggers({ store, clock }: Services, { id, enabled, paused_reason, triggers }: Routine): void {
  const armed = triggers.filter(({ type }) => enabled || (paused_reason !== null && type !== "cron"));
  const others = "DELETE FROM triggers WHERE routine_id = ? AND key NOT IN (SELECT value FROM json_each(?))";
  store.run(others, id, JSON.stringify(armed.map(keyOf)));
  // The filters may have changed.
  store.run("UPDATE triggers SET ignored = NULL WHERE routine_id = ?", id);
  for (const trigger of armed) {
    const schedule = trigger.type === "cron" ? scheduleOf(trigger, clock.now()) : undefined;
    const nextAt = schedule ? slotAfter(schedule, clock.now()) : isPolled(trigger) ? timestamp(clock) : null;
    const sql = "INSERT OR IGNORE INTO triggers (routine_id, key, type, state, next_at) VALUES (?, ?, ?, ?, ?)";
    store.run(sql, id, keyOf(trigger), trigger.type, schedule ? JSON.stringify(schedule) : null, nextAt);
  }
}

/** With a `pausedReason`, it is Palyra that disables it. */
export function setEnabled(services: Services, id: string, enabled: boolean, pausedReason?: string): Routine {
  const { store, clock } = services;
  return store.transaction(() => {
    const sql =
      "UPDATE routines SET enabled = ?, paused_reason = ?, failures_in_a_row = 0, updated_at = ? WHERE id = ?";
    store.run(sql, Number(enabled), pausedReason ?? null, timestamp(clock), id);
    const routine = getRoutine(store, id);
    armTriggers(services, routine);
    return routine;
  });
}

export function slotAfter(schedule: Schedule, time: number): string | null {
  const slot = nextRun(schedule, time);
  return slot === undefined ? null : new Date(slot).toISOString();
}
