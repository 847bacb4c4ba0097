import { oneLine, printable } from "../../core/base/text.ts";
import { isOver } from "../../core/schema/execution-status.ts";
import type { Execution } from "../../core/schema/records/execution.ts";
import type { Wait } from "../../core/schema/wait.ts";
import { commandFor, describeWaitTimes } from "../../core/schema/wait-wording.ts";
import { clockTime } from "./output.ts";

const REASON_LENGTH = 300;

/** What something waits for, since when, and the command that ends the wait. */
export function describeWait(wait: Wait): string {
  const details = [describeWaitTimes(wait, clockTime), commandFor(wait)].flatMap((line) =>
    line ? `  ${printable(line)}` : [],
  );
  return [oneLine(wait.reason, REASON_LENGTH), ...details].join("\n");
}

/** The same for one wait, however often it is probed. */
export function identityOf({ kind, since, approval_id }: Wait): string {
  return `${kind} ${approval_id ?? since}`;
}

/** For a request that is open while its work goes on. */
export function describeRequest({ id, summary }: { id: string; summary: string }, isQuestion = false): string {
  const kind = isQuestion ? "answer" : "approval";
  return `It waits for an ${kind}: ${oneLine(summary, REASON_LENGTH)}\n  ${commandFor({ kind, approval_id: id })}`;
}

/** It has ended, or waits for more than the next tick. */
export function isAtRest(work: Pick<Execution, "status" | "wait">): boolean {
  return isOver(work) || (work.wait !== null && (work.wait.kind !== "restart" || work.wait.with_parent === true));
}
