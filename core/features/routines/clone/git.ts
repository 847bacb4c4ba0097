import { hideInAddress } from "../../../agent/mcp/secrets.ts";
import { endOf } from "../../../base/cut.ts";
import { PalyraError } from "../../../base/errors.ts";
import { NOT_FOUND } from "../../../base/processes/invocation.ts";
import { runProgram } from "../../../base/processes/run-program.ts";
import { commandEnvironment, withoutRepository } from "../../../platform/environment.ts";
import type { Services } from "../../../platform/services.ts";

export interface GitContext {
  services: Services;
  signal: AbortSignal;
}

/** What a routine's own programs run in. */
export async function cloneEnvironment({ services, signal }: GitContext): Promise<NodeJS.ProcessEnv> {
  return withoutRepository(await commandEnvironment(services.env, services.settings(), signal));
}

/** Returns what it printed. It runs no hook. */
export async function git(context: GitContext, cwd: string, args: string[], more?: NodeJS.ProcessEnv): Promise<string> {
  const env = { ...(await cloneEnvironment(context)), ...more };
  const inert = ["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"];
  // A clone lies deeper than its checkout, and Git for Windows otherwise stops at 260 characters.
  const longPaths = process.platform === "win32" ? ["-c", "core.longpaths=true"] : [];
  const { code, stdout, output } = await runProgram(
    "git",
    [...inert, ...longPaths, ...args],
    { cwd, env, signal: context.signal },
    Infinity,
  );
  if (code === 0) return stdout.trimEnd();
  if (code === NOT_FOUND) throw new PalyraError("unsupported", "There is no git on PATH.");
  throw new PalyraError("precondition", `git ${args[0]} failed: ${hideInAddress(endOf(output.trim(), 2000))}`);
}

/** For a question to which git says no by failing. */
export function askGit(context: GitContext, cwd: string, args: string[]): Promise<string | undefined> {
  return git(context, cwd, args).catch((error: unknown) => {
    if (error instanceof PalyraError && error.kind === "precondition") return undefined;
    throw error;
  });
}
