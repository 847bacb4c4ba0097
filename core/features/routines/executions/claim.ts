import { randomUUID } from "node:crypto";
import { timestamp } from "../../../base/clock.ts";
import { projectOf } from "../../../base/project.ts";
import type { Services } from "../../../platform/services.ts";
import type { Store } from "../../../platform/store/store.ts";
import type { Wait } from "../../../schema/wait.ts";
import { waitOfRun } from "../../../services/sessions/runs/ownership.ts";
import type { Concurrency, QuietHours, Routine } from "../routine.ts";
import { liveRoutine } from "../routines.ts";
import { nextMatch } from "../schedule/schedule.ts";
import { AT_NEXT_TICK } from "./park.ts";
import { type Ahead, aheadOf, hasParked, releaseNext, skip } from "./queue.ts";
import {
  eventOf,
  type ExecutionRow,
  getRow,
  IS_SLOT,
  isSlot,
  isUnstarted,
  updateRow,
  UNSTARTED,
  waitOf,
} from "./rows.ts";
import { stopExecution } from "./stop.ts";

const STARTED = "routine_id = ? AND status IN ('running', 'waiting', 'completed', 'failed', 'blocked', 'interrupted')";

/** Where there is room for another run. */
export type Capacity = "here" | "queue" | "none";

type Outcome = "claimed" | "offered" | "skipped" | "queued" | "postponed" | "left";

/** Quiet hours or a cooldown, in which nothing starts. */
interface Restriction {
  name: string;
  endsAt: number;
}

/** With no room, only those whose policy must act on a running execution are due. */
const DUE: Record<Capacity, string> = {
  here: "true",
  queue: "ticket IS NULL",
  none: "routine_id IN (SELECT routine_id FROM executions WHERE status = 'running')",
};

/** Routines and tasks have a limit each, so that neither holds up the other. A task may be kept for one background process. */
export type Lane = { isTask: false; runner?: undefined } | { isTask: true; runner?: string };

/** Those that are to be resumed come first, since their work is half done. */
export function dueExecutions({ store, clock }: Services, room: Capacity, lane: Lane = { isTask: false }): string[] {
  const inLane = `(task_id IS NOT NULL) = ?2 AND runner IS ?3`;
  const parked = `SELECT id FROM executions INDEXED BY parked_executions WHERE status = 'waiting' AND resume_at <= ?1
    AND ${inLane} AND NOT ${DUE.none} AND ${DUE[room]} ORDER BY resume_at LIMIT 50`;
  const unstarted = `SELECT id FROM executions WHERE ${UNSTARTED} AND NOT queued AND start_at <= ?1
    AND ${inLane} AND ${DUE[room]} ORDER BY start_at, seq LIMIT 50`;
  return (room === "none" ? [unstarted] : [parked, unstarted])
    .flatMap((sql) => store.all<{ id: string }>(sql, timestamp(clock), Number(lane.isTask), lane.runner ?? null))
    .map(({ id }) => id);
}

/**
 * Puts a waiting execution through its routine's policies. Once it is `claimed`, this process must run it. One that is
 * `offered` has a ticket for the queue, and meets the policies again when a worker comes with that.
 */
export function claim(services: Services, id: string, room: Capacity = "here"): Outcome {
  const { store, owners, clock } = services;
  return store.transaction(() => {
    const row = getRow(store, id);
    if (row.status === "waiting") return claimParked(services, row, room);
    if (!isUnstarted(row)) return "left";
    const ahead = aheadOf(store, row.routine_id, id);
    if (row.queued && ahead) return "left";
    const routine = liveRoutine(store, row.routine_id);
    if (!routine) return skip(services, id, "The routine was deleted.");
    const stopped = row.by_hand ? undefined : (isSlot(row) ? checkSlot : checkEvent)(services, routine, row);
    if (stopped) return stopped;

    if (isSlot(row) && hasParked(store, routine.id)) return waitBehindParked(services, row);
    if (ahead) return meetRunning(services, routine, row, ahead);
    if (room === "none") return "left";
    // A further round starts from a clone or a patch that only this machine has.
    if (room === "queue" && row.feedback === null) {
      updateRow(store, id, { status: "pending", reason: "It waits for a worker.", queued: 0, ticket: randomUUID() });
      return "offered";
    }
    const start = { owner: owners.self(), started_at: timestamp(clock), workspace: projectOf(routine.workspace) };
    updateRow(store, id, { status: "running", reason: null, queued: 0, ticket: null, ...start });
    return "claimed";
  });
}

