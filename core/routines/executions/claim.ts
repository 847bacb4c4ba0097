import { timestamp } from "../../clock.ts";
import type { Services } from "../../services.ts";
import type { Store } from "../../store/store.ts";
import { projectOf } from "../../workspace/project.ts";
import type { QuietHours, Routine } from "../routine.ts";
import { liveRoutine } from "../routines.ts";
import { askToStop, eventOf, type ExecutionRow, getRow, updateRow } from "./rows.ts";

const WAITING = "status IN ('pending', 'delayed')";

/** With no room for another run, only those whose policy must act on a running execution. */
export function dueExecutions({ store, clock }: Services, hasRoom: boolean): string[] {
  const contested = "routine_id IN (SELECT routine_id FROM executions WHERE status = 'running')";
  const sql = `SELECT id FROM executions WHERE ${WAITING} AND NOT queued AND start_at <= ?
    AND ${hasRoom ? "true" : contested} ORDER BY start_at, seq LIMIT 50`;
  return store.all<{ id: string }>(sql, timestamp(clock)).map(({ id }) => id);
}

/** Puts a waiting execution through its routine's policies. Once it is `claimed`, this process must run it. */
export function claim(services: Services, id: string, hasRoom = true): "claimed" | "skipped" | "queued" | "left" {
  const { store, owners, clock } = services;
  return store.transaction(() => {
    const row = getRow(store, id);
    if ((row.status !== "pending" && row.status !== "delayed") || row.queued) return "left";
    const routine = liveRoutine(store, row.routine_id);
    if (!routine) return skip(services, id, "The routine was deleted.");
    const objection = row.by_hand ? undefined : (restOf(routine, clock.now()) ?? cooldownOf(services, routine, row));
    if (objection) return skip(services, id, objection);

    const sql = "SELECT id FROM executions WHERE routine_id = ? AND status = 'running'";
    const running = store.get<{ id: string }>(sql, routine.id);
    if (running) return meetRunning(services, routine, row, running.id);
    if (!hasRoom) return "left";
    const start = { owner: owners.self(), started_at: timestamp(clock), workspace: projectOf(routine.workspace) };
    updateRow(store, id, { status: "running", reason: null, ...start });
    return "claimed";
  });
}

export function skip({ store, clock }: Services, id: string, reason: string): "skipped" {
  updateRow(store, id, { status: "skipped", reason, queued: 0, finished_at: timestamp(clock) });
  return "skipped";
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
    WHERE routine_id = ? AND status IN ('running', 'completed', 'failed', 'blocked', 'interrupted')`;
  const { last } = store.get(sql, routine.id) as { last: string | null };
  const end = last === null ? 0 : Date.parse(last) + routine.cooldown_ms;
  return clock.now() < end ? `It fell in the cooldown, which lasts until ${new Date(end).toISOString()}.` : undefined;
}

function meetRunning(
  services: Services,
  { id, concurrency }: Routine,
  row: ExecutionRow,
  runningId: string,
): "skipped" | "queued" {
  const { store } = services;
  const policy = isSequel(row) ? "queue-all" : concurrency;
  const sql = "SELECT * FROM executions WHERE routine_id = ? AND status = 'pending' AND queued";
  const queued = policy === "queue-all" ? [] : store.all<ExecutionRow>(sql, id).filter((other) => !isSequel(other));
  const busy = `Execution ${runningId.slice(0, 8)} was still running`;
  if (policy === "forbid") return skip(services, row.id, `${busy}, and the concurrency policy is forbid.`);
  if (policy === "queue-one" && queued.length > 0) return skip(services, row.id, `${busy}, with another queued.`);
  if (policy === "replace") {
    const reason = `Execution ${row.id.slice(0, 8)} replaced it.`;
    for (const other of queued) skip(services, other.id, reason);
    askToStop(store, runningId, reason);
  }
  updateRow(store, row.id, {
    status: "pending",
    queued: 1,
    reason: `It waits for execution ${runningId.slice(0, 8)}.`,
  });
  return "queued";
}

/** A retry or an autofix goes on with work that was begun, so it waits its turn where a new event would be skipped. */
function isSequel(row: ExecutionRow): boolean {
  return row.attempt > 1 || eventOf(row).type === "autofix";
}
