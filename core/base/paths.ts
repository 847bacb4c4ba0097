import { realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, delimiter, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";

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

/** `env` with a PATH that finds no program in the workspace. The extension uses it too, so it knows no settings. */
export function withSafePath(env: NodeJS.ProcessEnv, workspace: string): NodeJS.ProcessEnv {
  const root = realLocation(workspace);
  const isSafe = (folder: string): boolean => isAbsolute(folder) && !isInside(root, realLocation(folder));
  // An empty PATH would mean the current folder.
  const safePath = (path = ""): string | undefined => path.split(delimiter).filter(isSafe).join(delimiter) || undefined;
  const entries = Object.entries(env).map(([name, value]) =>
    name.toUpperCase() === "PATH" ? [name, safePath(value)] : [name, value],
  );
  return Object.fromEntries(entries) as NodeJS.ProcessEnv;
}
