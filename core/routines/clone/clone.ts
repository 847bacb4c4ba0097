import { randomUUID } from "node:crypto";
import { mkdirSync } from "node:fs";
import { basename, join, relative } from "node:path";
import { PalyraError } from "../../errors.ts";
import { realLocation } from "../../workspace/paths.ts";
import { assertFolder, repositoryOf } from "../../workspace/project.ts";
import type { Job } from "../executions/job.ts";
import type { Routine } from "../routine.ts";
import type { TriggerEvent } from "../triggers/event.ts";
import { copyAll, copyMatching } from "./copy.ts";
import { clonesFolder } from "./folders.ts";
import { askGit, git, type GitContext } from "./git.ts";

export const EVENT_BASE = "@event";

export interface Clone {
  /** The workspace's own folder in it. */
  cwd: string;
  /** Null for a plain copy. */
  commit: string | null;
}

interface CloneContext extends GitContext {
  routine: Routine;
  event: TriggerEvent;
}

/** Makes a private copy of the routine's workspace in `folder`. It only reads the user's checkout. */
export async function makeClone(context: CloneContext, folder: string): Promise<Clone> {
  const { workspace, base, copy } = context.routine;
  assertFolder(workspace);
  const source = realLocation(workspace);
  const repository = await trackingRepository(context, source);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const root = join(realLocation(folder), basename(repository ?? source));
  if (!repository) {
    if (base !== "HEAD")
      throw new PalyraError("precondition", `The base ${base} needs git, which does not hold ${source}.`);
    await copyAll(context, source, root);
    return { cwd: root, commit: null };
  }

  await git(context, folder, ["clone", "--quiet", "--no-checkout", "--origin", "checkout", "--", repository, root]);
  const origin = await originOf(context, repository);
  if (origin) await git(context, root, ["remote", "add", "--", "origin", origin]);
  // A run may fetch, but whatever leaves the clone leaves as a reviewed patch or as an action.
  for (const remote of origin ? ["checkout", "origin"] : ["checkout"]) {
    await git(context, root, ["config", `remote.${remote}.pushurl`, "a-routine-does-not-push"]);
  }
  const commit = await resolveBase(context, repository, root);
  await git(context, root, ["checkout", "--quiet", "--detach", commit]);
  const cwd = join(root, relative(repository, source));
  mkdirSync(cwd, { recursive: true });
  await copyMatching(context, source, cwd, copy);
  return { cwd, commit };
}

/** A further clone for an action, in the state that the run started from. It is pruned with the run's own. */
export function makeSpareClone(job: Job, purpose: string, change?: Partial<Routine>): Promise<Clone> {
  const folder = join(clonesFolder(job.services), job.id, `.${purpose}-${randomUUID().slice(0, 8)}`);
  return makeClone({ ...job, routine: { ...job.routine, ...change } }, folder);
}

export function originOf(context: GitContext, folder: string): Promise<string | undefined> {
  return askGit(context, folder, ["config", "--get", "remote.origin.url"]);
}

/** A repository with no commit, or one above the folder that does not track it, has nothing to clone. */
async function trackingRepository(context: GitContext, folder: string): Promise<string | undefined> {
  const repository = repositoryOf(folder);
  if (!repository) return undefined;
  // Any other failure, such as git's refusal of a folder that another user owns, must be heard.
  await git(context, folder, ["rev-parse", "--git-dir"]);
  return (await askGit(context, folder, ["rev-parse", "--verify", "--quiet", "HEAD:./"])) && repository;
}

async function resolveBase(context: CloneContext, repository: string, clone: string): Promise<string> {
  const { routine, event } = context;
  const base = routine.base === EVENT_BASE && !event.github ? "HEAD" : routine.base;
  const remote = base === EVENT_BASE ? event.github?.commit : /^origin\/(.+)/.exec(base)?.[1];
  if (base === EVENT_BASE && !remote) {
    throw new PalyraError("denied", "The event names no commit of this repository's own. A fork's code is never run.");
  }
  if (remote) await git(context, clone, ["fetch", "--quiet", "--no-tags", "--end-of-options", "origin", remote]);
  const [folder, revision] = remote ? [clone, "FETCH_HEAD"] : [repository, base];
  const commit = await askGit(context, folder, ["rev-parse", "--verify", "--end-of-options", `${revision}^{commit}`]);
  if (commit) return commit;
  throw new PalyraError("not_found", `The base ${base} is no branch, tag or commit in ${repository}.`);
}