/** It has met the policies already, and only waits for its routine's one slot. */
function claimParked(services: Services, row: ExecutionRow, room: Capacity): Outcome {
  const { store, owners, clock } = services;
  const isDue = row.resume_at !== null && row.resume_at <= timestamp(clock);
  if (!isDue || room === "none" || aheadOf(store, row.routine_id, row.id)?.status === "running") return "left";
  // These passed while it waited. Once it runs, the concurrency policy would skip them.
  const slots = `SELECT id FROM executions WHERE routine_id = ? AND ${UNSTARTED} AND NOT queued AND start_at <= ? AND ${IS_SLOT} ORDER BY seq`;
  for (const { id } of store.all<{ id: string }>(slots, row.routine_id, timestamp(clock))) claim(services, id, room);
  if (room === "queue" && isForWorkers(store, row)) {
    if (aheadOf(store, row.routine_id, row.id)) return "left";
    const { kind, reason, since } = waitOf(row) as Wait;
    const cause = kind === "restart" ? reason.replace(AT_NEXT_TICK, "") : "";
    const wait: Wait = { kind: "restart", reason: `${cause}It waits for a worker.`, since };
    updateRow(store, row.id, { reason: wait.reason, wait: JSON.stringify(wait), ticket: randomUUID() });
    return "offered";
  }
  const resumed = { status: "running", reason: null, resume_at: null, ticket: null } as const;
  updateRow(store, row.id, { ...resumed, owner: owners.self() });
  return "claimed";
}

/** Not one whose clone is on this machine, or that has only its actions left. */
function isForWorkers(store: Store, { cwd, feedback, run_id }: ExecutionRow): boolean {
  return cwd === null && feedback === null && (run_id === null || waitOfRun(store, run_id) !== undefined);
}

/** The slots that pass while an execution is parked become one run, which starts after it. */
function waitBehindParked(services: Services, row: ExecutionRow): Outcome {
  const { store } = services;
  const sql = `SELECT id FROM executions INDEXED BY queued_executions WHERE routine_id = ? AND queued AND ${IS_SLOT} AND id <> ?`;
  const earlier = store.get<{ id: string }>(sql, row.routine_id, row.id);
  if (earlier)
    return skip(
      services,
      row.id,
      `An execution was waiting, and ${earlier.id.slice(0, 8)} runs after it for this slot too.`,
    );
  queue(store, row);
  releaseNext(store, row.routine_id);
  return "queued";
}

/** A slot that cannot start now is skipped, since the next one does the same work. */
function checkSlot(services: Services, routine: Routine, row: ExecutionRow): Outcome | undefined {
  if (!routine.enabled) return skip(services, row.id, routine.paused_reason ?? "The routine is disabled.");
  const restriction = restrictionNow(services, routine, row);
  return restriction && skip(services, row.id, `It fell in ${restriction.name}.`);
}

/** An event is skipped only if it came at a time that the user ruled out. If waiting took it there, it waits on. */
function checkEvent(services: Services, routine: Routine, row: ExecutionRow): Outcome | undefined {
  const { store } = services;
  const ruledOut = isFollowUp(row) ? undefined : restrictionOnArrival(store, routine, row);
  if (ruledOut) return skip(services, row.id, `It fell in ${ruledOut.name}.`);

  const restriction = routine.enabled ? restrictionNow(services, routine, row) : undefined;
  if (routine.enabled && !restriction) return undefined;
  const outcome = restriction ? postpone(store, row, restriction) : queue(store, row);
  releaseNext(store, routine.id);
  return outcome;
}

function queue(store: Store, { id }: ExecutionRow): "queued" {
  updateRow(store, id, { status: "pending", queued: 1, ticket: null, reason: null });
  return "queued";
}

function postpone(store: Store, { id }: ExecutionRow, { name, endsAt }: Restriction): "postponed" {
  const start_at = new Date(endsAt).toISOString();
  updateRow(store, id, { status: "delayed", start_at, queued: 0, ticket: null, reason: `It waits out ${name}.` });
  return "postponed";
}

