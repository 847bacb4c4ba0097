import * as z from "zod";
import { refuseInAgentShell } from "../../base/agent-shell.ts";
import { pageInput, pageOf } from "../../base/page.ts";
import { assertFolder } from "../../base/project.ts";
import { runningListener } from "../../platform/gateway-listener.ts";
import { operation, type OperationContext } from "../../platform/operation.ts";
import { resolveId } from "../../platform/store/store.ts";
import { Approval, Effect, RuleKind, RulePattern, SubjectType, SuggestedRules } from "../../schema/approval.ts";
import { Answer, Ttl } from "../../schema/approval-answer.ts";
import { Mode } from "../../schema/modes.ts";
import { ExportedRecord, Verification } from "../../schema/records/audit-chain.ts";
import { Filters, getApproval, listApprovals } from "../inbox/inbox.ts";
import { assertOffered } from "../sessions/sessions.ts";
import { projectSettings } from "../settings/project.ts";
import { closeAbandoned, decideApproval } from "./decide.ts";
import { listRules, revokeRule, Rule, saveRule } from "./rules.ts";
import { awaitChanges } from "./watch.ts";

const NOT_A_CURSOR = "expected the cursor that the page before gave";
const After = z.string().regex(/^\d+$/, NOT_A_CURSOR).transform(Number).optional();

export const list = operation({
  name: "approvals.list",
  access: "viewer",
  reach: {},
  input: Filters.extend({ limit: pageInput.limit, after: After }),
  output: pageOf(Approval),
  run(context, query) {
    closeAbandoned(context);
    return listApprovals(context, query);
  },
});

export const show = operation({
  name: "approvals.show",
  access: "viewer",
  reach: { id: "approval" },
  input: z.object({ id: z.string() }),
  output: Approval,
  run(context, { id }) {
    closeAbandoned(context);
    return getApproval(context.store, resolveId(context.store, "approvals", "approval", id));
  },
});

/** A long poll. Without `after` it gives what is pending; with the last `next`, what was asked or answered since. */
export const watch = operation({
  name: "approvals.watch",
  access: "viewer",
  reach: {},
  input: z.object({ after: After, wait_ms: z.int().min(0).max(60_000).default(25_000) }),
  output: z.object({ items: z.array(Approval), next: z.string() }),
  run: (context, { after, wait_ms }) => awaitChanges(context, after, wait_ms),
});

export const decide = operation({
  name: "approvals.decide",
  access: "approver",
  reach: { id: "approval" },
  input: Answer,
  output: Approval,
  async run(context, answer) {
    const approval = decideApproval(context, answer);
    await resumeTask(context, approval);
    warnUnlessScheduled(context, approval);
    return approval;
  },
});

/** Answers the model's question. */
export const answer = operation({
  name: "approvals.answer",
  access: "approver",
  reach: {},
  input: z.object({
    id: z.string().describe("The question's id, or that of the task or execution that asks"),
    text: Answer.shape.reason.unwrap().min(1, "is empty").describe("The answer, or an option's number"),
  }),
  output: Approval,
  async run(context, { id, text }) {
    const { answerQuestion } = await import("../../features/routines/executions/answer.ts");
    const approval = answerQuestion(context, id, text);
    await resumeTask(context, approval);
    warnUnlessScheduled(context, approval);
    return approval;
  },
});

/** Its process may have been killed after it asked, and before it was parked. */
async function resumeTask(context: OperationContext, { session_id }: Approval): Promise<void> {
  const sql = "SELECT status FROM executions WHERE session_id = ? AND task_id IS NOT NULL";
  const task = context.store.get<{ status: string }>(sql, session_id);
  if (!task) return;
  if (task.status === "running")
    await (await import("../../features/routines/executions/execute.ts")).endOrphans(context);
  (await import("../../features/routines/tasks/runner.ts")).adoptStrandedTasks(context);
}

