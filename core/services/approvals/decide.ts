import { refuseInAgentShell } from "../../base/agent-shell.ts";
import { PalyraError } from "../../base/errors.ts";
import type { CallerContext } from "../../platform/operation.ts";
import type { Services } from "../../platform/services.ts";
import { resolveId } from "../../platform/store/store.ts";
import { type Approval, Effect } from "../../schema/approval.ts";
import { Answer, scopeOf } from "../../schema/approval-answer.ts";
import { closeExpired, closeOrphanedPairings, getApproval, resolveApproval } from "../inbox/inbox.ts";
import { putBack } from "../sandbox/guards/set-aside.ts";
import { recoverRuns } from "../sessions/runs/ownership.ts";
import { projectOfSession, switchMode } from "../sessions/sessions.ts";
import { saveRule } from "./rules.ts";

/** Closes the requests that nobody waits for any longer, so that they are never listed as pending, or allowed. */
export function closeAbandoned(services: Services): void {
  recoverRuns(services);
  closeOrphanedPairings(services);
  closeExpired(services);
}

export function decideApproval(context: CallerContext, answer: Answer): Approval {
  const { store, env, caller } = context;
  const { decision, ttl_ms: ttlMs, keep = null } = answer;
  refuseInAgentShell(env, "decide an approval");
  const scope = scopeOf(answer);
  const id = resolveId(store, "approvals", "approval", answer.id);
  closeAbandoned(context);

  return store.durably(() => {
    const approval = getApproval(store, id);
    const { principal, surface } = caller;
    const resolution = { decision, scope, reason: answer.reason || null, principal, surface, keep };
    if (!resolveApproval(context, approval, resolution)) throw tooLate(approval);
    // What these throw takes the decision back.
    if (approval.plan.type === "question" && decision === "allow" && !answer.reason) {
      const wayOut = `palyra approvals answer ${id.slice(0, 8)} "YOUR ANSWER"`;
      throw new PalyraError("invalid", `This is a question, so it needs an answer in words: ${wayOut}`);
    }
    if (keep) assertKeepable(approval, decision, keep);
    if (approval.plan.type === "exit_plan" && decision === "allow") {
      switchMode(context, approval.session_id, approval.plan.mode);
    }
    const sessionId = approval.session_id;
    for (const rule of scope === "once" ? [] : rulesToSave(approval, decision)) {
      saveRule(context, {
        ...rule,
        effect: decision,
        scope,
        ttlMs,
        cwd: projectOfSession(store, sessionId),
        sessionId,
      });
    }
    if (approval.plan.type === "restore" && decision === "allow") putBack(approval.plan);
    return getApproval(store, id);
  });
}

function rulesToSave({ offers }: Approval, decision: Effect): Approval["offers"]["allow"] {
  if (offers[decision].length > 0) return offers[decision];
  throw new PalyraError("invalid", `No rule can ${decision} this call, so it can be decided only with the scope once.`);
}

function assertKeepable({ plan }: Approval, decision: Effect, keep: string[]): void {
  if (plan.type !== "edit" || decision !== "allow") {
    throw new PalyraError("invalid", "Only a decision that allows an edit can keep part of it.");
  }
  const ids = new Set(plan.files.flatMap((file) => [file.id, ...file.hunks.map((hunk) => hunk.id)]));
  const unknown = keep.find((id) => !ids.has(id));
  if (unknown === undefined) return;
  throw new PalyraError("invalid", `This edit has no file or hunk "${unknown}". palyra approvals show lists its ids.`);
}

function tooLate({ status, principal, surface, decided_at, reason }: Approval): PalyraError {
  const ending =
    status === "allowed" || status === "denied"
      ? `was already ${status} by ${principal} (${surface}) at ${decided_at}.`
      : `was closed as ${status} at ${decided_at}. ${reason}`;
  return new PalyraError("precondition", `This approval ${ending}`);
}
