// Imports nothing, so that the extension and the viewer's page can use it without loading zod.

export const STATUSES = [
  "pending",
  "delayed",
  "running",
  "waiting",
  "completed",
  "failed",
  "blocked",
  "interrupted",
  "skipped",
] as const;
export type Status = (typeof STATUSES)[number];

export function isOver({ status }: { status: Status }): boolean {
  return status !== "pending" && status !== "delayed" && status !== "running" && status !== "waiting";
}

interface Progress {
  status: Status;
  work_status?: Status | null;
}

/** It has ended, or only its outward steps remain. Either way its patch can be applied. */
export function isWorkOver(execution: Progress): boolean {
  return isOver(execution) || Boolean(execution.work_status);
}

/** Its run and checks have succeeded, whatever becomes of its outward steps, and nobody has cancelled it. */
export function isWorkComplete({ status, work_status }: Progress): boolean {
  return status === "completed" || (work_status === "completed" && status !== "interrupted");
}

export function isFailure({ status }: { status: Status }): boolean {
  return status === "failed" || status === "blocked" || status === "interrupted";
}
