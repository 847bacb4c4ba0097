import { timestamp, UNIT_MS } from "../../../base/clock.ts";
import { advanceAttempts } from "../../../platform/outbox/outbox.ts";
import type { Services } from "../../../platform/services.ts";
import { lastRunEvent } from "../../../services/sessions/journal.ts";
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

/** Their next time was worked out at a time that is yet to come: when they were saved, or at their last slot. */
const ARMED_AHEAD = `SELECT routine_id, key, state, next_at FROM triggers WHERE type = 'cron' AND next_at > ?1 AND (
  (SELECT updated_at FROM routines WHERE id = routine_id) > ?1 OR EXISTS (SELECT 1 FROM executions
    WHERE executions.routine_id = triggers.routine_id AND dedupe_key > 'slot ' || ?1 AND dedupe_key < 'slot!'))`;

const WAITING_AHEAD = `SELECT id, due_at, start_at FROM executions
  WHERE status IN ('pending', 'delayed') AND NOT queued AND start_at > ?1 AND due_at > ?1`;

const TIMED_WAITS = `SELECT id, run_id FROM executions
  WHERE status = 'waiting' AND resume_at > ? AND run_id IS NOT NULL AND wait ->> 'approval_id' IS NULL`;

/** Past the longest pause between two polls, and between two tries at a delivery. */
const LONGEST_PAUSE_MS = UNIT_MS.day;

interface Armed {
  routine_id: string;
  key: string;
  state: string;
  next_at: string;
}

/**
 * Brings forward what was planned before the clock was set back, which would otherwise wait until it had caught up.
 * A slot that has run is known by its key, and does not run again.
 */
export function replanAfterSetBack(services: Services): void {
  const { store, clock } = services;
  const now = clock.now();
  const at = (time: number): string => new Date(time).toISOString();

  for (const { routine_id, key, state, next_at } of store.all<Armed>(ARMED_AHEAD, at(now))) {
    const stored = JSON.parse(state) as Schedule;
    const schedule = stored.type === "every" && stored.start > now ? { ...stored, start: now } : stored;
    const sql =
      "UPDATE triggers SET next_at = ?1, state = ?2 WHERE routine_id = ?3 AND key = ?4 AND next_at = ?5 AND ?1 < next_at";
    store.run(sql, slotAfter(schedule, now), JSON.stringify(schedule), routine_id, key, next_at);
  }
  for (const row of store.all<{ id: string; due_at: string; start_at: string }>(WAITING_AHEAD, at(now))) {
    const delayMs = Date.parse(row.start_at) - Date.parse(row.due_at);
    store.run("UPDATE executions SET due_at = ?, start_at = ? WHERE id = ?", at(now), at(now + delayMs), row.id);
  }
  for (const { id, run_id } of store.all<{ id: string; run_id: string }>(TIMED_WAITS, at(now))) {
    // It tries again, and so works out its wait anew.
    const parkedAt = lastRunEvent(store, run_id, ["run.parked"])?.at ?? "";
    if (parkedAt > at(now)) store.run("UPDATE executions SET resume_at = '' WHERE id = ? AND status = 'waiting'", id);
  }

  const times = [at(now), at(now + LONGEST_PAUSE_MS)] as const;
  const polled = "type > 'github.' AND type < 'github/'";
  // Without its state, polling takes up the news from `next_at`.
  store.run(`UPDATE triggers SET next_at = ?, state = NULL WHERE ${polled} AND next_at > ?`, ...times);
  advanceAttempts(store, ...times);
}
