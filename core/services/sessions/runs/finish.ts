import { stripVTControlCharacters } from "node:util";
import { timestamp } from "../../../base/clock.ts";
import { endOf } from "../../../base/cut.ts";
import type { Services } from "../../../platform/services.ts";
import type { Store } from "../../../platform/store/store.ts";
import { emitSystemEvent } from "../../../platform/system-events.ts";
import { joinDelta, type RunOutcome, type RunRef, type SessionEvent } from "../../../schema/events.ts";
import type { ReplyPart } from "../../../schema/model.ts";
import { closeApproval } from "../../inbox/inbox.ts";
import { closeEntries } from "../../usage/ledger.ts";
import { NEVER_STARTED } from "../history.ts";
import { appendEvent, lastRunEvent, lastSeq, readDeltas, readEvents } from "../journal.ts";
import { getSession, projectOfSession } from "../sessions.ts";
import { admitSteering, discardInputs } from "./inputs.ts";

const LAST_OUTPUT_LENGTH = 20_000;
const COMPACTION_STEPS: SessionEvent["type"][] = ["compaction.started", "compaction.finished", "compaction.abandoned"];
const OUTCOME_UNKNOWN =
  "Interrupted while it ran, so it may or may not have taken effect. Check before you rely on it or repeat it.";

/**
 * Ends a run from what its journal holds, closing whatever it left open. That makes it the same for the owner after
 * a cancel or a failure, and for any process after the owner's death.
 */
export function finishRun(services: Services, run: RunRef, outcome: RunOutcome): void {
  const { store, clock } = services;
  store.transaction(() => {
    const sql = "UPDATE runs SET status = ?, finished_at = ? WHERE id = ? AND status = 'running'";
    if (store.run(sql, outcome.status, timestamp(clock), run.runId) === 0) return;
    for (const event of closingEvents(services, run, outcome)) appendEvent(services, run, event);
    if (lastRunEvent(store, run.runId, COMPACTION_STEPS)?.type === "compaction.started") {
      appendEvent(services, run, { type: "compaction.abandoned", error: outcome.error?.message });
    }
    for (const event of subagentClosing(services, run, outcome)) appendEvent(services, run, event);
    closeEntries(store, run.runId);
    // A message that was waiting when the run was cut short is there for the next.
    admitSteering(services, run);
    discardInputs(store, run.runId);
    appendEvent(services, run, { type: "run.finished", ...outcome });
    announceEnd(services, run, outcome);
  });
}

function announceEnd({ store }: Services, { sessionId, runId }: RunRef, outcome: RunOutcome): void {
  emitSystemEvent(store, "palyra.run_ended", () => {
    const { routine_id, title } = getSession(store, sessionId);
    if (routine_id !== null) return undefined;
    return {
      project: projectOfSession(store, sessionId),
      reason: `A run ended, as ${outcome.status}: ${title}`,
      facets: { statuses: [outcome.status] },
      payload: { session_id: sessionId, run_id: runId, title, ...outcome },
    };
  });
}

/** The event that holds the streamed text comes first, since any event replaces the deltas. */
function closingEvents(services: Services, run: RunRef, outcome: RunOutcome): SessionEvent[] {
  const { store } = services;
  const parts: ReplyPart[] = [];
  let streamed = "";
  for (const { delta } of readDeltas(store, run.sessionId, lastSeq(store, run.sessionId), 0)) {
    if (delta.channel === "output") streamed += delta.text;
    else joinDelta(parts, delta);
  }
  if (parts.length > 0) return [{ type: "assistant.message", parts, calls: [], incomplete: "cut" }];

  const running = runningCall(store, run);
  const undecided = undecidedClosing(services, run, outcome);
  if (!running) return undecided;

  const { call_id, stored } = running;
  const whole = stored + streamed;
  const output = `${stripVTControlCharacters(endOf(whole, LAST_OUTPUT_LENGTH))}\n[${OUTCOME_UNKNOWN}]`.trimStart();
  const finished = { type: "tool.finished", call_id, status: "interrupted", output, streamed: whole } as const;
  if (undecided.length === 0) return [{ ...finished, streamed_earlier: stored.length || undefined }];
  const rest: SessionEvent[] = streamed ? [{ type: "tool.output", call_id, text: streamed }] : [];
  return [...rest, ...undecided, { ...finished, streamed_earlier: whole.length }];
}

/** The call that has started and not ended, with its output that events hold. Tools run one at a time. */
function runningCall(store: Store, run: RunRef): { call_id: string; stored: string } | undefined {
  const start = lastRunEvent(store, run.runId, ["tool.started", "subagent.started", "subagent.finished"]);
  if (start?.type !== "tool.started" && start?.type !== "subagent.finished") return undefined;
  const { call_id } = start;
  const since = readEvents(store, run.sessionId, start.seq);
  if (since.some((event) => event.type === "tool.finished" && event.call_id === call_id)) return undefined;
  return { call_id, stored: since.map((event) => (event.type === "tool.output" ? event.text : "")).join("") };
}

/** Closes a call that has not started, with its approval. It may be a running command's request for a connection. */
function undecidedClosing(services: Services, run: RunRef, outcome: RunOutcome): SessionEvent[] {
  const steps = ["tool.proposed", "approval.requested", "approval.resolved", "tool.started", "tool.finished"] as const;
  const last = lastRunEvent(services.store, run.runId, [...steps]);
  if (!last || !("call_id" in last) || last.type === "tool.started" || last.type === "tool.finished") return [];
  const { call_id } = last;
  const finished: SessionEvent = { type: "tool.finished", call_id, status: "interrupted", output: NEVER_STARTED };
  if (last.type !== "approval.requested") return [finished];

  const ending = outcome.status === "cancelled" ? "cancelled" : "interrupted";
  const resolution = closeApproval(services, last.approval_id, ending, `The run was ${ending}.`);
  return [{ type: "approval.resolved", approval_id: last.approval_id, call_id, ...resolution }, finished];
}

/** A subagent's own reply or call is closed first, then the subagent, and then the call that started it. */
function subagentClosing({ store }: Services, run: RunRef, outcome: RunOutcome): SessionEvent[] {
  const last = lastRunEvent(store, run.runId, ["subagent.started", "subagent.finished"]);
  if (last?.type !== "subagent.started") return [];
  const { call_id } = last;
  return [
    { type: "subagent.finished", call_id, ...outcome },
    { type: "tool.finished", call_id, status: "interrupted", output: OUTCOME_UNKNOWN },
  ];
}