function restrictionNow({ store, clock }: Services, routine: Routine, row: ExecutionRow): Restriction | undefined {
  const now = clock.now();
  const quiet = quietHoursAt(routine, now);
  if (quiet || routine.cooldown_ms === 0 || isFollowUp(row)) return quiet;
  const sql = `SELECT max(started_at) AS start FROM executions WHERE ${STARTED} AND started_at <= ?`;
  return cooldownAt(routine, now, store.get(sql, routine.id, timestamp(clock)));
}

function restrictionOnArrival(store: Store, routine: Routine, row: ExecutionRow): Restriction | undefined {
  const due = Date.parse(row.due_at);
  const time = due + routine.delay_ms;
  const quiet = quietHoursAt(routine, time);
  if (quiet || routine.cooldown_ms === 0) return quiet;
  // An execution that started late counts from when it was due as well, so that a burst of events is one run.
  const sql = `SELECT max(started_at) AS start FROM executions
    WHERE ${STARTED} AND started_at > ? AND (started_at <= ? OR due_at BETWEEN ? AND ?)`;
  const times = [time - routine.cooldown_ms, time, due - routine.cooldown_ms + 1, due];
  return cooldownAt(routine, time, store.get(sql, routine.id, ...times.map((one) => new Date(one).toISOString())));
}

function quietHoursAt({ quiet_hours: quiet }: Routine, time: number): Restriction | undefined {
  if (!quiet || !isQuiet(quiet, time)) return undefined;
  const [hour, minute] = quiet.end.split(":").map(Number);
  const endsAt = nextMatch(`${minute} ${hour} * * *`, quiet.timezone ?? "UTC", time) as number;
  return { name: `the quiet hours, ${quiet.start} to ${quiet.end}`, endsAt };
}

export function isQuiet({ start, end, timezone: timeZone }: QuietHours, now: number): boolean {
  const time = new Date(now).toLocaleTimeString("en-GB", { timeZone, hour: "2-digit", minute: "2-digit" });
  return start < end ? time >= start && time < end : time >= start || time < end;
}

function cooldownAt({ cooldown_ms }: Routine, time: number, last?: { start: string | null }): Restriction | undefined {
  const endsAt = last?.start ? Date.parse(last.start) + cooldown_ms : 0;
  if (time >= endsAt) return undefined;
  return { name: `the cooldown, which lasts until ${new Date(endsAt).toISOString()}`, endsAt };
}

/** A policy drops only executions that are under it too, so that the one for slots never costs an event. */
function meetRunning(services: Services, routine: Routine, row: ExecutionRow, ahead: Ahead): "skipped" | "queued" {
  const { store } = services;
  const policy = isFollowUp(row) ? "queue-all" : policyFor(routine, row);
  if (policy === "queue-all") return queue(store, row);
  const busy = `Execution ${ahead.id.slice(0, 8)} was still ${ahead.status === "running" ? "running" : "waiting for a worker"}`;
  if (policy === "forbid") return skip(services, row.id, `${busy}, and the concurrency policy is forbid.`);

  const rivals = store
    .all<ExecutionRow>("SELECT * FROM executions WHERE routine_id = ? AND queued", routine.id)
    .filter((other) => !isFollowUp(other) && policyFor(routine, other) === policy);
  if (policy === "queue-one") {
    return rivals.length > 0 ? skip(services, row.id, `${busy}, with another queued.`) : queue(store, row);
  }
  queue(store, row);
  const reason = `Execution ${row.id.slice(0, 8)} replaced it.`;
  for (const other of rivals) skip(services, other.id, reason);
  if (policyFor(routine, getRow(store, ahead.id)) !== policy) return "queued";
  stopExecution(services, getRow(store, ahead.id), reason);
  return "queued";
}

function policyFor({ concurrency, event_concurrency }: Routine, row: ExecutionRow): Concurrency {
  return isSlot(row) ? concurrency : event_concurrency;
}

/** A retry, a rerun or an autofix goes on with work that was taken on, so it waits its turn where a new event would be skipped. */
function isFollowUp(row: ExecutionRow): boolean {
  const { type, rerun_of } = eventOf(row);
  return row.attempt > 1 || row.base_commit !== null || type === "autofix" || rerun_of !== undefined;
}
