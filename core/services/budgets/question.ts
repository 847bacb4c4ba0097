import { randomUUID } from "node:crypto";
import type { Services } from "../../platform/services.ts";
import type { ApprovalAnswer } from "../../schema/approval.ts";
import type { RunContext } from "../../schema/run-policy.ts";
import { type CallItem, isOpen } from "../../schema/transcript.ts";
import { openApproval } from "../inbox/inbox.ts";
import { appendEvent, readRunEvents } from "../sessions/journal.ts";

// A budget asks through the inbox, past the policy, so that no mode or rule can answer. The journal shows the question as
// a call, since that is what ACP and every other surface hang a question on. The model never made it, and is not sent it.

export interface Question {
  approval_id: string;
  call_id: string;
  /** The key of the objection that it is about. */
  key: string;
  /** What an answer of allow would permit. */
  summary: string;
  /** The run's spend at which such an answer is used up. */
  until: number;
  closedWith?: ApprovalAnswer;
}

type Overrun = Pick<Question, "key" | "summary" | "until"> & { budget: string; cause: string };

/** A call's input holds what a resumed run needs to take the answer. */
interface Input {
  budget: string;
  limit?: string;
  up_to?: number;
}

export function openQuestion(services: Services, run: RunContext, overrun: Overrun): Question {
  const { budget, key, summary, cause, until } = overrun;
  const call_id = `budget_${randomUUID()}`;
  const input: Input = { budget, limit: key, up_to: Number.isFinite(until) ? until : undefined };
  const action = { type: "budget", budget } as const;
  const question = { call_id, subject_type: "budget" as const, summary, cause, offers: { allow: [], deny: [] } };
  const origin = { session_id: run.sessionId, run_id: run.runId, cwd: run.cwd };

  return services.store.transaction(() => {
    const proposal = { call_id, name: "budget", input, title: summary, action };
    appendEvent(services, run, { type: "tool.proposed", ...proposal, approval_required: true });
    const request = { ...question, ...origin, tool: "budget", input: { budget }, plan: action };
    const approval_id = openApproval(services, request, run.approvalWaitMs);
    appendEvent(services, run, { type: "approval.requested", approval_id, ...question });
    return { approval_id, call_id, key, summary, until };
  });
}

export function closeQuestion(services: Services, run: RunContext, question: Question, answer: ApprovalAnswer): void {
  const { store } = services;
  const { approval_id, call_id } = question;
  const status = answer.decision === "allow" ? "completed" : answer.decision === "cancelled" ? "interrupted" : "failed";
  store.transaction(() => {
    // Resuming a run records the answers that were given while it was parked.
    const events = run.isResumed ? readRunEvents(store, run.runId) : [];
    const isRecorded = events.some((event) => event.type === "approval.resolved" && event.approval_id === approval_id);
    if (!isRecorded) appendEvent(services, run, { type: "approval.resolved", approval_id, call_id, ...answer });
    appendEvent(services, run, { type: "tool.finished", call_id, status, output: describeAnswer(answer) });
  });
}

export function questionIn(call: CallItem): Question | undefined {
  const { proposal, request, answer } = call;
  if (proposal.action?.type !== "budget" || !request) return undefined;
  const { limit: key = "", up_to: until = Infinity } = proposal.input as Input;
  const { approval_id, call_id, summary } = request;
  return { approval_id, call_id, key, summary, until, closedWith: isOpen(call) ? undefined : answer };
}

function describeAnswer({ decision, principal, reason }: ApprovalAnswer): string {
  if (decision === "cancelled") return reason ?? "";
  const verb = decision === "allow" ? "Allowed" : "Denied";
  const answer = decision === "expired" ? "Nobody answered." : `${verb} by ${principal}.`;
  return reason ? `${answer} ${reason}` : answer;
}
