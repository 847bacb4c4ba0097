import { constants, readlinkSync } from "node:fs";
import { cp, lstat, rm, symlink } from "node:fs/promises";
import { basename, dirname, join, relative, resolve } from "node:path";
import { setImmediate } from "node:timers/promises";
import picomatch from "picomatch";
import { PalyraError } from "../../../base/errors.ts";
import { isInside, realLocation } from "../../../base/paths.ts";
import { lstatIfThere } from "../disk.ts";
import { kindOf } from "../version.ts";
import { ownFoldersOf } from "./folders.ts";
import type { GitContext } from "./git.ts";

const MAX_GIB = 4;
/** How long a copy keeps the process from its other work, such as a cancel. */
const SLICE_MS = 25;

/** The real paths of the user's checkout and of its clone, and the workspace's folder in both. */
export interface Sides {
  checkout: string;
  clone: string;
  folder: string;
}

export function copyAll(context: GitContext, sides: Sides): Promise<void> {
  return copy(context, sides, () => true);
}

/** A folder that matches is copied whole. Returns whether anything matched. */
export async function copyMatching(context: GitContext, sides: Sides, typed: string): Promise<boolean> {
  const glob = typed.replace(/^\.\/|\/$/g, "");
  const isWanted = picomatch([glob, `${glob}/**`], { dot: true });
  const parts = glob.split("/");
  const above = parts.slice(1).map((_, index) => parts.slice(0, index + 1).join("/"));
  const mayHold = /\{[^}]*\//.test(glob) ? () => true : picomatch(above, { dot: true });
  let isFound = false;
  await copy(context, sides, (path, isFolder) => {
    isFound ||= isWanted(path);
    return isWanted(path) || (isFolder && mayHold(path));
  });
  return isFound;
}

async function copy(
  { services, signal }: GitContext,
  sides: Sides,
  isWanted: (path: string, isFolder: boolean) => boolean,
): Promise<void> {
  const [from, to] = [join(sides.checkout, sides.folder), join(sides.clone, sides.folder)];
  const ownFolders = ownFoldersOf(services);
  assertApart(from, to);
  let bytes = 0;
  const filter = async (source: string, target: string): Promise<boolean> => {
    signal.throwIfAborted();
    if (source === from) return true;
    const stats = await lstat(source);
    if (kindOf(stats) === "special" || basename(source) === ".git" || ownFolders.includes(source)) return false;
    if (!isWanted(relative(from, source).replaceAll("\\", "/"), stats.isDirectory())) return false;
    // Copying onto a link that git has checked out would write wherever that leads.
    if (lstatIfThere(target)?.isSymbolicLink()) return false;
    if (stats.isSymbolicLink()) return copyLink(sides, source, target).then(() => false);
    assertCopyable(from, (bytes += stats.size));
    return true;
  };
  await cp(from, to, { recursive: true, mode: constants.COPYFILE_FICLONE, filter });
}

export function assertCopyable(from: string, bytes: number): void {
  if (bytes > MAX_GIB * 2 ** 30)
    throw new PalyraError("precondition", `There is over ${MAX_GIB} GiB to copy from ${from}.`);
}

function assertApart(from: string, to: string): void {
  if (!isInside(from, to)) return;
  throw new PalyraError(
    "invalid",
    `${from} holds the folder for clones. Set routines.clones_folder to one outside it.`,
  );
}

async function copyLink(sides: Sides, source: string, target: string): Promise<void> {
  const text = linkTextFor(sides, source, target);
  await rm(target, { force: true });
  await symlink(text, target);
}

/** A link that leads into the checkout must lead into the clone, or a command would change the user's files through it. */
export function linkTextFor({ checkout, clone }: Sides, source: string, target: string): string {
  const text = readlinkSync(source);
  const named = resolve(dirname(source), text);
  const inside = [named, realLocation(named)].find((path) => isInside(checkout, path));
  const twin = inside && join(clone, relative(checkout, inside));
  const isRightAsItIs = twin === undefined || resolve(dirname(target), text) === twin;
  // Relative, since the copy may be unpacked in another place.
  return isRightAsItIs ? text : relative(dirname(target), twin) || ".";
}

/** For a long loop of synchronous calls, which are several times quicker than asynchronous ones. */
export function pacer(signal: AbortSignal): { isDue(): boolean; pause(): Promise<void> } {
  let sliceEnd = performance.now() + SLICE_MS;
  return {
    isDue: () => performance.now() > sliceEnd,
    async pause() {
      await setImmediate();
      signal.throwIfAborted();
      sliceEnd = performance.now() + SLICE_MS;
    },
  };
}
