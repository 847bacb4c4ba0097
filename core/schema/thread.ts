import type { StoredEvent } from "./events.ts";

/**
 * The conversation that the next request belongs to. A subagent works inside its parent's run, so its events lie
 * between its start and its end. While it works, they are the whole conversation, under the session's prefix.
 * Afterwards they are left out, and only the result of the call that started it remains.
 */
export function currentThread(events: readonly StoredEvent[]): StoredEvent[] {
  const main: StoredEvent[] = [];
  let subagent: StoredEvent[] | undefined;
  for (const event of events) {
    if (event.type === "subagent.started") {
      const { seq, run_id, at, task } = event;
      const prefix = main.filter(({ type }) => type === "session.prefix");
      subagent = [
        ...prefix,
        { type: "user.message", prompt: [{ type: "text", text: briefFor(task) }], seq, run_id, at },
      ];
    } else if (event.type === "subagent.finished") subagent = undefined;
    else (subagent ?? main).push(event);
  }
  return subagent ?? main;
}

function briefFor(task: string): string {
  return `You are a subagent: another agent gave you the task below, and you have none of its conversation. \
It reads only your last message, so make that a full report. You cannot delegate, show a plan or ask the user.\n\n${task}`;
}
