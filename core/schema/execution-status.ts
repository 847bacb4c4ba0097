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

export function isFailure({ status }: { status: Status }): boolean {
  return status === "failed" || status === "blocked" || status === "interrupted";
}
