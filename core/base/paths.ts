import { realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";

/** A path as a model or a person writes it: absolute, from `~`, or from the workspace root. */
export function resolvePath(root: string, path: string): string {
  return resolve(root, path.replace(/^~(?=$|[\\/])/, homedir));
}

/** Where `path` leads once links are followed, also if its last parts do not exist yet. */
export function realLocation(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    return dirname(path) === path ? path : join(realLocation(dirname(path)), basename(path));
  }
}

export function isInside(root: string, path: string): boolean {
  const steps = relative(root, path);
  return steps !== ".." && !steps.startsWith(`..${sep}`) && !isAbsolute(steps);
}

/** Short for a path in the workspace, and whole for any other. */
export function displayPath(root: string, path: string): string {
  return isInside(root, path) ? relative(root, path) || "." : path;
}

/** `displayPath` for real paths. They have one spelling, which makes this far quicker. */
export function nameIn(realRoot: string, path: string): string {
  return path.startsWith(realRoot + sep) ? path.slice(realRoot.length + 1) : displayPath(realRoot, path);
}

/** `isInside` for real paths. They have one spelling, which makes this far quicker. */
export function contains(folder: string, path: string): boolean {
  return (
    path.startsWith(folder) && (path.length === folder.length || path[folder.length] === sep || folder.endsWith(sep))
  );
}

export function overlap(a: string, b: string): boolean {
  return contains(a, b) || contains(b, a);
}
