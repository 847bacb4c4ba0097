import { buffer, text } from "node:stream/consumers";
import { PalyraError } from "../../base/errors.ts";
import { queryGit, startInertGit } from "../../base/processes/git.ts";
import { excerpt } from "../../base/text.ts";
import { toolEnvironment } from "../../platform/environment.ts";
import type { WorkContext } from "./workspace.ts";

export interface GitOptions {
  input?: string;
  /** Of the input and the output. `latin1` keeps file names that are not UTF-8. */
  encoding?: "utf8" | "latin1";
  /** The settings that git is to take as empty. */
  emptied?: string[];
  /** Variables of git's own, which it does not otherwise get. */
  env?: NodeJS.ProcessEnv;
}

/** `queryGit` for a run: what a read-only git prints, or undefined if git is missing or fails. */
export function readGit(context: WorkContext, cwd: string, args: string[]): Promise<string | undefined> {
  const env = toolEnvironment(context.env, context.settings, context.workspace.root);
  return queryGit(args, { cwd, env, signal: context.signal });
}

/** Runs git with no hooks, and returns what it printed. It throws if git fails. `args` must not make it run a filter. */
export async function runGit(
  context: WorkContext,
  cwd: string,
  args: string[],
  { input, encoding = "utf8", emptied = [], env: own }: GitOptions = {},
): Promise<string> {
  const { signal } = context;
  const env = toolEnvironment(context.env, context.settings, context.workspace.root);
  // `-c` would split a key that holds a `=`.
  const overrides = emptied.map((key) =>
    key.includes("=") ? [`--config-env=${key}=PALYRA_EMPTY`] : ["-c", `${key}=`],
  );
  const options = { cwd, env: { ...env, PALYRA_EMPTY: "" }, signal, stdin: input !== undefined };
  const git = startInertGit([...overrides.flat(), ...args], options, own);
  // A git that ends before it has read its input says why in its exit code.
  git.stdin?.on("error", () => {}).end(input ?? "", encoding);
  const [stdout, stderr = "", exit] = await Promise.all([buffer(git.stdout), text(git.stderr), git.ended]).catch(
    () => [],
  );
  signal.throwIfAborted();
  if (stdout && exit?.code === 0) return stdout.toString(encoding);
  const [cause = ""] = stderr.replace(/^(fatal|error): /, "").split("\n");
  throw new PalyraError("precondition", `git ${args[0]} failed: ${excerpt(cause, 400).replace(/\.$/, "")}.`);
}
