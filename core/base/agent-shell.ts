import { PalyraError } from "./errors.ts";

/** Keeps a well-meaning model from widening its own rights. One that unsets the variable is stopped only by the sandbox. */
export function refuseInAgentShell(env: NodeJS.ProcessEnv, deed: string): void {
  if (!env.PALYRA_AGENT) return;
  throw new PalyraError("denied", `The agent's own shell cannot ${deed}. The user can, from their own terminal.`);
}