/** A task gets a background process, and a routine's execution does not. */
function warnUnlessScheduled(context: OperationContext, { session_id }: Approval): void {
  const sql = "SELECT 1 FROM executions WHERE session_id = ? AND status = 'waiting' AND task_id IS NULL";
  if (!context.store.get(sql, session_id) || runningListener(context)?.status === "serving") return;
  context.notify?.("No scheduler is running. Unless a run-now is following it, it goes on at palyra routines tick.");
}

export const rulesList = operation({
  name: "approvals.rules.list",
  access: "viewer",
  reach: {},
  input: z.object({ cwd: z.string().optional(), limit: pageInput.limit, after: After }),
  output: pageOf(Rule),
  run: listRules,
});

export const rulesAdd = operation({
  name: "approvals.rules.add",
  access: "local",
  input: z.object({
    cwd: z.string(),
    effect: Effect,
    kind: RuleKind.default("command"),
    pattern: z.string().trim().min(1),
    ttl_ms: Ttl.optional(),
  }),
  output: Rule,
  async run(context, { ttl_ms: ttlMs, ...rule }) {
    refuseInAgentShell(context.env, "add a rule");
    assertFolder(rule.cwd);
    await (await import("./evaluate.ts")).validateRule(rule);
    return saveRule(context, { ...rule, ttlMs, scope: ttlMs === undefined ? "always" : "timeboxed" });
  },
});

export const rulesRevoke = operation({
  name: "approvals.rules.revoke",
  access: "local",
  input: z.object({ id: z.string() }),
  output: Rule,
  run(context, { id }) {
    refuseInAgentShell(context.env, "revoke a rule");
    return revokeRule(context, id);
  },
});

/** What would become of a command in a new session. It runs nothing, and records nothing. */
export const explain = operation({
  name: "approvals.explain",
  access: "local",
  input: z.object({ cwd: z.string(), command: z.string().min(1), mode: Mode.optional() }),
  output: z.object({
    decision: z.enum(["allow", "ask", "deny"]),
    reason: z.string(),
    mode: Mode,
    subject_type: SubjectType,
    sandboxed: z.boolean(),
    /** The rules that settle it. */
    rules: z.array(RulePattern),
    offers: SuggestedRules,
    /** What it would do, each with why that needs leave, or null if it needs none. */
    parts: z.array(z.object({ kind: RuleKind, subject: z.string(), cause: z.string().nullable() })),
  }),
  async run(context, { cwd, command, mode: wanted }) {
    assertFolder(cwd);
    const { settings } = projectSettings(context, cwd);
    const chosen = wanted ?? settings.approvals.default_mode;
    assertOffered(context, chosen);
    const { evaluate } = await import("./evaluate.ts");
    const evaluation = await evaluate(context, { cwd, chosenMode: () => chosen }, { type: "command", command, cwd });
    const { outcome, reason, mode, subjectType, sandboxed, rules, offers, needs } = evaluation;
    return {
      decision: outcome === "harmless" ? "allow" : outcome,
      reason,
      mode,
      subject_type: subjectType,
      sandboxed,
      rules: rules.map(({ kind, pattern }) => ({ kind, pattern })),
      offers,
      parts: needs
        .filter((need) => need.kind === "command" || need.cause)
        .map(({ kind, subject, cause = null }) => ({ kind, subject, cause })),
    };
  },
});

export const exportAudit = operation({
  name: "approvals.export",
  access: "viewer",
  reach: {},
  input: Filters.extend({
    after: z
      .string()
      .regex(/^\d+_\d+$/, NOT_A_CURSOR)
      .optional(),
  }),
  output: pageOf(ExportedRecord),
  async run(context, query) {
    closeAbandoned(context);
    return (await import("./audit-export.ts")).exportRecords(context, query);
  },
});

export const verify = operation({
  name: "approvals.verify",
  access: "viewer",
  reach: {},
  input: z.object({}),
  output: Verification,
  run: async (context) => (await import("./audit-verify.ts")).verifyStore(context.store),
});
