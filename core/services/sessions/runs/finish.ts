import { stripVTControlCharacters } from "node:util";
import { timestamp } from "../../../base/clock.ts";
import { endOf } from "../../../base/cut.ts";
import type { Services } from "../../../platform/services.ts";
import { emitSystemEvent } from "../../../platform/system-events.ts";
import type { RunOutcome, RunRef, SessionEvent } from "../../../schema/events.ts";
import { type CallItem, isOpen, type Item, toItems } from "../../../schema/transcript.ts";
import { closeApproval } from "../../inbox/inbox.ts";
import { closeEntries } from "../../usage/ledger.ts";
import { NEVER_STARTED } from "../history.ts";
import { appendEvent, lastSeq, readDeltas, readRunEvents } from "../journal.ts";
import { getSession, projectOfSession } from "../sessions.ts";
import { admitSteering, discardInputs } from "./inputs.ts";

const LAST_OUTPUT_LENGTH = 20_000;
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

/** Closes the open items, the newest first, so that each ends before its parent. */
function closingEvents(services: Services, { sessionId, runId }: RunRef, outcome: RunOutcome): SessionEvent[] {
  const { store } = services;
  const deltas = readDeltas(store, sessionId, lastSeq(store, sessionId), 0).map(({ delta }) => delta);
  const open = toItems(readRunEvents(store, runId), deltas).filter(isOpen).reverse();
  // Any event replaces the deltas, so the first one must hold their text. An open reply is always the newest item.
  const [printed] = deltas.filter((delta) => delta.channel === "output");
  const unstored = deltas.map(({ text }) => text).join("");
  const isPrinting = (item?: Item): boolean => item?.type === "call" && item.proposal.call_id === printed?.call_id;
  const events: SessionEvent[] = [];
  if (printed && !isPrinting(open[0])) events.push({ type: "tool.output", call_id: printed.call_id, text: unstored });
  for (const item of open) {
    if (item.type === "reply")
      events.push({ type: "assistant.message", parts: item.parts, calls: [], incomplete: "cut" });
    if (item.type === "subagent") events.push({ type: "subagent.finished", call_id: item.call_id, ...outcome });
    if (item.type === "compaction") events.push({ type: "compaction.abandoned", error: outcome.error?.message });
    if (item.type !== "call") continue;
    const unstoredLength = events.length === 0 ? unstored.length : 0;
    events.push(...withdrawApproval(services, item, outcome), interrupt(item, unstoredLength));
  }
  return events;
}

function withdrawApproval(services: Services, { status, request }: CallItem, outcome: RunOutcome): SessionEvent[] {
  if (status !== "waiting" || !request) return [];
  const { approval_id, call_id } = request;
  const ending = outcome.status === "cancelled" ? "cancelled" : "interrupted";
  const resolution = closeApproval(services, approval_id, ending, `The run was ${ending}.`);
  return [{ type: "approval.resolved", approval_id, call_id, ...resolution }];
}

function interrupt(
  { proposal: { call_id }, status, subagent, output: streamed }: CallItem,
  unstoredLength: number,
): SessionEvent {
  const finished = { type: "tool.finished", call_id, status: "interrupted" } as const;
  if (status !== "running") return { ...finished, output: NEVER_STARTED };
  if (subagent) return { ...finished, output: OUTCOME_UNKNOWN };
  const output = `${stripVTControlCharacters(endOf(streamed, LAST_OUTPUT_LENGTH))}\n[${OUTCOME_UNKNOWN}]`.trimStart();
  return { ...finished, output, streamed, streamed_earlier: streamed.length - unstoredLength || undefined };
}
