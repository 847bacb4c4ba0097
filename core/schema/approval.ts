import * as z from "zod";
import { choice } from "../base/choice.ts";
import { Action } from "./action.ts";
import type { Mode } from "./modes.ts";

export const SubjectType = choice([
  "tool",
  "secret_access",
  "channel_send",
  "node_capability",
  "device_pairing",
  "budget",
  "routine",
]);
export type SubjectType = z.infer<typeof SubjectType>;

export const Effect = choice(["allow", "deny"]);
export type Effect = z.infer<typeof Effect>;

export const Scope = choice(["once", "session", "timeboxed", "always"]);
export type Scope = z.infer<typeof Scope>;

export const RULE_KINDS = [
  "command",
  "unsandboxed",
  "edit",
  "read",
  "secret",
  "mcp",
  "fetch",
  "host",
  "memory",
  "send",
  "node",
] as const;
export const RuleKind = choice(RULE_KINDS);
export type RuleKind = z.infer<typeof RuleKind>;

/**
 * What a rule covers: commands by a shell pattern, files by path, web pages by host, notes by scope, and the rest by name.
 * An `unsandboxed` rule is for a command that runs outside the sandbox, and a `host` rule for a connection from inside.
 */
export const RulePattern = z.object({ kind: RuleKind, pattern: z.string() });
export type RulePattern = z.infer<typeof RulePattern>;

/** The rules that a decision would save, if its scope is more than `once`. Empty where none could be. */
export const SuggestedRules = z.object({ allow: z.array(RulePattern), deny: z.array(RulePattern) });
export type SuggestedRules = z.infer<typeof SuggestedRules>;

export const ApprovalRequest = z.object({
  approval_id: z.string(),
  call_id: z.string(),
  subject_type: SubjectType,
  /** One line that says what would be done. */
  summary: z.string(),
  /** Why that needs an approval. */
  cause: z.string(),
  offers: SuggestedRules,
});
export type ApprovalRequest = z.infer<typeof ApprovalRequest>;

/** How an approval ended. Only `allow` lets the tool run. */
export const Decision = choice(["allow", "deny", "expired", "cancelled", "interrupted"]);
export type Decision = z.infer<typeof Decision>;

const DECISIONS_BY_STATUS = new Map(Object.entries({ allowed: "allow", denied: "deny" }));
/** People also type a decision as the status that a listing shows for it. */
export const DecisionWord = z.string().transform((word) => DECISIONS_BY_STATUS.get(word.trim().toLowerCase()) ?? word);

export const ApprovalAnswer = z.object({
  decision: Decision,
  scope: Scope,
  reason: z.string().nullable(),
  principal: z.string(),
  surface: z.string(),
  /** The ids of the files and hunks of an edit to apply, where the decision keeps only some. */
  keep: z.array(z.string()).nullable(),
});
export type ApprovalAnswer = z.infer<typeof ApprovalAnswer>;

/** The record in the inbox. The fields of its resolution are null while it is pending. */
export const Approval = ApprovalRequest.omit({ approval_id: true }).extend({
  id: z.string(),
  status: z.enum(["pending", "allowed", "denied", "expired", "cancelled", "interrupted"]),
  session_id: z.string(),
  run_id: z.string(),
  cwd: z.string(),
  tool: z.string(),
  /** Exactly as the model sent it. Of an MCP call, the arguments that the server gets. */
  input: z.unknown(),
  plan: Action,
  /** It is for an outward step, so its run has gone on without the answer. */
  queued: z.boolean().optional(),
  requested_at: z.string(),
  expires_at: z.string().nullable(),
  decided_at: z.string().nullable(),
  decision: Decision.nullable(),
  scope: Scope.nullable(),
  reason: ApprovalAnswer.shape.reason,
  principal: z.string().nullable(),
  surface: z.string().nullable(),
  keep: ApprovalAnswer.shape.keep,
});
export type Approval = z.infer<typeof Approval>;

/** What the loop is told about a proposal. */
export type Authorization =
  | {
      allowed: true;
      /** The ids of the files and hunks of an edit to apply, where the decision keeps only some. */
      keep?: string[];
      /** Of a question: what the user wrote. */
      answer?: string;
      /** The command is known to change no file. */
      read_only?: boolean;
      /** The command is allowed only inside the sandbox. */
      sandboxed?: boolean;
      /** Path patterns that a search or a listing must leave out. */
      denied_reads?: string[];
      /** The rules about files that the sandbox enforces, with the secrets that were allowed for this command. */
      path_rules?: (RulePattern & { effect: Effect })[];
    }
  | {
      allowed: false;
      message: string;
      /** The call's status, where nobody refused it. One that is no longer what was asked about has `failed`. */
      status?: "failed" | "queued";
    };

/** A denial as the model reads it. `advice` is one line, or empty. Stored denials have this form too, so it must not change. */
export function withAdvice(cause: string, advice: string): string {
  return `${cause}\nNothing was done. ${advice}`.trimEnd();
}

const UNANSWERED = "Nobody answered";

/** Why a call did not run whose approval has expired. `what` is a word such as "call". */
export function describeUnanswered({ reason }: Pick<ApprovalAnswer, "reason">, what: string): string {
  if (!reason || reason.startsWith(UNANSWERED)) return `${UNANSWERED} in time, and this ${what} needs an approval.`;
  return `${UNANSWERED}, and this ${what} needs an approval.\nReason: ${reason}`;
}

/** The journal has the status `denied` for any call that was not allowed, so only its text tells these apart. */
export function isUnanswered({ status, output }: { status: string; output: string }): boolean {
  return status === "denied" && output.startsWith(UNANSWERED);
}

/** A denial as the user reads it. */
export function withoutAdvice(denial: string): string {
  return denial.replace(/\nNothing was done\..*$/, "");
}

/** What the model is told at the end of a command that failed in the sandbox. */
export const SANDBOX_HINT =
  "It ran in the sandbox. Only if that is what stopped it (a hidden or read-only path, a service of the host), run it again with outside_sandbox set to true.";

export function withoutSandboxHint(result: string): string {
  return result.replace(` ${SANDBOX_HINT}]`, "]");
}

/** The mode that a session's next call would be decided in. */
export interface EffectiveMode {
  mode: Mode;
  /** Why `auto` has no sandbox to run commands in, if it has none. */
  sandbox_problem?: string;
}

/** The kinds of rule whose pattern is a path. */
export const PATH_KINDS: RuleKind[] = ["read", "edit", "secret"];
