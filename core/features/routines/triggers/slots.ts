import { timestamp } from "../../../base/clock.ts";
import type { Services } from "../../../platform/services.ts";
import { enqueue } from "../executions/enqueue.ts";
import { getRoutine } from "../routines.ts";
import { lastRun, type Schedule } from "../schedule/schedule.ts";
import { slotAfter } from "./arm.ts";

/** A slot is missed once it is this old. Until then it is only late, as under a `tick` that cron runs each minute. */
const GRACE_MS = 5 * 60_000;
/** Few enough that the first of a crowd starts at once, and that other processes get the store in between. */
const BATCH = 50;
const DUE = `SELECT * FROM triggers WHERE type = 'cron' AND next_at <= ? ORDER BY next_at LIMIT ${BATCH}`;

interface Row {
  routine_id: string;
  key: string;
  state: string;
  next_at: string;
}

/**
 * Turns some of the slots that were due by `time` into executions, and returns their ids, or nothing once there are no
 * more. One transaction takes a slot and moves its trigger on, so it runs once however many schedulers look.
 */
export function fireSlots(services: Services, time = timestamp(services.clock)): string[] | undefined {
  const { store } = services;
  if (!store.get(DUE, time)) return undefined;
  return store.transaction(() => store.all<Row>(DUE, time).flatMap((row) => fire(services, row, Date.parse(time))));
}

/** However many slots have passed, only the latest runs. The history says what became of the others. */
function fire(services: Services, { routine_id, key, state, next_at: first }: Row, now: number): string[] {
  const { store } = services;
  const routine = getRoutine(store, routine_id);
  const schedule = JSON.parse(state) as Schedule;
  store.run(
    "UPDATE triggers SET next_at = ? WHERE routine_id = ? AND key = ?",
    slotAfter(schedule, now),
    routine_id,
    key,
  );

  const slot = (dueAt: string, reason: string, skip?: string): string[] => {
    const stored = enqueue(services, routine, { type: "cron", reason, dedupe_key: `slot ${dueAt}` }, { dueAt, skip });
    return stored.duplicate ? [] : [stored.id];
  };
  const latest = new Date(lastRun(schedule, Date.parse(first), now)).toISOString();
  const isMissed = now - Date.parse(latest) > GRACE_MS;
  if (latest === first && !isMissed) return slot(latest, "On schedule");

  const missed = latest === first ? `its time, ${first}` : `its times since ${first}`;
  if (routine.misfire === "catch-up") return slot(latest, `A catch-up, as it missed ${missed}`);
  const skip = `It missed ${missed}, with no scheduler awake, and its misfire policy is skip.`;
  if (isMissed) return slot(latest, "On schedule", skip);
  return [...slot(first, "On schedule", skip), ...slot(latest, "On schedule")];
}
