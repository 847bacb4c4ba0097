import { PalyraError } from "../../../base/errors.ts";
import type { OperationContext } from "../../../platform/operation.ts";
import { approvalWithinReach } from "../../../platform/remote-scope.ts";
import { resolveId } from "../../../platform/store/store.ts";
import type { Approval } from "../../../schema/approval.ts";
import { closeAbandoned, decideApproval } from "../../../services/approvals/decide.ts";
import { ALL_APPROVALS, getApproval, PENDING_APPROVALS } from "../../../services/inbox/inbox.ts";

/** The questions that an execution waits for, or all the attempts at a task, as far as the caller may see them. */
export function openQuestionsOf(context: OperationContext, id: string): Approval[] {
  const { store, caller } = context;
  const sql = `${PENDING_APPROVALS} AND ${approvalWithinReach(caller)}
    AND run_id IN (SELECT run_id FROM executions WHERE id = ?1 OR task_id = ?1) ORDER BY seq`;
  return store
    .all<{ id: string }>(sql, id)
    .map((row) => getApproval(store, row.id))
    .filter(({ plan }) => plan.type === "question");
}

/** `typed` is the start of the question's id, or of the id of the task or execution that asks. */
export function answerQuestion(context: OperationContext, typed: string, text: string): Approval {
  closeAbandoned(context);
  return decideApproval(context, { id: findQuestion(context, typed).id, decision: "allow", reason: text });
}

function findQuestion(context: OperationContext, typed: string): Approval {
  const { store, caller } = context;
  const approvals = `${ALL_APPROVALS} WHERE ${approvalWithinReach(caller)}`;
  const ids = `(${approvals} UNION SELECT id FROM executions UNION SELECT task_id FROM executions)`;
  const id = resolveId(store, ids, "question, task or execution", typed);
  if (store.get(`${approvals} AND id = ?`, id)) {
    const approval = getApproval(store, id);
    if (approval.plan.type === "question") return approval;
    const wayOut = `palyra approvals decide ${id.slice(0, 8)} --decision allow`;
    throw new PalyraError("invalid", `That is an approval, and no question. To allow it: ${wayOut}`);
  }
  const [first, ...others] = openQuestionsOf(context, id);
  if (!first) {
    throw new PalyraError("precondition", "It waits for no answer. To see what waits: palyra approvals list --pending");
  }
  if (others.length === 0) return first;
  const listed = [first, ...others].map((question) => `${question.id.slice(0, 8)}  ${question.summary}`);
  throw new PalyraError("invalid", `Several of its attempts ask. Give the id of one question:\n${listed.join("\n")}`);
}
