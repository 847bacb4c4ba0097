import { timestamp } from "../../../base/clock.ts";
import type { Services } from "../../../platform/services.ts";
import type { Store } from "../../../platform/store/store.ts";
import type { Action } from "../../../schema/action.ts";
import type { ApprovalAnswer } from "../../../schema/approval.ts";
import type { ActionRecord, StepRecord } from "../../../schema/records/execution.ts";
import { closeApproval, readResolution } from "../../../services/inbox/inbox.ts";
import { type ActionState, OUTCOME_UNKNOWN } from "../actions/log.ts";

// An outward step is a call of the model's that Palyra makes later, once it is allowed. It is logged as an action is.

/** Above the position of any of a routine's own actions. */
const FIRST_POSITION = 1000;

export const STEPS_REMAIN = "It has outward steps that wait. Decide them with palyra approvals, or cancel it.";

/** A command that nothing in the run's clone can change any more. */
export interface BoundCommand {
  /** The program and its arguments, as the user is shown them. */
  words: string[];
  /** Where it runs: a repository that only Palyra writes. */
  folder: string;
  /** Of a push to a remote of the user's checkout. Its address in `words` has no login. */
  remote?: { name: string; address: string };
  /** Of a push: the branches that it writes. */
  branches?: string[];
  /** Of a pull request: the branch that it proposes. */
  head?: string;
}

export interface Step {
  position: number;
  approval_id: string;
  status: ActionRecord["status"];
  detail: string | null;
  /** The call as the model made it, which is what the policy judges. */
  action: Action;
  title: string;
  /** Absent for a message. */
  command?: BoundCommand;
}

type Call = Pick<Step, "action" | "title" | "command">;

export function addStep({ store, clock }: Services, executionId: string, approvalId: string, call: Call): void {
  const sql = `INSERT INTO execution_actions (execution_id, position, type, status, at, approval_id, title, step)
    SELECT ?1, max(?2, coalesce(max(position) + 1, 0)), ?3, 'awaiting_approval', ?4, ?5, ?6, ?7
    FROM execution_actions WHERE execution_id = ?1`;
  const { title, ...step } = call;
  const type = call.command ? "shell" : "send_message";
  store.run(sql, executionId, FIRST_POSITION, type, timestamp(clock), approvalId, title, JSON.stringify(step));
}

/** In the order of queueing. Those from before a task was continued are left out. */
export function stepsOf(store: Store, executionId: string): Step[] {
  const sql = `SELECT position, approval_id, status, detail, title, step FROM execution_actions
    WHERE execution_id = ? AND step IS NOT NULL ORDER BY position`;
  return store
    .all<Omit<Step, "action" | "command"> & { step: string }>(sql, executionId)
    .map(({ step, ...row }) => ({ ...row, ...(JSON.parse(step) as Omit<Call, "title">) }));
}

/** All of them. A decision shows at once, before any process has acted on it. */
export function stepRecords(store: Store, executionId: string): StepRecord[] {
  const sql = `SELECT approval_id, title, status, detail, url FROM execution_actions
    WHERE execution_id = ? AND approval_id IS NOT NULL ORDER BY position`;
  return store.all<StepRecord>(sql, executionId).map((record) => {
    const answer = record.status === "awaiting_approval" && readResolution(store, record.approval_id);
    return { ...record, ...(answer && (answer.decision === "allow" ? { status: "allowed" } : refusalOf(answer))) };
  });
}

export function refusalOf({ decision, principal, reason }: ApprovalAnswer): Omit<ActionState, "type"> {
  if (decision === "deny") return { status: "denied", detail: `Denied by ${principal}. ${reason ?? ""}`.trim() };
  return { status: decision === "expired" ? "unanswered" : "skipped", detail: reason ?? undefined };
}

export function isOpen({ status }: Step): boolean {
  return status === "awaiting_approval" || status === "started";
}

/** With an fsync, since `started` is the intent that keeps an effect from happening twice. */
export function logStep(services: Services, executionId: string, step: Step, state: Omit<ActionState, "type">): void {
  const { store, clock } = services;
  const { status, detail = null, url = null } = state;
  const sql =
    "UPDATE execution_actions SET status = ?, detail = ?, url = ?, at = ? WHERE execution_id = ? AND position = ?";
  store.durably(() => store.run(sql, status, detail, url, timestamp(clock), executionId, step.position));
}

/** Takes a step that has not started out of the inbox. */
export function withdrawStep(services: Services, executionId: string, step: Step, why: string): void {
  services.store.durably(() => {
    closeApproval(services, step.approval_id, "cancelled", why);
    logStep(services, executionId, step, { status: "skipped", detail: why });
  });
}

/** For an execution that ends, or starts over. */
export function closeSteps(services: Services, executionId: string, why: string): void {
  for (const step of stepsOf(services.store, executionId).filter(isOpen)) {
    if (step.status === "started") logStep(services, executionId, step, { status: "unknown", detail: OUTCOME_UNKNOWN });
    else withdrawStep(services, executionId, step, why);
  }
  services.store.run("UPDATE execution_actions SET step = NULL WHERE execution_id = ?", executionId);
}
