import { UNIT_MS } from "../../../base/clock.ts";
import { advanceAttempts } from "../../../platform/outbox/outbox.ts";
import type { Services } from "../../../platform/services.ts";
import type { Schedule } from "../schedule/schedule.ts";
import { slotAfter } from "./arm.ts";

/** Their next time was worked out at a time that is yet to come: when they were saved, or at their last slot. */
const ARMED_AHEAD = `SELECT routine_id, key, state, next_at FROM triggers WHERE type = 'cron' AND next_at > ?1 AND (
  (SELECT updated_at FROM routines WHERE id = routine_id) > ?1 OR EXISTS (SELECT 1 FROM executions
    WHERE executions.routine_id = triggers.routine_id AND dedupe_key > 'slot ' || ?1 AND dedupe_key < 'slot!'))`;

const WAITING_AHEAD = `SELECT id, due_at, start_at FROM executions
  WHERE status IN ('pending', 'delayed') AND NOT queued AND start_at > ?1 AND due_at > ?1`;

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

  const times = [at(now), at(now + LONGEST_PAUSE_MS)] as const;
  const polled = "type > 'github.' AND type < 'github/'";
  // Without its state, polling takes up the news from `next_at`.
  store.run(`UPDATE triggers SET next_at = ?, state = NULL WHERE ${polled} AND next_at > ?`, ...times);
  advanceAttempts(store, ...times);
}
