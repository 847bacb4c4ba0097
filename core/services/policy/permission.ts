import type { Effect, RuleKind } from "../../schema/approval.ts";

/** One thing that an action would do. The action is allowed when all of them are. */
export interface RequiredPermission {
  /** The kind of rule that can settle it. */
  kind: RuleKind;
  /** The path, or the part of a command. */
  subject: string;
  /** Why it needs leave, as a sentence. Without one it is harmless, and only a deny rule stops it. */
  cause?: string;
  /** It may change something, or run a program that may. */
  changes: boolean;
  /** Only a person can allow it, and only once. */
  guarded?: boolean;
  /** It needs leave, but the sandbox does not stand in its way, so the command can still run inside. */
  staysInSandbox?: boolean;
  /** It starts a program that may do more than its words show, such as a script of the project. */
  runsCode?: boolean;
  /** What to do instead if a rule denies it, as a sentence. */
  wayOut?: string;
  matches(pattern: string, effect: Effect): boolean;
  /** The pattern of the rule to offer, if any could settle it. */
  suggest(effect: Effect): string | undefined;
}
