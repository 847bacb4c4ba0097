import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import type { Services } from "../../platform/services.ts";
import { type Action, canonicalCall } from "../../schema/action.ts";
import { type ApprovalAnswer, Effect, RulePattern, SubjectType, SuggestedRules } from "../../schema/approval.ts";
import type { Proposal } from "../../schema/events.ts";
import { Mode } from "../../schema/modes.ts";
import type { RunContext } from "../../schema/run-policy.ts";
import { type CallItem, openCallsIn } from "../../schema/transcript.ts";
import { Parked } from "../../schema/wait.ts";
import {
  askedInSession,
  closeApproval,
  closeExpired,
  getApproval,
  INBOX,
  openApproval,
  readResolution,
  recordRuling,
  type Request,
  waitFor,
} from "../inbox/inbox.ts";
import { appendEvent, readRunEvents } from "../sessions/journal.ts";
import { getSession } from "../sessions/sessions.ts";
import type { Evaluation, PolicyContext } from "./evaluate.ts";

export type Planned = Proposal & { action: Action };

/** What the model is told of an outward step, in the place of an answer. It has `failed` if it could not work. */
export interface Queued {
  status: "queued" | "failed";
  message: string;
}

/** Puts a call into the inbox and lets its run go on. Returns undefined for a call whose answer the run needs. */
export type StepQueue = (request: Request) => Promise<Queued | undefined>;

const STALE: ApprovalAnswer = {
  decision: "interrupted",
  scope: "once",
  reason: "What it would do has changed since it was proposed.",
  principal: "palyra",
  surface: "core",
  keep: null,
};

/** The part of an evaluation that is stored. */
export const RecordedDecision = z.object({
  outcome: z.enum(["harmless", "allow", "ask", "deny"]),
  reason: z.string(),
  subjectType: SubjectType,
  offers: SuggestedRules,
  mode: Mode,
  rules: z.array(RulePattern.extend({ effect: Effect }).loose()),
  sandboxed: z.boolean(),
});
export type RecordedDecision = Pick<Evaluation, keyof z.output<typeof RecordedDecision>>;

/** Stores a call's evaluation, and asks the user if needed. The call is evaluated where its files are, which may be another machine. */
export interface ApprovalRecorder {
  questions: RunContext["questions"];
  policyContext(): Promise<PolicyContext>;
  /** Records the proposal. If the policy asks, it waits for whoever answers first, or until it is `withdrawn`. */
  record(
    proposal: Planned,
    decision: RecordedDecision,
    withdrawn?: AbortSignal,
  ): Promise<ApprovalAnswer | Queued | undefined>;
  /** Records that the policy now denies what a person has allowed. */
  recordDenial(proposal: Planned, decision: RecordedDecision): Promise<void>;
}

export function localRecorder(services: Services, run: RunContext, queue?: StepQueue): ApprovalRecorder {
  const chosenMode = (): Mode => getSession(services.store, run.sessionId).mode;
  const proposedEarlier = openCallsIn(run.isResumed ? readRunEvents(services.store, run.runId) : []);
  return {
    questions: run.questions,
    policyContext: async () => ({ ...run, chosenMode }),
    async record(proposal, decision, withdrawn) {
      run.signal.throwIfAborted();
      const earlier = proposedEarlier.get(proposal.call_id);
      const standing = earlier && standingAnswer(services, earlier, proposal, decision);
      if (standing) return standing;
      const mayQueue = decision.outcome === "ask" && run.approvalWaitMs !== 0 && !earlier?.request;
      const queued = mayQueue ? await queue?.(requestOf(run, proposal, decision)) : undefined;
      if (queued && !earlier)
        appendEvent(services, run, { type: "tool.proposed", ...proposal, approval_required: true });
      return queued ?? record(services, run, proposal, decision, { withdrawn, isProposed: earlier !== undefined });
    },
    recordDenial: async (proposal, decision) => storeDecision(services, requestOf(run, proposal, decision), decision),
  };
}

/** For a call that was proposed before its run was parked. An allow holds only for the very thing that was asked about. */
function standingAnswer(
  { store }: Services,
  { proposal: earlier, request, answer, status }: CallItem,
  { action }: Planned,
  decision: RecordedDecision,
): ApprovalAnswer | undefined {
  if (request && status === "waiting") throw new Parked(waitFor(getApproval(store, request.approval_id)));
  if (answer && answer.decision !== "allow") return answer;
  if (!isDeepStrictEqual(JSON.parse(JSON.stringify(action)), earlier.action)) return STALE;
  const asksForMore =
    decision.outcome === "ask" &&
    (decision.reason !== request?.cause || JSON.stringify(decision.offers) !== JSON.stringify(request.offers));
  return asksForMore ? undefined : answer;
}

