import { appendFileSync, copyFileSync, cpSync, existsSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { PalyraError } from "../../../base/errors.ts";
import { hideInAddress } from "../../../base/masking/url-passwords.ts";
import { runProgram } from "../../../base/processes/child.ts";
import { NOT_FOUND } from "../../../base/processes/windows.ts";
import { NO_PUSH } from "../../../base/project.ts";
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

/** These start no filter or credential helper, which might leave a daemon behind. */
const STARTS_NOTHING = new Set(["check-ref-format", "config", "init"]);

/** Returns what it printed. It runs no hook. */
export async function git(context: GitContext, cwd: string, args: string[], more?: NodeJS.ProcessEnv): Promise<string> {
  const env = { ...(await cloneEnvironment(context)), ...more };
  const inert = ["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"];
  // A clone lies deeper than its checkout, and Git for Windows otherwise stops at 260 characters.
  const longPaths = process.platform === "win32" ? ["-c", "core.longpaths=true"] : [];
  const { code, stdout, output } = await runProgram(
    "git",
    [...inert, ...longPaths, ...args],
    { cwd, env, signal: context.signal, isContained: STARTS_NOTHING.has(args[0] ?? "") },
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
const CARRIED_SETTINGS = String.raw`remote\.origin\.(url|promisor|partialclonefilter)|core\.sparsecheckout(cone)?`;
const CARRIED_FILES = ["info/sparse-checkout", "info/exclude"];
/** With these, git judges the copied files as it does the user's own. */
const CHECKOUT_SETTINGS = String.raw`core\.(autocrlf|eol|filemode|excludesfile)|index\.sparse|user\.(name|email)`;

type Setting = [key: string, value: string];

/** A repository at `root`, with no files yet, that reads the objects of the user's own and can write none of them. */
export async function cloneRepository(
  context: GitContext,
  repository: string,
  root: string,
  carried = CARRIED_SETTINGS,
): Promise<void> {
  const flags = ["--quiet", "--shared", "--no-checkout", "--origin", "checkout"];
  const [printed = "", places] = await Promise.all([
    askGit(context, repository, ["config", "--null", "--get-regexp", `^(${carried})$`]),
    gitPathsOf(context, repository, CARRIED_FILES),
    git(context, dirname(root), ["clone", ...flags, "--", repository, root]),
  ]);
  const settings = printed
    .split("\0")
    .filter(Boolean)
    .map((entry): Setting => {
      const [key = "", value = "true"] = entry.split(/\n(.*)/s);
      return [key, value];
    });
  const hasOrigin = settings.some(([key]) => key === "remote.origin.url");
  const tracking = "+refs/remotes/origin/*:refs/remotes/origin/*";
  if (hasOrigin) settings.push(["remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*"]);
  // A run may fetch, but whatever leaves the clone leaves as a reviewed patch, an action or an approved step.
  for (const remote of hasOrigin ? ["checkout", "origin"] : ["checkout"]) {
    settings.push([`remote.${remote}.pushurl`, NO_PUSH]);
  }
  addSettings(root, settings);

  mkdirSync(join(root, ".git", "info"), { recursive: true });
  for (const [index, name] of CARRIED_FILES.entries()) {
    const file = places[index] ?? "";
    if (existsSync(file)) copyFileSync(file, join(root, ".git", name));
  }
  const fetch = ["fetch", "--quiet", "--no-tags", "--no-auto-gc", "--no-recurse-submodules", "--update-shallow"];
  if (hasOrigin) await git(context, root, [...fetch, "checkout", tracking]);
}

/** Such a repository at the user's HEAD, with what they have staged. Returns that commit, if there is one. */
export async function cloneWithIndex(context: GitContext, repository: string, root: string): Promise<string | null> {
  const [commit, [index = ""]] = await Promise.all([
    askGit(context, repository, ["rev-parse", "--verify", "--quiet", "HEAD^{commit}"]),
    gitPathsOf(context, repository, ["index"]),
    cloneRepository(context, repository, root, `${CARRIED_SETTINGS}|${CHECKOUT_SETTINGS}`),
  ]);
  if (commit) writeFileSync(join(root, ".git", "HEAD"), `${commit}\n`);
  // The copies keep their sizes and times, so the index stays true, and git need not read or filter them again.
  addSettings(root, [
    ["core.checkStat", "minimal"],
    ["core.trustctime", "false"],
  ]);
  for (const name of readdirSync(dirname(index)).filter((each) => /^(index$|sharedindex\.)/.test(each))) {
    cpSync(join(dirname(index), name), join(root, ".git", name), { preserveTimestamps: true, dereference: true });
  }
  return commit ?? null;
}

async function gitPathsOf(context: GitContext, repository: string, names: string[]): Promise<string[]> {
  const printed = await git(context, repository, ["rev-parse", ...names.flatMap((name) => ["--git-path", name])]);
  return printed.split("\n").map((path) => resolve(repository, path));
}

/** Writes them all at once, where `git config` would take a process for each. */
function addSettings(root: string, settings: Setting[]): void {
  const lines = settings.map(([key, value]) => {
    const [section, name, subsection] = [key.split(".")[0], key.split(".").at(-1), key.split(".").slice(1, -1)[0]];
    const quoted = value.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n");
    return `[${section}${subsection ? ` "${subsection}"` : ""}]\n\t${name} = "${quoted}"\n`;
  });
  appendFileSync(join(root, ".git", "config"), lines.join(""));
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
