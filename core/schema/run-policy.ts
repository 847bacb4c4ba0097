import type { RulePattern } from "./approval.ts";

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
export function projectFolder({ cwd, runPolicy }: { cwd: string; runPolicy?: RunPolicy }): string {
  return runPolicy?.project ?? cwd;
}
