import type { StoredEvent } from "../../schema/events.ts";
import type { Reply, ToolCall } from "../../schema/model.ts";
import { NEVER_STARTED } from "../../services/sessions/history.ts";
import type { Run } from "./run.ts";

/** A reply, and those of its calls that are still to be carried out. */
export interface Step {
  reply: Pick<Reply, "calls" | "stop">;
  calls: ToolCall[];
}

/** Where a thread of a resumed run stands: how many steps it has ended, and the step that it was in, if any. */
export async function findPlace(run: Run): Promise<{ stepsTaken: number; step?: Step }> {
  const history = await run.log.history();
  const runId = (await run.log.journal()).at(-1)?.run_id;
  const events = history.filter(({ run_id }) => run_id === runId);
  const replies = events.filter((event) => event.type === "assistant.message").filter(({ incomplete }) => !incomplete);
  const last = replies.at(-1);
  const since = events.filter(({ seq }) => seq > (last?.seq ?? 0));
  const calls = last?.calls.filter(({ id }) => !since.some((event) => isResultOf(event, id))) ?? [];
  await closeOwnCalls(run, calls);

  const wasAnswered = since.some(({ type }) => type === "user.message" || type === "context");
  if (!last || (calls.length === 0 && (last.calls.length > 0 || wasAnswered))) return { stepsTaken: replies.length };
  return { stepsTaken: replies.length - 1, step: { reply: { calls: last.calls, stop: last.stop ?? "end" }, calls } };
}

function isResultOf(event: StoredEvent, callId: string): boolean {
  return event.type === "tool.finished" && event.call_id === callId;
}

/** Palyra made these calls itself, in the course of work that is not repeated. */
async function closeOwnCalls({ resumed, log }: Run, modelsCalls: ToolCall[]): Promise<void> {
  for (const [call_id, { proposal, status }] of resumed ?? []) {
    if (proposal.thread !== log.thread || status !== "pending" || modelsCalls.some(({ id }) => id === call_id))
      continue;
    await log.append({ type: "tool.finished", call_id, status: "interrupted", output: NEVER_STARTED });
  }
}
