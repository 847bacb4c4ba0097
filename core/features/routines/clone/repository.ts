import { copyFileSync, existsSync, mkdirSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { PalyraError } from "../../../base/errors.ts";
import { someOf } from "../../../base/text.ts";
import { askGit, git, type GitContext } from "./git.ts";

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
