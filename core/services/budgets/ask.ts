import { randomUUID } from "node:crypto";
import type { Services } from "../../platform/services.ts";
import type { ApprovalAnswer } from "../../schema/approval.ts";
import type { RunContext } from "../../schema/run-policy.ts";
import { awaitResolution } from "../approvals/recorder.ts";
import { openApproval } from "../inbox/inbox.ts";
import { appendEvent } from "../sessions/journal.ts";

export interface Overrun {
  budget: string;
  /** What an answer of allow would permit. */
  summary: string;
  cause: string;
}

/**
 * Asks through the inbox, past the policy, so that no mode or rule can answer. The journal shows the question as a
 * call, since that is what ACP and every other surface hang a question on. The model never made it, and is not sent it.
 */
export async function askToOverrun(services: Services, run: RunContext, overrun: Overrun): Promise<ApprovalAnswer> {
  const { store } = services;
  const { budget, summary, cause } = overrun;
  const call_id = `budget_${randomUUID()}`;
  const input = { budget };
  const action = { type: "budget", budget } as const;
  const question = { call_id, subject_type: "budget" as const, summary, cause, offers: { allow: [], deny: [] } };
  const origin = { session_id: run.sessionId, run_id: run.runId, cwd: run.cwd };

  const approval_id = store.transaction(() => {
    const proposal = { call_id, name: "budget", input, title: summary, action };
    appendEvent(services, run, { type: "tool.proposed", ...proposal, approval_required: true });
    const id = openApproval(
      services,
      { ...question, ...origin, tool: "budget", input, plan: action },
      run.approvalWaitMs,
    );
    appendEvent(services, run, { type: "approval.requested", approval_id: id, ...question });
    return id;
  });

  const resolution = await awaitResolution(services, run, approval_id);
  const status = resolution.decision === "allow" ? "completed" : "failed";
  store.transaction(() => {
    appendEvent(services, run, { type: "approval.resolved", approval_id, call_id, ...resolution });
    appendEvent(services, run, { type: "tool.finished", call_id, status, output: describeAnswer(resolution) });
  });
  return resolution;
}

function describeAnswer({ decision, principal, reason }: ApprovalAnswer): string {
  const verb = decision === "allow" ? "Allowed" : "Denied";
  const answer = decision === "expired" ? "Not allowed." : `${verb} by ${principal}.`;
  return reason ? `${answer} ${reason}` : answer;
}
