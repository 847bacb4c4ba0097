import { createHash } from "node:crypto";
import { chmodSync, mkdirSync, readFileSync, readlinkSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, dirname, join, posix, relative } from "node:path";
import { PalyraError } from "../../../base/errors.ts";
import { contains, realLocation } from "../../../base/paths.ts";
import { isGitPath } from "../boundary.ts";
import { type Change, kindOf, permissions } from "../version.ts";
import { extractArchive } from "./archive.ts";
import {
  type Base,
  type BaseOptions,
  captureBase,
  checkOutRevision,
  type CloneContext,
  completeClone,
  type Origin,
} from "./base.ts";
import { pacer } from "./copy.ts";
import { removeFolder } from "./folders.ts";
import { listProject } from "./listing.ts";

/** A private copy of a project. It is plain JSON. */
export interface Clone {
  root: string;
  /** The source's own folder in it. */
  cwd: string;
  /** Null where git has none. */
  commit: string | null;
}

/** Makes a clone of `base` in `folder`. */
export async function makeClone(context: CloneContext, base: Base, folder: string): Promise<Clone> {
  const root = placeIn(folder, base.checkout);
  // It is there already when an execution is started over.
  await removeFolder(root);
  await extractArchive(base.archive, root, context.signal);
  return complete(context, base, root);
}

/** Makes a single clone of `source`, for which no base is kept. */
export async function cloneOnce(
  context: CloneContext,
  source: string,
  folder: string,
  { revision, copy = [] }: BaseOptions = {},
): Promise<Clone> {
  if (revision !== undefined) {
    const made = await checkOutRevision(context, source, (checkout) => placeIn(folder, checkout), { revision, copy });
    return complete(context, made, made.root);
  }
  const base = await captureBase(context, source, folder, { copy });
  const root = placeIn(folder, base.checkout);
  await extractArchive(base.archive, root, context.signal).finally(() => removeFolder(dirname(base.archive)));
  return complete(context, { ...base, archive: undefined }, root);
}

function placeIn(folder: string, checkout: string): string {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  return join(realLocation(folder), basename(checkout) || "workspace");
}

async function complete(context: CloneContext, base: Origin & Partial<Base>, root: string): Promise<Clone> {
  const cwd = join(root, relative(base.checkout, base.source));
  mkdirSync(cwd, { recursive: true });
  await completeClone(context, base, root);
  return { root, cwd, commit: base.commit };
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

/**
 * The hash of a git tree of the clone's files that are not ignored. It is of their exact bytes, and has a submodule's
 * files in the place of its commit, so that every change shows in it.
 */
export async function treeOf(context: CloneContext, { root, commit }: Clone): Promise<string> {
  const hashOf = (type: string, content: Buffer): Buffer =>
    createHash(commit?.length === 64 ? "sha256" : "sha1")
      .update(`${type} ${content.length}\0`)
      .update(content)
      .digest();
  const trees = new Map<string, { order: Buffer; line: Buffer }[]>();
  const treeAt = (folder: string): Buffer =>
    Buffer.concat((trees.get(folder) ?? []).sort((a, b) => a.order.compare(b.order)).map(({ line }) => line));
  const pace = pacer(context.signal);
  for (const { path, stats } of (await listProject(context, root)).entries.toReversed()) {
    if (pace.isDue()) await pace.pause();
    const [full, name, folder] = [join(root, path), posix.basename(path), posix.dirname(path)];
    const add = (mode: string, hash: Buffer, order = name): void => {
      const siblings = trees.get(folder) ?? [];
      siblings.push({ order: Buffer.from(order), line: Buffer.concat([Buffer.from(`${mode} ${name}\0`), hash]) });
      trees.set(folder, siblings);
    };
    if (stats.isSymbolicLink()) add("120000", hashOf("blob", readlinkSync(full, "buffer")));
    else if (stats.isFile()) add(stats.mode & 0o100 ? "100755" : "100644", hashOf("blob", readFileSync(full)));
    else if (trees.has(path)) add("40000", hashOf("tree", treeAt(path)), `${name}/`);
  }
  return hashOf("tree", treeAt(".")).toString("hex");
}
