import { constants } from "node:fs";
import { cp, lstat } from "node:fs/promises";
import { basename, join, relative } from "node:path";
import picomatch from "picomatch";
import { PalyraError } from "../../errors.ts";
import { lstatIfThere } from "../../workspace/disk.ts";
import { isInside, realLocation } from "../../workspace/paths.ts";
import { kindOf } from "../../workspace/version.ts";
import { clonesFolder } from "./folders.ts";
import type { GitContext } from "./git.ts";

const MAX_GIB = 4;

export function copyAll(context: GitContext, from: string, to: string): Promise<void> {
  return copy(context, from, to, () => true);
}

/** A folder that matches is copied whole. */
export async function copyMatching(context: GitContext, from: string, to: string, globs: string[]): Promise<void> {
  for (const glob of globs.map((typed) => typed.replace(/^\.\/|\/$/g, ""))) {
    const isWanted = picomatch([glob, `${glob}/**`], { dot: true });
    const parts = glob.split("/");
    const above = parts.slice(1).map((_, index) => parts.slice(0, index + 1).join("/"));
    const mayHold = picomatch(above, { dot: true });
    await copy(context, from, to, (path, isFolder) => isWanted(path) || (isFolder && mayHold(path)));
  }
}

async function copy(
  { services, signal }: GitContext,
  from: string,
  to: string,
  isWanted: (path: string, isFolder: boolean) => boolean,
): Promise<void> {
  const ownFolders = [services.paths.stateRoot, clonesFolder(services)].map((folder) => realLocation(folder));
  if (isInside(from, to)) {
    throw new PalyraError(
      "invalid",
      `${from} holds the folder for clones. Set routines.clones_folder to one outside it.`,
    );
  }
  let bytes = 0;
  const filter = async (source: string): Promise<boolean> => {
    signal.throwIfAborted();
    if (source === from) return true;
    const [stats, path] = [await lstat(source), relative(from, source)];
    if (kindOf(stats) === "special" || basename(source) === ".git" || ownFolders.includes(source)) return false;
    // Copying onto a link that git has checked out would write wherever that leads.
    if (!isWanted(path.replaceAll("\\", "/"), stats.isDirectory()) || lstatIfThere(join(to, path))?.isSymbolicLink()) {
      return false;
    }
    if ((bytes += stats.size) <= MAX_GIB * 2 ** 30) return true;
    throw new PalyraError("precondition", `There is over ${MAX_GIB} GiB to copy from ${from}.`);
  };
  await cp(from, to, { recursive: true, verbatimSymlinks: true, mode: constants.COPYFILE_FICLONE, filter });
}
