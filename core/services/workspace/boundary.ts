import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { PalyraError } from "../../base/errors.ts";
import { contains, realLocation } from "../../base/paths.ts";
import { lstatIfThere } from "./disk.ts";
import type { Workspace } from "./workspace.ts";

/** `.git` as some file system finds it: in any case, and in Windows' short, padded and stream forms. */
const GIT_NAME = /(^|[\\/])(\.git|git~1)[. ]*($|[\\/:])/i;
/** HFS+ ignores these in a name. */
const INVISIBLE = /[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]/g;

/** Where a workspace's files may be changed. All are real paths. */
export interface Boundary {
  root: string;
  stateRoot: string;
  /** Where the root's `.git` leads, which may be a folder of another name. */
  gitFolder: string;
}

export function boundaryOf(workspace: Workspace): Boundary {
  const root = realLocation(workspace.root);
  return { root, stateRoot: realLocation(workspace.services.paths.stateRoot), gitFolder: gitFolderOf(root) };
}

/** Why the real path `path` may not be changed, if it may not. */
export function objection({ root, stateRoot, gitFolder }: Boundary, path: string): string | undefined {
  if (!contains(root, path)) return `is outside the workspace (${root}). Only files inside it can be changed`;
  if (path === root) return "is the workspace itself. Name a file in it";
  if (isGitPath(path) || contains(gitFolder, path)) return "belongs to git. Use a git command to change it";
  return contains(stateRoot, path) ? "is Palyra's own state, which cannot be edited" : undefined;
}

/** `written` is the path as it was asked for. */
export function assertChangeable(boundary: Boundary, path: string, written: string): void {
  const problem = objection(boundary, path);
  if (!problem) return;
  const isDirect = resolve(boundary.root, written) === path;
  throw new PalyraError("denied", `${written} ${isDirect ? "" : `leads to ${path}, which `}${problem}.`);
}

export function isGitPath(path: string): boolean {
  return GIT_NAME.test(path.replace(INVISIBLE, ""));
}

export function gitFolderOf(root: string): string {
  const path = realLocation(join(root, ".git"));
  const pointer = lstatIfThere(path)?.isFile() ? /^gitdir: (.+)/.exec(readFileSync(path, "utf8"))?.[1] : undefined;
  return pointer ? realLocation(resolve(root, pointer)) : path;
}
