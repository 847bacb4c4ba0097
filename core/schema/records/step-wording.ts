import { oneLine } from "../../base/text.ts";
import type { StepRecord } from "./execution.ts";

const STATES: Record<StepRecord["status"], string> = {
  awaiting_approval: "waits for an approval",
  allowed: "allowed, not done yet",
  started: "started",
  done: "done",
  skipped: "not done",
  denied: "not done",
  unanswered: "not done",
  failed: "failed",
  unknown: "outcome unknown",
};

export function describeStep({ title, status, detail, url }: StepRecord): string {
  return [`${oneLine(title, 100)}: ${STATES[status]}.`, detail, url].filter(Boolean).join(" ");
}
