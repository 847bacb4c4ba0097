import { join } from "node:path";
import { exists, realPath } from "../../base/disk.ts";
import { displayPath, isInside } from "../../base/paths.ts";
import { codeCacheFolder } from "../../base/state-paths.ts";
import { hooksFolder, includedSettings } from "./git.ts";
import type { Place } from "./place.ts";

export const SETTINGS = "Palyra's settings";
export const HOOKS = "git hooks";
export const GIT_SETTINGS = "git's settings";
export const GIT_FILES = "git's own files";

/** Wherever they lie, these decide what Palyra may do or what git runs. */
export const GUARDED_NAMES = new Map([
  [".palyra", SETTINGS],
  [".git", GIT_FILES],
  [".husky", HOOKS],
  [".githooks", HOOKS],
]);

type Guarded = [path: string, what: string];

export interface Guards {
  root: string;
  /** Real paths, which need not exist, each with what it holds. */
  paths: Map<string, string>;
}

export async function guardsAt(place: Place): Promise<Guards> {
  const { root, others } = place;
  const inRoots = await Promise.all([root, ...others].map((each) => guardedIn(each, place)));
  const paths = [...ownGuards(place), ...inRoots.flat()];
  return { root, paths: new Map(paths.map(([path, what]) => [realPath(path), what])) };
}

/** Palyra's own files, as they are named. */
export function ownGuards({ root, others, configFile, stateRoot }: Place): Guarded[] {
  return [
    [configFile, SETTINGS],
    [stateRoot, "Palyra's state"],
    [codeCacheFolder(), "Palyra's compiled code"],
    ...[root, ...others].map((each): Guarded => [join(each, ".palyra", "config.toml"), SETTINGS]),
  ];
}

async function guardedIn(root: string, place: Place): Promise<Guarded[]> {
  const [hooks, included] = await Promise.all([hooksFolder(root, place), includedSettings(root, place)]);
  // A hook is often a link to a script in the repository.
  const hookPaths = hooks ? [hooks.path, ...hooks.files] : [];
  return [
    ...[...GUARDED_NAMES].map(([name, what]): Guarded => [join(root, name), what]),
    ...hookPaths.map((path): Guarded => [path, HOOKS]),
    ...included.map((path): Guarded => [path, GIT_SETTINGS]),
  ];
}

/** What a change to the file or folder at `path` would touch, if that always asks. */
export function guardOf(path: string, { root, paths }: Guards): string | undefined {
  // Lower case, since on macOS and Windows another spelling of a new file's name is the same file.
  const [folded, name] = [path.toLowerCase(), displayPath(root, path).toLowerCase()];
  for (const [guarded, what] of paths) {
    if (isInside(guarded.toLowerCase(), folded) || (isInside(path, guarded) && exists(guarded))) return what;
  }
  return name.split(/[\\/]/).flatMap((step) => GUARDED_NAMES.get(step) ?? [])[0];
}
