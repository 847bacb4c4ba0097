import { existsSync, realpathSync, statSync } from "node:fs";
import { dirname, isAbsolute, join, posix, win32 } from "node:path";
import { PalyraError } from "./errors.ts";

/** The address for pushes of a clone's remotes. */
export const NO_PUSH = "a-routine-does-not-push";

/** One name for a folder however it is spelled. `findProject` gives the repository whose rules and notes hold there. */
export function projectOf(cwd: string): string {
  if (!isAbsolute(cwd)) throw new PalyraError("invalid", `The working folder must be an absolute path, not "${cwd}".`);
  return projectName(isFolder(cwd) ? realpathSync.native(cwd) : cwd, process.platform);
}

export function projectName(path: string, platform: NodeJS.Platform): string {
  return platform === "win32" ? win32.resolve(path).toLowerCase() : posix.resolve(path);
}

export function isFolder(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isDirectory() ?? false;
}

export function assertFolder(cwd: string): void {
  if (!isFolder(cwd)) throw new PalyraError("invalid", `The working folder ${cwd} does not exist.`);
}

/** The root of the git repository that holds `path`, if there is one. */
export function repositoryOf(path: string): string | undefined {
  if (existsSync(join(path, ".git"))) return path;
  return dirname(path) === path ? undefined : repositoryOf(dirname(path));
}
