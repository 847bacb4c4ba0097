import type { StoredEvent } from "./events.ts";

/**
 * One conversation of a session: the main one, or that of the subagent that the call `thread` started. A subagent's
 * begins with the session's prefix and its task. Its parent gets only the result of the call.
 */
export function eventsOfThread(events: readonly StoredEvent[], thread?: string): StoredEvent[] {
  if (thread === undefined) return events.filter((event) => !event.thread && !event.type.startsWith("subagent."));
  return events.flatMap((event): StoredEvent | [] => {
    if (event.thread === thread || event.type === "session.prefix") return event;
    if (event.type !== "subagent.started" || event.call_id !== thread) return [];
    const { seq, run_id, at } = event;
    return { type: "user.message", prompt: [{ type: "text", text: briefFor(event.task) }], seq, run_id, at };
  });
}

function briefFor(task: string): string {
  return `You are a subagent: another agent gave you the task below, and you have none of its conversation. \
It reads only your last message, so make that a full report. You cannot delegate, show a plan or ask the user.\n\n${task}`;
}
