import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, renameSync } from "node:fs";
import { cp } from "node:fs/promises";
import { homedir } from "node:os";
import { join, relative, sep } from "node:path";
import { type Dependency, saveCloneRecord } from "../../../base/clone-record.ts";
import { PalyraError } from "../../../base/errors.ts";
import { contains, realLocation } from "../../../base/paths.ts";
import { assertFolder, repositoryOf } from "../../../base/project.ts";
import { someOf } from "../../../base/text.ts";
import { walk } from "../disk.ts";
import { kindOf } from "../version.ts";
import { type Part, writeArchive } from "./archive.ts";
import type { Clone } from "./clone.ts";
import { assertCopyable, copyAll, copyMatching, linkTextFor, type Sides } from "./copy.ts";
import { copyDependencies, provideDependencies } from "./dependencies.ts";
import { removeFolder } from "./folders.ts";
import { askGit, checkOut, cloneRepository, cloneWithIndex, commitOf, git, type GitContext } from "./git.ts";
import { listProject } from "./listing.ts";

export interface CloneContext extends GitContext {
  /** Takes notes for the user, and the progress of a long copy. */
  notify?: (text: string) => void;
}

/** Where a clone comes from. */
export interface Origin {
  /** The user's folder. */
  source: string;
  /** The repository around `source`, or else `source`. */
  checkout: string;
  /** Null where git has none. */
  commit: string | null;
  /** From `checkout`: itself and its submodules, as far as they are cloned. */
  repositories: string[];
}

/** A state of the user's folder, from which any number of clones can be made. It is plain JSON. */
export interface Base extends Origin {
  /** Holds all of the base's data. Its clones need that for as long as they are used. */
  folder: string;
  /** The file that holds a clone's files, with its `.git`. */
  archive: string;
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
  source: string,
  folder: string,
  { revision, copy = [] }: BaseOptions = {},
): Promise<Base> {
  assertFolder(source);
  const data = createDataFolder(folder);
  const staging = join(data, "staging");
  try {
    if (revision === undefined) return { folder, ...(await captureFolder(context, source, staging, data, copy)) };
    const { root: _, ...origin } = await checkOutRevision(context, source, () => staging, { revision, copy });
    return { folder, ...origin, ...(await captureClone(context, staging, data, origin.checkout)) };
  } finally {
    await removeFolder(staging);
  }
}

/** A base whose clones also have what a setup has just left in `clone`, whatever happens there later. */
export async function keepSetup(context: CloneContext, base: Base, { root }: Clone): Promise<Base> {
  await copyDependencies(context, root);
  const kept = { ...base, ...(await captureClone(context, root, createDataFolder(base.folder), root)) };
  await completeClone(context, kept, root);
  return kept;
}

/** Gives the files at `root` their dependencies, and records them as a clone. */
export async function completeClone(context: CloneContext, base: Origin & Partial<Base>, root: string): Promise<void> {
  const { source, checkout, repositories, archive, dependencies: all = [] } = base;
  const dependencies = await provideDependencies(context, root, all);
  const installed = all.map(({ path }) => path);
  saveCloneRecord({ root, source, checkout, repositories, installed, dependencies, archive });
}

function createDataFolder(folder: string): string {
  const data = join(realLocation(folder), `.data-${randomUUID().slice(0, 8)}`);
  mkdirSync(data, { recursive: true, mode: 0o700 });
  return data;
}

