import { randomUUID } from "node:crypto";
import { timestamp } from "../../clock.ts";
import type { Services } from "../../services.ts";
import type { Store } from "../../store/store.ts";
import { projectOf } from "../../workspace/project.ts";
import type { QuietHours, Routine } from "../routine.ts";
import { liveRoutine } from "../routines.ts";
import { askToStop, eventOf, type ExecutionRow, getRow, updateRow } from "./rows.ts";

const WAITING = "status IN ('pending', 'delayed')";

type Ahead = Pick<ExecutionRow, "id" | "status">;

/** Where there is room for another run. */
export type Room = "here" | "queue" | "none";

/** With no room, only those whose policy must act on a running execution are due. */
const DUE: Record<Room, string> = {
  here: "true",
  queue: "ticket IS NULL",
  none: "routine_id IN (SELECT routine_id FROM executions WHERE status = 'running')",
};

export function dueExecutions({ store, clock }: Services, room: Room): string[] {
  const sql = `SELECT id FROM executions WHERE ${WAITING} AND NOT queued AND start_at <= ?
    AND ${DUE[room]} ORDER BY start_at, seq LIMIT 50`;
  return store.all<{ id: string }>(sql, timestamp(clock)).map(({ id }) => id);
}

/**
 * Puts a waiting execution through its routine's policies. Once it is `claimed`, this process must run it. One that is
 * `offered` has a ticket for the queue, and meets the policies again when a worker comes with that.
 */
export function claim(
  services: Services,
  id: string,
  room: Room = "here",
): "claimed" | "offered" | "skipped" | "queued" | "left" {
  const { store, owners, clock } = services;
  return store.transaction(() => {
    const row = getRow(store, id);
    if ((row.status !== "pending" && row.status !== "delayed") || row.queued) return "left";
    const routine = liveRoutine(store, row.routine_id);
    if (!routine) return skip(services, id, "The routine was deleted.");
    const objection = row.by_hand ? undefined : (restOf(routine, clock.now()) ?? cooldownOf(services, routine, row));
    if (objection) return skip(services, id, objection);

    const ahead = aheadOf(store, row);
    if (ahead) return meetRunning(services, routine, row, ahead);
    if (room === "none") return "left";
    if (room === "queue") {
      updateRow(store, id, { status: "pending", reason: "It waits for a worker.", ticket: randomUUID() });
      return "offered";
    }
    const start = { owner: owners.self(), started_at: timestamp(clock), workspace: projectOf(routine.workspace) };
    updateRow(store, id, { status: "running", reason: null, ticket: null, ...start });
    return "claimed";
  });
}

export function skip({ store, clock }: Services, id: string, reason: string): "skipped" {
  const { ticket, routine_id } = getRow(store, id);
  updateRow(store, id, { status: "skipped", reason, queued: 0, ticket: null, finished_at: timestamp(clock) });
  if (ticket !== null) releaseQueued(store, routine_id);
  return "skipped";
}

/** The routine's execution that is running. One that waits for a worker counts too, so that none pile up in the queue. */
function aheadOf(store: Store, { id, routine_id }: ExecutionRow): Ahead | undefined {
  const others = "SELECT id, status FROM executions";
  const sql = `${others} WHERE routine_id = ?1 AND status = 'running' UNION ALL
    ${others} INDEXED BY offered_executions WHERE routine_id = ?1 AND ticket IS NOT NULL AND status = 'pending' AND id <> ?2`;
  return store.get(sql, routine_id, id);
}

/** Lets those that waited for the routine's running execution try again. */
export function releaseQueued(store: Store, routineId: string): void {
  store.run("UPDATE executions SET queued = false WHERE routine_id = ? AND status = 'pending'", routineId);
}

function restOf({ enabled, paused_reason, quiet_hours: quiet }: Routine, now: number): string | undefined {
  if (!enabled) return paused_reason ?? "The routine is disabled.";
  return quiet && isQuiet(quiet, now) ? `It fell in the quiet hours, ${quiet.start} to ${quiet.end}.` : undefined;
}

export function isQuiet({ start, end, timezone: timeZone }: QuietHours, now: number): boolean {
  const time = new Date(now).toLocaleTimeString("en-GB", { timeZone, hour: "2-digit", minute: "2-digit" });
  return start < end ? time >= start && time < end : time >= start || time < end;
}

function cooldownOf({ store, clock }: Services, routine: Routine, row: ExecutionRow): string | undefined {
  if (routine.cooldown_ms === 0 || isSequel(row)) return undefined;
  const sql = `SELECT max(started_at) AS last FROM executions
    WHERE routine_id = ? AND status IN ('running', 'completed', 'failed', 'blocked', 'interrupted') AND started_at <= ?`;
  const { last } = store.get(sql, routine.id, timestamp(clock)) as { last: string | null };
  const end = last === null ? 0 : Date.parse(last) + routine.cooldown_ms;
  return clock.now() < end ? `It fell in the cooldown, which lasts until ${new Date(end).toISOString()}.` : undefined;
}

function meetRunning(
  services: Services,
  { id, concurrency }: Routine,
  row: ExecutionRow,
  ahead: Ahead,
): "skipped" | "queued" {
  const { store } = services;
  const policy = isSequel(row) ? "queue-all" : concurrency;
  const sql = "SELECT * FROM executions WHERE routine_id = ? AND status = 'pending' AND queued";
  const queued = policy === "queue-all" ? [] : store.all<ExecutionRow>(sql, id).filter((other) => !isSequel(other));
  const busy = `Execution ${ahead.id.slice(0, 8)} was still ${ahead.status === "running" ? "running" : "waiting for a worker"}`;
  if (policy === "forbid") return skip(services, row.id, `${busy}, and the concurrency policy is forbid.`);
  if (policy === "queue-one" && queued.length > 0) return skip(services, row.id, `${busy}, with another queued.`);
  const waiting = `It waits for execution ${ahead.id.slice(0, 8)}.`;
  updateRow(store, row.id, { status: "pending", queued: 1, ticket: null, reason: waiting });
  if (policy === "replace") {
    const reason = `Execution ${row.id.slice(0, 8)} replaced it.`;
    for (const other of queued) skip(services, other.id, reason);
    if (ahead.status === "running") askToStop(store, ahead.id, reason);
    else skip(services, ahead.id, reason);
  }
  return "queued";
}

/** A retry, a requeue or an autofix goes on with work that was begun, so it waits its turn where a new event would be skipped. */
function isSequel(row: ExecutionRow): boolean {
  return row.attempt > 1 || row.base_commit !== null || eventOf(row).type === "autofix";
}
