import { isFailure, isOver, isWorkComplete, isWorkOver } from "../../core/schema/execution-status.ts";
import type { Execution } from "../../core/schema/records/execution.ts";
import type { Task } from "../../core/schema/records/task.ts";
import { stateOf } from "../../core/schema/records/task-wording.ts";
import { describeWaitTimes, stateOfWait } from "../../core/schema/wait-wording.ts";
import type { Caller } from "../agent/connection.ts";
import { failureOf } from "../agent/failure.ts";
import type { BoardEntry } from "./board.ts";

const HALF_A_YEAR_MS = 182 * 86_400_000;

export function isUndelivered({ deliveries }: Execution): boolean {
  return deliveries.some(({ status, error }) => status !== "delivered" && error !== null);
}

export function hasRun(execution: Execution): boolean {
  return isOver(execution) && execution.status !== "skipped";
}

export function moment(time: string): string {
  const format = { weekday: "short", day: "numeric", month: "short", hour: "2-digit", minute: "2-digit" } as const;
  const isFar = Math.abs(Date.parse(time) - Date.now()) > HALF_A_YEAR_MS;
  return new Date(time).toLocaleString("en-GB", { ...format, year: isFar ? "numeric" : undefined }).replaceAll(",", "");
}

export function outcomeOf(execution: Execution): string {
  const { status, patch, wait } = execution;
  if (wait) return stateOfWait(wait);
  const outcome = status === "completed" && patch ? [] : [status];
  const ofPatch = patch && (patch.status === "waiting" ? "to review" : patch.status);
  return [...outcome, ofPatch, isUndelivered(execution) && "undelivered"].filter(Boolean).join(" · ");
}

export function timesOf({ wait }: Pick<Execution, "wait">): string | null {
  return wait && describeWaitTimes(wait, (time) => `on ${moment(time)}`);
}

/** What the user must hear of a routine, in a word and in full. A skipped slot does not hide the failure before it. */
export function troublesOf({ routine, history }: BoardEntry): { word: string; detail: string }[] {
  const last = history.find(hasRun);
  const undelivered = history.filter(isUndelivered).length;
  return [
    routine.paused_reason ? { word: "paused", detail: routine.paused_reason } : [],
    routine.problems.length > 0 ? { word: "cannot poll", detail: routine.problems.join("\n") } : [],
    last && isFailure(last) ? { word: last.status, detail: last.reason } : [],
    undelivered > 0 ? { word: `${undelivered} undelivered`, detail: "A result has not reached its destination." } : [],
  ].flat();
}

export function isVerified(task: Task): boolean {
  return stateOf(task) === "verified";
}

export function awaitsReview(task: Task): boolean {
  return isOver(task) && task.patch?.status === "waiting";
}

export type TaskAction = "land" | "apply" | "continue" | "redo" | "discard" | "cancel";

/** What can be done with a task now. Its row's menu and its review offer the same. */
export function actionsOn(task: Task): TaskAction[] {
  const { patch } = task;
  if (!isWorkOver(task) || patch?.status === "applied") return isOver(task) ? [] : ["cancel"];
  const isWaiting = patch?.status === "waiting";
  const onPatch = [isWaiting && isWorkComplete(task) && "land", patch !== null && "apply"] as const;
  const onTask = isOver(task) ? (["continue", "redo", isWaiting && "discard"] as const) : (["cancel"] as const);
  return [...onPatch, ...onTask].filter((action) => action !== false);
}

/** What keeps a patch from being applied to the files as they are saved now. */
export function obstaclesTo(connection: Caller, { id }: { id: string }): Promise<string[]> {
  return connection.call("executions.conflicts", { id }).then(
    ({ conflicts }) => conflicts,
    (error: unknown) => [failureOf(error).message],
  );
}
