import { stripVTControlCharacters } from "node:util";
import { timestamp } from "../../../base/clock.ts";
import { endOf } from "../../../base/text.ts";
import type { Services } from "../../../platform/services.ts";
import { emitSystemEvent } from "../../../platform/system-events.ts";
import type { Action } from "../../../schema/action.ts";
import type { RunOutcome, RunRef, SessionEvent } from "../../../schema/events.ts";
import { type CallItem, isOpen, type Item, toItems } from "../../../schema/transcript.ts";
import type { Wait } from "../../../schema/wait.ts";
import { closeApproval } from "../../inbox/inbox.ts";
import { closeEntries } from "../../usage/ledger.ts";
import { NEVER_STARTED, OUTCOME_UNKNOWN } from "../history.ts";
import { appendEvent, lastSeq, readDeltas, readRunEvents } from "../journal.ts";
import { getSession, projectOfSession } from "../sessions.ts";
import { admitSteering, discardInputs, hasInput } from "./inputs.ts";

const LAST_OUTPUT_LENGTH = 20_000;
/** A subagent goes on from its own events, an edit's patch is applied or rolled back, and the others change nothing. */
const RESUMABLE_ACTIONS = new Set<Action["type"] | undefined>([
  "delegate",
  "edit",
  "read",
  "lookup",
  "plan",
  "question",
]);

/**
 * Ends a run from what its journal holds, closing whatever it left open. That makes it the same for the owner after
 * a cancel or a failure, and for any process after the owner's death.
 */
export function finishRun(services: Services, run: RunRef, outcome: RunOutcome): void {
  const { store, clock } = services;
  store.transaction(() => {
    const sql = "UPDATE runs SET status = ?, finished_at = ? WHERE id = ? AND status IN ('running', 'waiting')";
    if (store.run(sql, outcome.status, timestamp(clock), run.runId) === 0) return;
    closeItems(services, run, (item) => close(services, item, outcome));
    // A message that was waiting when the run was cut short is there for the next.
    admitSteering(services, run);
    discardInputs(store, run.runId);
    appendEvent(services, run, { type: "run.finished", ...outcome });
    announceEnd(services, run, outcome);
  });
}

/** Stores what a run waits for, and lets go of it. Only what was under way in its process is closed. */
export function parkRun(services: Services, run: RunRef, wait: Wait): void {
  const { store } = services;
  store.transaction(() => {
    if (hasInput(store, run.runId, "cancel")) return finishRun(services, run, { status: "cancelled" });
    if (store.run("UPDATE runs SET status = 'waiting' WHERE id = ? AND status = 'running'", run.runId) === 0) return;
    closeItems(services, run, closeIfUnderWay);
    appendEvent(services, run, { type: "run.parked", wait });
  });
}

/** For a run whose process is gone, or about to go. */
export function interruptRun(services: Services, run: RunRef): void {
  if (!services.store.get("SELECT 1 FROM runs WHERE id = ? AND can_park", run.runId)) {
    return finishRun(services, run, { status: "interrupted" });
  }
  parkRun(services, run, {
    kind: "restart",
    reason: "Its process ended before it did.",
    since: timestamp(services.clock),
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

/** Closes the open items, the newest first, so that each ends before its parent. */
function closeItems(services: Services, run: RunRef, closingEventsOf: (item: Item) => SessionEvent[]): void {
  const { store } = services;
  const deltas = readDeltas(store, run.sessionId, lastSeq(store, run.sessionId)).map(({ delta }) => delta);
  for (const item of toItems(readRunEvents(store, run.runId), deltas).filter(isOpen).reverse()) {
    for (const event of closingEventsOf(item)) appendEvent(services, run, { ...event, thread: item.thread?.call_id });
  }
  closeEntries(store, run.runId);
}

/** A reply is requested again. A call whose outcome cannot be known is never repeated. */
function closeIfUnderWay(item: Item): SessionEvent[] {
  if (item.type === "reply")
    return [{ type: "assistant.message", parts: item.parts, calls: [], incomplete: "discarded" }];
  if (item.type === "compaction") return [{ type: "compaction.abandoned" }];
  const hasActed =
    item.type === "call" && item.status === "running" && !RESUMABLE_ACTIONS.has(item.proposal.action?.type);
  return hasActed ? [interrupt(item)] : [];
}

function close(services: Services, item: Item, outcome: RunOutcome): SessionEvent[] {
  switch (item.type) {
    case "reply":
      return [{ type: "assistant.message", parts: item.parts, calls: [], incomplete: "cut" }];
    case "call":
      return [...withdrawApproval(services, item, outcome), interrupt(item)];
    case "subagent":
      return [{ type: "subagent.finished", call_id: item.call_id, ...outcome }];
    case "compaction":
      return [{ type: "compaction.abandoned", error: outcome.error?.message }];
    default:
      return [];
  }
}

function withdrawApproval(services: Services, { status, request }: CallItem, outcome: RunOutcome): SessionEvent[] {
  if (status !== "waiting" || !request) return [];
  const { approval_id, call_id } = request;
  const ending = outcome.status === "cancelled" ? "cancelled" : "interrupted";
  const resolution = closeApproval(services, approval_id, ending, `The run was ${ending}.`);
  return [{ type: "approval.resolved", approval_id, call_id, ...resolution }];
}

function interrupt({ proposal: { call_id }, status, subagent, output: streamed }: CallItem): SessionEvent {
  const finished = { type: "tool.finished", call_id, status: "interrupted" } as const;
  if (status !== "running" && !streamed) return { ...finished, output: NEVER_STARTED };
  if (subagent) return { ...finished, output: OUTCOME_UNKNOWN };
  const output = `${stripVTControlCharacters(endOf(streamed, LAST_OUTPUT_LENGTH))}\n[${OUTCOME_UNKNOWN}]`.trimStart();
  return { ...finished, output, streamed };
}
