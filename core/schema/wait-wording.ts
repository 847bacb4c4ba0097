import type { Wait } from "./wait.ts";

// Imports no value, so that the extension and the viewer's page can use it without loading zod.

const STATES: Record<Wait["kind"], string> = {
  approval: "needs approval",
  answer: "needs an answer",
  model: "waits for the model",
  network: "waits for the network",
  budget: "waits for a budget",
  restart: "waits to resume",
};

/** A few words, for a column. */
export function stateOfWait({ kind }: Pick<Wait, "kind">): string {
  return STATES[kind];
}

/** The command with which a person ends the wait. One that ends by itself has none. */
export function commandFor({
  kind,
  approval_id,
  budget,
  command,
}: Pick<Wait, "kind" | "approval_id" | "budget" | "command">): string | undefined {
  if (approval_id && kind === "answer") return `palyra approvals answer ${approval_id.slice(0, 8)} "YOUR ANSWER"`;
  if (approval_id) return `palyra approvals decide ${approval_id.slice(0, 8)} --decision allow`;
  return budget ? `palyra budgets set ${budget} --hard N` : command;
}

/** Since when it waits, and what happens if nobody acts. `show` puts a time into words. */
export function describeWaitTimes({ since, until, approval_id }: Wait, show: (time: string) => string): string {
  const end = until && `${approval_id ? "The request expires" : "It is tried again"} ${show(until)}.`;
  return [`The wait began ${show(since)}.`, end].filter(Boolean).join(" ");
}

/** The status of an approval, a call or an action, as a person reads it. */
export function describeStatus(status: string): string {
  return status === "expired" || status === "unanswered" ? "nobody answered" : status.replace("_", " ");
}

/** A delivery's kind of destination, marked where the message is no result. */
export function destinationOf({ type, about }: { type: string; about: string }): string {
  return about === "wait" ? `${type} (that it waits)` : type;
}
