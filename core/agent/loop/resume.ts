import { isInside } from "../../base/paths.ts";
import type { StoredEvent } from "../../schema/events.ts";
import type { Reply, ToolCall } from "../../schema/model.ts";
import type { Wait } from "../../schema/wait.ts";
import { OUTCOME_UNKNOWN } from "../../services/sessions/history.ts";
import { patchOfCall } from "../../services/workspace/history/queries.ts";
import { restoreHostAnswers } from "./ask-about-hosts.ts";
import type { Outcome } from "./call-tool.ts";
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
  const events = history.filter(({ run_id, seq }) => run_id === runId && seq > (run.roundStart ?? 0));
  const replies = events.filter((event) => event.type === "assistant.message").filter(({ incomplete }) => !incomplete);
  const last = replies.at(-1);
  const since = events.filter(({ seq }) => seq > (last?.seq ?? 0));
  const calls = last?.calls.filter(({ id }) => !since.some((event) => isResultOf(event, id))) ?? [];
  await (await import("./own-calls.ts")).finishOwnCalls(run, calls);
  restoreHostAnswers(
    run,
    (await run.log.journal()).filter(({ run_id }) => run_id === runId),
  );

  const unread = (await run.log.history()).filter(({ seq }) => seq > (last?.seq ?? 0));
  const wasAnswered = unread.some(({ type }) => type === "user.message" || type === "context");
  if (!last || (calls.length === 0 && (last.calls.length > 0 || wasAnswered))) return { stepsTaken: replies.length };
  return { stepsTaken: replies.length - 1, step: { reply: { calls: last.calls, stop: last.stop ?? "end" }, calls } };
}

/** What became of an edit that was under way when its process ended. Undefined if it had no effect, and so can be carried out. */
export function outcomeOfCutEdit({ resumed, workspace, host }: Run, callId: string): Outcome | undefined {
  const call = resumed?.get(callId);
  if (call?.status !== "running") return undefined;
  const { root, services, origin } = workspace;
  // A patch in a subagent's clone belongs to no run, and one in an earlier clone has not come along.
  const patch = patchOfCall(services.store, origin?.runId ?? null, callId, host.moved || !origin ? root : undefined);
  const { action } = call.proposal;
  // What it did outside an earlier clone cannot be known.
  const mayHaveActed = host.moved && action?.type === "edit" && action.files.some(({ path }) => !isInside(root, path));
  if (!patch && !mayHaveActed) return undefined;
  if (!patch?.result) return { status: "interrupted", output: OUTCOME_UNKNOWN };
  const { output, edited } = JSON.parse(patch.result) as Outcome;
  return { status: "completed", output, edited };
}

interface Park {
  wait: Wait;
  resumedAt: string;
}

/** The run's waits of one kind since a model last answered it, the oldest first. */
export async function earlierParks({ resumed, log }: Run, kind: Wait["kind"]): Promise<Park[]> {
  if (!resumed) return [];
  const journal = await log.journal();
  const events = journal.slice(journal.findLastIndex(isProgress) + 1);
  const changes = events.filter(({ type }) => type === "run.parked" || type === "run.resumed");
  return changes.flatMap((event, index) =>
    event.type === "run.parked" && event.wait.kind === kind
      ? { wait: event.wait, resumedAt: changes[index + 1]?.at ?? event.at }
      : [],
  );
}

function isProgress(event: StoredEvent): boolean {
  if (event.type === "assistant.message") return !event.incomplete;
  return event.type === "run.started" || (event.type === "compaction.finished" && event.summary !== undefined);
}

function isResultOf(event: StoredEvent, callId: string): boolean {
  return event.type === "tool.finished" && event.call_id === callId;
}