/** The files are read from the disk and not from git, whose filters and line endings would change their bytes. */
async function captureFolder(
  context: CloneContext,
  named: string,
  staging: string,
  data: string,
  copy: string[],
): Promise<Omit<Base, "folder">> {
  const source = realLocation(named);
  const checkout = await checkoutOf(context, source);
  await copyDependencies(context, source);
  mkdirSync(staging);
  const isRepository = existsSync(join(checkout, ".git"));
  const [listing, commit] = await Promise.all([
    listProject(context, checkout),
    isRepository ? cloneWithIndex(context, checkout, staging) : null,
  ]);
  const sides = { checkout, clone: staging, folder: relative(checkout, source) };
  assertCopyable(
    checkout,
    listing.entries.reduce((sum, { stats }) => sum + stats.size, 0),
  );
  for (const path of listing.repositories.filter(Boolean)) {
    mkdirSync(join(staging, path), { recursive: true });
    await cloneWithIndex(context, join(checkout, path), join(staging, path));
  }
  await copyWanted(context, sides, copy);

  const archive = join(data, "files");
  const linkText = (path: string): string => linkTextFor(sides, join(checkout, path), join(staging, path));
  const parts = [{ root: checkout, entries: listing.entries, linkText }, wholeOf(staging, listing.dependencies)];
  const unreadable = [...listing.unreadable, ...(await writeArchive(archive, parts, context.signal))];
  if (unreadable.length > 0) context.notify?.(`Unreadable, and so not in the clone: ${someOf(unreadable)}.`);
  const dependencies = listing.dependencies.map((path) => ({
    path,
    from: realLocation(join(checkout, path)),
    installedIn: checkout,
  }));
  return { source, checkout, commit, repositories: listing.repositories, archive, dependencies };
}

/** Keeps all that is in a clone of Palyra's own. Its dependencies are moved, and not copied. */
async function captureClone(
  context: CloneContext,
  root: string,
  data: string,
  installedIn: string,
): Promise<Pick<Base, "archive" | "dependencies">> {
  const { dependencies: paths } = await listProject(context, root);
  // A link that a setup has made stays a link.
  const folders = paths.filter((path) => realLocation(join(root, path)) === join(root, path));
  const archive = join(data, "files");
  const whole = wholeOf(root, folders);
  const sides = { checkout: root, clone: data, folder: "" };
  const linkText = (path: string): string => linkTextFor(sides, join(root, path), join(data, path));
  await writeArchive(archive, [{ ...whole, linkText }], context.signal);
  const dependencies = folders.map((path, index) => ({ path, from: join(data, `installed-${index}`), installedIn }));
  for (const { path, from } of dependencies) await move(join(root, path), from);
  return { archive, dependencies };
}

function wholeOf(root: string, leftOut: string[]): Part {
  const entries: Part["entries"] = [];
  const skipped = new Set(leftOut.map((path) => join(root, path)));
  for (const { path, stats } of walk(root, (each) => !skipped.has(each))) {
    if (path !== root && kindOf(stats) !== "special") {
      entries.push({ path: path.slice(root.length + 1).replaceAll(sep, "/"), stats });
    }
  }
  return { root, entries };
}

async function move(from: string, to: string): Promise<void> {
  try {
    renameSync(from, to);
  } catch {
    await cp(from, to, { recursive: true, verbatimSymlinks: true });
    await removeFolder(from);
  }
}

/** A repository that ignores the folder, or that holds the home folder, is not the folder's own. */
async function checkoutOf(context: GitContext, source: string): Promise<string> {
  const repository = repositoryOf(source);
  if (!repository || repository === source || contains(repository, realLocation(homedir()))) return source;
  const isIgnored = (await askGit(context, source, ["check-ignore", "--quiet", "."])) !== undefined;
  return isIgnored ? source : repository;
}

/** Checks out a revision of `named`, with what `copy` names, in the folder that `placeOf` gives for its checkout. */
export async function checkOutRevision(
  context: CloneContext,
  named: string,
  placeOf: (checkout: string) => string,
  { revision, copy }: Required<BaseOptions>,
): Promise<Origin & { root: string }> {
  assertFolder(named);
  const source = realLocation(named);
  const repository = await trackingRepository(context, source);
  const checkout = repository ?? source;
  const root = placeOf(checkout);
  const sides = { checkout, clone: root, folder: relative(checkout, source) };
  if (!repository) {
    assertPlainRevision(revision, source);
    await copyAll(context, sides);
    return { source, checkout, commit: null, repositories: [], root };
  }

  await cloneRepository(context, repository, root);
  const commit = await resolveRevision(context, repository, root, revision);
  await checkOut(context, root, commit);
  mkdirSync(join(root, sides.folder), { recursive: true });
  await copyWanted(context, sides, copy);
  return { source, checkout, commit, repositories: [""], root };
}

export function assertPlainRevision(revision: Revision, source: string): void {
  if (revision === "HEAD") return;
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
