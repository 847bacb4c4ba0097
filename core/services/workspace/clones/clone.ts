import { randomUUID } from "node:crypto";
import { chmodSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { cp } from "node:fs/promises";
import { basename, dirname, join, relative } from "node:path";
import { saveCloneRecord } from "../../../base/clone-record.ts";
import { PalyraError } from "../../../base/errors.ts";
import { contains, realLocation } from "../../../base/paths.ts";
import { isGitPath } from "../boundary.ts";
import { type Change, kindOf, permissions } from "../version.ts";
import { type Base, type BaseOptions, captureBase, type CloneContext } from "./base.ts";
import { removeFolder } from "./folders.ts";
import { git } from "./git.ts";

/** A private copy of a project. It is plain JSON. */
export interface Clone {
  root: string;
  /** The source's own folder in it. */
  cwd: string;
  /** Null where git has none. */
  commit: string | null;
}

/** Makes a clone of `base` in `folder`. */
export async function makeClone(_context: CloneContext, base: Base, folder: string): Promise<Clone> {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const root = join(realLocation(folder), basename(base.root));
  await cp(base.root, root, { recursive: true, verbatimSymlinks: true });
  return register(base, root);
}

/** Makes a single clone of `source`, and spares the work of keeping its base. */
export async function cloneOnce(
  context: CloneContext,
  source: string,
  folder: string,
  options?: BaseOptions,
): Promise<Clone> {
  const base = await captureBase(context, source, folder, options);
  return register(base, base.root);
}

function register({ source, checkout, commit, dependencies }: Base, root: string): Clone {
  saveCloneRecord({ root, source, checkout, dependencies });
  return { root, cwd: join(root, relative(checkout, source)), commit };
}

/** Gives each path its `after` side, whatever is there now. Paths are relative to `cwd`. */
export async function writeChanges({ cwd }: Clone, changes: Change[]): Promise<void> {
  const placeOf = ({ path }: Change): string => {
    const place = join(realLocation(dirname(join(cwd, path))), basename(path));
    if (contains(cwd, place) && !isGitPath(relative(cwd, place))) return place;
    throw new PalyraError("denied", `${path} leads out of the project's files.`);
  };
  // Removals go first, since a file may take the place of a folder, or a folder that of a link.
  for (const change of changes.filter(({ after }) => after === null)) await removeFolder(placeOf(change));
  for (const change of changes) {
    const { after } = change;
    if (after === null) continue;
    const place = placeOf(change);
    rmSync(place, { recursive: true, force: true });
    mkdirSync(kindOf(after) === "folder" ? place : dirname(place), { recursive: true });
    if (kindOf(after) === "link") symlinkSync(after.content, place);
    if (kindOf(after) !== "file") continue;
    writeFileSync(place, after.content);
    chmodSync(place, permissions(after));
  }
}

/** The hash of a git tree of the clone's files that are not ignored. */
export async function treeOf(context: CloneContext, { root }: Clone): Promise<string> {
  const scratch = `${root}.tree-${randomUUID().slice(0, 8)}`;
  const env = { GIT_DIR: scratch, GIT_WORK_TREE: root };
  try {
    await git(context, root, ["init", "--quiet", "--bare", scratch]);
    await git(context, root, ["add", "--all"], env);
    return await git(context, root, ["write-tree"], env);
  } finally {
    await removeFolder(scratch);
  }
}
