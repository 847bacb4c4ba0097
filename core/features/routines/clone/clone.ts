import { randomUUID } from "node:crypto";
import { mkdirSync } from "node:fs";
import { basename, join, relative } from "node:path";
import { PalyraError } from "../../../base/errors.ts";
import { realLocation } from "../../../base/paths.ts";
import { assertFolder, repositoryOf } from "../../../base/project.ts";
import type { Job } from "../executions/job.ts";
import { addNote, updateRow } from "../executions/rows.ts";
import { EVENT_BASE, type Routine } from "../routine.ts";
import { copyAll, copyMatching, type Sides } from "./copy.ts";
import { clonesFolder } from "./folders.ts";
import { askGit, checkOut, cloneRepository, commitOf, git, type GitContext } from "./git.ts";

export interface Clone {
  /** The workspace's own folder in it. */
  cwd: string;
  /** Null for a plain copy. */
  commit: string | null;
}

/** Makes a private copy of the routine's workspace in `folder`. It only reads the user's checkout. */
export async function makeClone(context: Job, folder: string): Promise<Clone> {
  const { workspace } = context.routine;
  assertFolder(workspace);
  const source = realLocation(workspace);
  const repository = await trackingRepository(context, source);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const root = join(realLocation(folder), basename(repository ?? source));
  if (!repository) {
    assertPlainBase(context, source);
    await copyAll(context, { checkout: source, clone: root, folder: "" });
    return { cwd: root, commit: null };
  }

  await cloneRepository(context, repository, root);
  const commit = await resolveBase(context, repository, root);
  await checkOut(context, root, commit);
  const sides = { checkout: repository, clone: root, folder: relative(repository, source) };
  const cwd = join(root, sides.folder);
  mkdirSync(cwd, { recursive: true });
  await copyWanted(context, sides);
  return { cwd, commit };
}

export function assertPlainBase({ routine: { base } }: Job, source: string): void {
  if (base !== "HEAD")
    throw new PalyraError("precondition", `The base ${base} needs git, which does not hold ${source}.`);
}

/** What the routine's `copy` names. */
export async function copyWanted(job: Job, sides: Sides): Promise<void> {
  for (const glob of job.routine.copy) {
    const isFound = await copyMatching(job, sides, glob);
    if (!isFound) addNote(job.services.store, job.id, `There was nothing to copy for ${glob}.`);
  }
}

/** A further clone for an action, in the state that the run started from. It is pruned with the run's own. */
export function makeSpareClone(job: Job, purpose: string, change?: Partial<Routine>): Promise<Clone> {
  const folder = join(createCloneFolder(job), `.${purpose}-${randomUUID().slice(0, 8)}`);
  return makeClone(
    { ...job, routine: { ...job.routine, ...change }, commit: change?.base ? null : job.commit },
    folder,
  );
}

/** It is recorded before it exists, so that none is ever left that no row names. */
export function createCloneFolder({ id, services }: Job): string {
  const clone = join(clonesFolder(services), id);
  updateRow(services.store, id, { clone });
  return clone;
}

/** A repository with no commit, or one above the folder that does not track it, has nothing to clone. */
export async function trackingRepository(context: GitContext, folder: string): Promise<string | undefined> {
  const repository = repositoryOf(folder);
  if (!repository) return undefined;
  // Any other failure, such as git's refusal of a folder that another user owns, must be heard.
  await git(context, folder, ["rev-parse", "--git-dir"]);
  return (await askGit(context, folder, ["rev-parse", "--verify", "--quiet", "HEAD:./"])) && repository;
}

/** The commit to start from. One that the user's repository may lack is fetched into `clone`. */
export async function resolveBase(context: Job, repository: string, clone: string): Promise<string> {
  const local = await localBaseOf(context, repository);
  if (local) return local;
  const remote = context.commit ?? remoteBaseOf(context) ?? "";
  await git(context, clone, ["fetch", "--quiet", "--no-tags", "--end-of-options", "origin", remote]);
  return commitOf(context, clone, "FETCH_HEAD");
}

/** Undefined for a base that has to be fetched. */
export async function localBaseOf(context: Job, repository: string): Promise<string | undefined> {
  const { base } = context.routine;
  if (remoteBaseOf(context)) return undefined;
  return commitOf(context, repository, context.commit ?? (base === EVENT_BASE ? "HEAD" : base));
}

function remoteBaseOf({ routine: { base }, event }: Job): string | undefined {
  return base === EVENT_BASE ? event.github?.commit : /^origin\/(.+)/.exec(base)?.[1];
}

/** Refuses a base that is mistyped. One that is fetched can be known only when it is used. */
export async function assertBase(context: GitContext, workspace: string, base: string): Promise<void> {
  if (base !== "HEAD" && base !== EVENT_BASE && !base.startsWith("origin/")) await commitOf(context, workspace, base);
}
