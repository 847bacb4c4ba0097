import type { Mutex } from "../base/mutex.ts";
import type { RulePattern } from "./approval.ts";
import type { Caller } from "./caller.ts";
import type { RunRef } from "./events.ts";

/** Where a run works, and under what policy. What the loop holds besides is `Run`. */
export interface RunContext extends RunRef {
  cwd: string;
  /** The workspace's additional directories. */
  others: string[];
  /** Where the session's cut command output is kept. The model may read it. */
  outputFolder: string;
  /** `$TMPDIR` in the session's sandbox. The model may read it too. */
  temporaryFolder?: string;
  /** Set in a routine's run. */
  runPolicy?: RunPolicy;
  /** Who sent the prompt, and the model that they named for this run. A routine's run has nobody. */
  sender?: { caller: Caller; model?: string };
  /** How long an approval stays open. Without it, until it is answered or the run ends. */
  approvalWaitMs?: number;
  /** Where it must wait, it is parked, as some scheduler will resume it. */
  canPark?: boolean;
  /** It goes on from its journal. */
  isResumed?: boolean;
  /** Held while a person is asked. Calls and subagents run together, but the run asks one question at a time. */
  questions: Mutex;
  signal: AbortSignal;
}

/** The tools, rules and caps of a routine's run, which works in a clone and has nobody beside it. */
export interface RunPolicy {
  routineId: string;
  /** The user's own checkout. Its settings, rules, notes and budgets hold in the clone too. */
  project: string;
  /** Rules for this run alone. */
  allow: RulePattern[];
  max_usd: number;
  max_tokens: number;
  /** Whether the run has the tool of that name. */
  permits(name: string): boolean;
  /** Whether any of those is an MCP server's. */
  usesMcp: boolean;
}

/** The folder whose settings and rules count. */
export function projectFolder({ cwd, runPolicy }: Pick<RunContext, "cwd" | "runPolicy">): string {
  return runPolicy?.project ?? cwd;
}
