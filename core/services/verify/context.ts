import type { RulePattern } from "../../schema/approval.ts";
import type { PolicyContext } from "../approvals/evaluate.ts";
import type { CloneContext } from "../workspace/clones/base.ts";

/** Keep one for a whole piece of work: where there is no sandbox, the user is asked once for each context. */
export interface CheckContext extends CloneContext {
  /** The user's folder, whose settings and rules count. */
  project: string;
  /** Scratch space for the clean copies. Each is removed when its checks have ended. */
  folder: string;
  /** Rules beyond the project's, such as a routine's own. */
  allow?: RulePattern[];
  /** The command that installed the base's dependencies, if one did. */
  setup?: string | null;
  /** What the receipt and an approval belong to. */
  origin?: { title?: string; sessionId?: string; runId?: string; executionId?: string; requestId?: string };
  /** How long an approval stays open. Without it, until it is answered or `signal` aborts. */
  approvalWaitMs?: number;
  /** Set where the work is parked while it waits. It is the same once the work is resumed. */
  resumableAs?: string;
  /** Asks whether `commands` may run with no sandbox, in the place of the inbox. Returns why not, unless they may. */
  ask?: (commands: string[], cause: string) => Promise<string | undefined>;
}

/** The checks are judged as a command in the mode `auto` is, whatever mode the model worked in. */
export function policyContextOf({ project, allow = [], origin }: CheckContext, cwd: string): PolicyContext {
  const noTools = { routineId: "", max_usd: 0, max_tokens: 0, permits: () => false, usesMcp: false };
  return { cwd, sessionId: origin?.sessionId, runPolicy: { ...noTools, project, allow }, chosenMode: () => "auto" };
}
