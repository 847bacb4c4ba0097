import { copyFileSync, existsSync, mkdirSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { hideInAddress } from "../../../base/masking/url-passwords.ts";
import { PalyraError } from "../../../base/errors.ts";
import { runProgram } from "../../../base/processes/child.ts";
import { NOT_FOUND } from "../../../base/processes/windows.ts";
import { endOf, someOf } from "../../../base/text.ts";
import { commandEnvironment, withoutRepository } from "../../../platform/environment.ts";
import type { Services } from "../../../platform/services.ts";

export interface GitContext {
  services: Services;
  signal: AbortSignal;
}

/** What git and the user's own commands run in, in a clone. */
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

/** What makes a partial or a sparse checkout so. No setting that names a program is carried over. */
const CARRIED_SETTINGS = String.raw`^(remote\.origin\.(promisor|partialclonefilter)|core\.sparsecheckout(cone)?)$`;
const CARRIED_FILES = ["info/sparse-checkout", "info/exclude"];

/** A repository at `root`, with no files yet, that reads the objects of the user's own and can write none of them. */
export async function cloneRepository(context: GitContext, repository: string, root: string): Promise<void> {
  const flags = ["--quiet", "--shared", "--no-checkout", "--origin", "checkout"];
  await git(context, dirname(root), ["clone", ...flags, "--", repository, root]);
  const origin = await originOf(context, repository);
  if (origin) await git(context, root, ["remote", "add", "--", "origin", origin]);
  // A run may fetch, but whatever leaves the clone leaves as a reviewed patch or as an action.
  for (const remote of origin ? ["checkout", "origin"] : ["checkout"]) {
    await git(context, root, ["config", `remote.${remote}.pushurl`, "a-routine-does-not-push"]);
  }

  const settings = await askGit(context, repository, ["config", "--get-regexp", CARRIED_SETTINGS]);
  for (const line of settings?.split("\n") ?? []) await git(context, root, ["config", ...line.split(" ", 2)]);
  const places = await git(context, repository, [
    "rev-parse",
    ...CARRIED_FILES.flatMap((name) => ["--git-path", name]),
  ]);
  mkdirSync(join(root, ".git", "info"), { recursive: true });
  for (const [index, name] of CARRIED_FILES.entries()) {
    const file = resolve(repository, places.split("\n")[index] ?? "");
    if (existsSync(file)) copyFileSync(file, join(root, ".git", name));
  }
  const tracking = "+refs/remotes/origin/*:refs/remotes/origin/*";
  if (origin) await git(context, root, ["fetch", "--quiet", "--no-tags", "--update-shallow", "checkout", tracking]);
}

/** Git can succeed at a checkout for which it lacked objects. */
export async function checkOut(context: GitContext, root: string, commit: string): Promise<void> {
  await git(context, root, ["checkout", "--quiet", "--detach", commit]);
  const missing = await git(context, root, ["ls-files", "--deleted"]);
  if (missing) throw new PalyraError("precondition", `Git could not check out ${someOf(missing.split("\n"))}.`);
}

export function originOf(context: GitContext, folder: string): Promise<string | undefined> {
  return askGit(context, folder, ["config", "--get", "remote.origin.url"]);
}

export async function commitOf(context: GitContext, folder: string, revision: string): Promise<string> {
  const commit = await askGit(context, folder, ["rev-parse", "--verify", "--end-of-options", `${revision}^{commit}`]);
  if (commit) return commit;
  throw new PalyraError("not_found", `The base ${revision} is no branch, tag or commit in ${folder}.`);
}
