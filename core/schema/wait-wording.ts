import type { Wait } from "./wait.ts";

// Imports no value, so that the extension and the viewer's page can use it without loading zod.

const STATES: Record<Wait["kind"], string> = {
  approval: "needs approval",
  answer: "needs an answer",
  model: "waits for the model",
  budget: "waits for a budget",
  restart: "waits to resume",
};

/** A few words, for a column. */
export function stateOfWait(wait: Wait): string {
  const isSettled = (wait.kind === "approval" || wait.kind === "answer") && !wait.approval_id;
  return STATES[isSettled ? "restart" : wait.kind];
}

/** The command with which a person ends the wait. One that ends by itself has none. */
export function commandFor({ kind, approval_id }: Pick<Wait, "kind" | "approval_id">): string | undefined {
  if (approval_id) return `palyra approvals decide ${approval_id.slice(0, 8)} --decision allow`;
  return kind === "budget" ? "palyra usage budgets list" : undefined;
}

/** Since when it waits, and what happens if nobody acts. `show` puts a time into words. */
export function describeWaitTimes({ since, until, approval_id }: Wait, show: (time: string) => string): string {
  const end = until && `${approval_id ? "The request expires" : "It is tried again"} ${show(until)}.`;
  return [`It began to wait ${show(since)}.`, end].filter(Boolean).join(" ");
}
