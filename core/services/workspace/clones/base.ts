import { randomUUID } from "node:crypto";
import { mkdirSync } from "node:fs";
import { cp } from "node:fs/promises";
import { basename, dirname, join, relative } from "node:path";
import type { Dependency } from "../../../base/clone-record.ts";
import { PalyraError } from "../../../base/errors.ts";
import { realLocation } from "../../../base/paths.ts";
import { assertFolder, repositoryOf } from "../../../base/project.ts";
import type { Clone } from "./clone.ts";
import { copyAll, copyMatching, type Sides } from "./copy.ts";
import { askGit, checkOut, cloneRepository, commitOf, git, type GitContext } from "./git.ts";

export interface CloneContext extends GitContext {
  /** Takes notes for the user. */
  notify?: (text: string) => void;
}

/** A state of the user's folder, from which any number of clones can be made. It is plain JSON. */
export interface Base {
  /** The user's folder. */
  source: string;
  /** The repository around `source`, or else `source`. */
  checkout: string;
  /** Null where git has none. */
  commit: string | null;
  /** Holds all of the base's data. */
  folder: string;
  /** The copy of `checkout`. */
  root: string;
  dependencies: Dependency[];
}

/** A commit, branch or tag of the user's repository, or one to fetch from its `origin`. */
export type Revision = string | { fetch: string };

export interface BaseOptions {
  /** Without one, the base is the folder as it is now. */
  revision?: Revision;
  /** Globs of ignored files to take along. */
  copy?: string[];
}

/** Keeps the state of `source` in `folder`. It only reads the user's checkout, and later edits there do not change the base. */
export async function captureBase(
  context: CloneContext,
  named: string,
  folder: string,
  { revision, copy = [] }: BaseOptions = {},
): Promise<Base> {
  assertFolder(named);
  const source = realLocation(named);
  const repository = await trackingRepository(context, source);
  const checkout = repository ?? source;
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const root = join(realLocation(folder), basename(checkout));
  const base = { source, checkout, commit: null, folder, root, dependencies: [] };
  const sides = { checkout, clone: root, folder: relative(checkout, source) };
  if (!repository) {
    assertPlainRevision(revision, source);
    await copyAll(context, sides);
    return base;
  }

  await cloneRepository(context, repository, root);
  const commit = await resolveRevision(context, repository, root, revision ?? "HEAD");
  if (revision) {
    await checkOut(context, root, commit);
  } else {
    await git(context, root, ["update-ref", "--no-deref", "HEAD", commit]);
    await git(context, root, ["read-tree", commit]);
    const listing = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
    const ignored = new Set((await git(context, repository, listing)).split(/\/?\0/));
    const isWanted = (path: string): boolean => !ignored.has(path) || basename(path) === "node_modules";
    await copyAll(context, { ...sides, folder: "" }, isWanted);
  }
  mkdirSync(join(root, sides.folder), { recursive: true });
  await copyWanted(context, sides, copy);
  return { ...base, commit };
}

/** A base whose clones also have what a setup has just left in `clone`, whatever happens there later. */
export async function keepSetup(_context: CloneContext, base: Base, clone: Clone): Promise<Base> {
  const root = join(dirname(base.root), `.setup-${randomUUID().slice(0, 8)}`, basename(base.root));
  await cp(clone.root, root, { recursive: true, verbatimSymlinks: true });
  return { ...base, root };
}

export function assertPlainRevision(revision: Revision | undefined, source: string): void {
  if (revision === undefined || revision === "HEAD") return;
  const name = typeof revision === "string" ? revision : `origin/${revision.fetch}`;
  throw new PalyraError("precondition", `The base ${name} needs git, which does not hold ${source}.`);
}

export async function copyWanted(context: CloneContext, sides: Sides, globs: string[]): Promise<void> {
  for (const glob of globs) {
    const isFound = await copyMatching(context, sides, glob);
    if (!isFound) context.notify?.(`There was nothing to copy for ${glob}.`);
  }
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
export async function resolveRevision(
  context: GitContext,
  repository: string,
  clone: string,
  revision: Revision,
): Promise<string> {
  if (typeof revision === "string") return commitOf(context, repository, revision);
  await git(context, clone, ["fetch", "--quiet", "--no-tags", "--end-of-options", "origin", revision.fetch]);
  return commitOf(context, clone, "FETCH_HEAD");
}