async function record(
  services: Services,
  run: RunContext,
  proposal: Planned,
  decision: RecordedDecision,
  { withdrawn, isProposed }: { withdrawn?: AbortSignal; isProposed: boolean },
): Promise<ApprovalAnswer | undefined> {
  const { thread } = proposal;
  const request = requestOf(run, proposal, decision);
  const { call_id, subject_type, summary, cause, offers } = request;
  const approval_id = services.store.transaction(() => {
    const asks = decision.outcome === "ask";
    if (!isProposed) appendEvent(services, run, { type: "tool.proposed", ...proposal, approval_required: asks });
    if (!asks) return storeDecision(services, request, decision);
    const id = openApproval(services, request, run.approvalWaitMs);
    const question = { call_id, subject_type, summary, cause, offers };
    appendEvent(services, run, { type: "approval.requested", thread, approval_id: id, ...question });
    return id;
  });
  if (approval_id === undefined) return undefined;

  const answer = await awaitResolution(services, run, approval_id, withdrawn);
  appendEvent(services, run, { type: "approval.resolved", thread, approval_id, call_id, ...answer });
  return answer;
}

function requestOf({ sessionId, runId, cwd }: RunContext, proposal: Planned, decision: RecordedDecision): Request {
  const { action: plan, call_id, title: summary } = proposal;
  const { subjectType: subject_type, reason: cause, offers } = decision;
  const origin = { session_id: sessionId, run_id: runId, cwd };
  return { call_id, subject_type, summary, cause, offers, ...origin, ...canonicalCall(proposal), plan };
}

/** Records what the policy has decided by itself. */
export function storeDecision(
  services: Services,
  request: Request,
  { outcome, reason, mode, rules, sandboxed }: RecordedDecision,
): undefined {
  const decision = outcome === "deny" ? "deny" : "allow";
  const surface = rules.length > 0 ? "rule" : "mode";
  const answer: ApprovalAnswer = { decision, scope: "once", reason, principal: "policy", surface, keep: null };
  recordRuling(services, request, answer, { listed: outcome !== "harmless", details: { mode, rules, sandboxed } });
}

/** Asks about work that is outside any run. Work that was parked and asks again under the same `call_id` gets the first one's answer. */
export async function askOnce(
  services: Services,
  request: Request,
  waits: Waits,
  { withdrawn, onAsked }: { withdrawn?: AbortSignal; onAsked?: (id: string) => void } = {},
): Promise<ApprovalAnswer> {
  const earlier = waits.canPark ? askedInSession(services.store, request.session_id) : [];
  const { id = openApproval(services, request, waits.approvalWaitMs) } =
    earlier.findLast(({ call_id }) => call_id === request.call_id) ?? {};
  closeExpired(services);
  if (waits.approvalWaitMs !== 0 && !readResolution(services.store, id)) onAsked?.(id);
  return awaitResolution(services, waits, id, withdrawn);
}

type Waits = Pick<RunContext, "approvalWaitMs" | "canPark" | "signal">;

/** Throws `Parked` in the place of waiting, where it can. */
export async function awaitResolution(
  services: Services,
  run: Waits,
  id: string,
  withdrawn = new AbortController().signal,
): Promise<ApprovalAnswer> {
  const { store, clock } = services;
  if (run.approvalWaitMs === 0) return closeApproval(services, id, "expired", "There is no terminal to ask on.");
  if (run.canPark && !readResolution(store, id)) throw new Parked(waitFor(getApproval(store, id)));
  const over = new AbortController();
  const waiting = AbortSignal.any([run.signal, over.signal, withdrawn]);
  const stopWaiting = (): void => over.abort();
  if (run.approvalWaitMs !== undefined) clock.sleep(run.approvalWaitMs, waiting).then(stopWaiting, stopWaiting);
  await store.until(INBOX, () => readResolution(store, id), waiting).finally(stopWaiting);
  run.signal.throwIfAborted();
  // An answer that came just as the wait ended still counts.
  const answer = readResolution(store, id);
  if (answer) return answer;
  if (withdrawn.aborted) return closeApproval(services, id, "cancelled", "Its command has ended.");
  return closeApproval(services, id, "expired", "Nobody answered in time.");
}
