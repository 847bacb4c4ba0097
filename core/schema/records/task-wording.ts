import { isOver } from "../execution-status.ts";
import { stateOfWait } from "../wait-wording.ts";
import type { Attempt, Task } from "./task.ts";

const BY_VERIFICATION = {
  verified: "verified",
  checks_changed: "checks changed",
  failed: "checks failed",
  none: "not verified",
};

/** One or two words for how a task stands, from what matters most to its user. */
export function stateOf(task: Pick<Attempt, "status" | "patch" | "verification"> & Partial<Task>): string {
  const { status, patch, verification, approvals = [], held_reason, reason, wait } = task;
  if (wait) return stateOfWait(wait);
  if (approvals[0]) return stateOfWait({ kind: approvals[0].is_question ? "answer" : "approval" });
  if (!isOver(task)) return status === "running" || status === "waiting" ? status : "queued";
  if (patch?.status === "applied") return "landed";
  if (patch?.status === "discarded") return "discarded";
  if (held_reason) return "held";
  if (status === "skipped" || reason?.startsWith("Cancelled by ")) return "cancelled";
  if (status !== "completed" && verification.status !== "failed") return status;
  return patch || verification.status === "failed" ? BY_VERIFICATION[verification.status] : "no change";
}
