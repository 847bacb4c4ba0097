import { isAbsolute, relative, sep } from "node:path";
import picomatch from "picomatch";
import { realPath } from "../../base/disk.ts";
import { PalyraError } from "../../base/errors.ts";
import { displayPath, isInside, resolvePath } from "../../base/paths.ts";
import type { Effect } from "../../schema/approval.ts";

const MAX_LENGTH = 2000;

/** Throws a `PalyraError` that says what is wrong with the pattern. */
export function validatePathPattern(pattern: string): void {
  if (pattern.length > MAX_LENGTH) throw new PalyraError("invalid", `A pattern has at most ${MAX_LENGTH} characters.`);
  if (!pattern.startsWith("!")) return;
  throw new PalyraError("invalid", `The pattern ${pattern} is negated. Write a deny rule for the exception instead.`);
}

/**
 * Tests whether the pattern names a path or a folder above it. A link in the workspace never widens what is allowed,
 * since the model may have made it.
 */
export function pathMatcher(
  pattern: string,
  root: string,
  effect: Effect,
  platform = process.platform,
): (path: string) => boolean {
  const { base, glob } = splitPattern(pattern);
  const named = resolvePath(root, base);
  const folders = effect === "deny" || !isInside(root, named) ? [named, realPath(named)] : [named];
  const anyDepth = base === "" && !glob.includes("/") ? "**/" : "";
  const globs = [glob, `${glob}/**`].map((each) => anyDepth + each);
  const isMatch = glob ? picomatch(globs, { dot: true, nocase: effect === "deny" }) : () => true;
  // A new file has no real path to give its spelling. On Windows, `relative` ignores letter case by itself.
  const isFolded = effect === "deny" && platform === "darwin";
  const fold = (name: string): string => name.normalize().toLowerCase();
  const isBelow = (folder: string, path: string): boolean =>
    isInside(folder, path) && isMatch(withSlashes(relative(folder, path)) || "_");
  return (path) => folders.some((folder) => isBelow(folder, path) || (isFolded && isBelow(fold(folder), fold(path))));
}

/** Tests whether any of these deny patterns covers a path. */
export function denialMatcher(patterns: string[], cwd: string): (path: string) => boolean {
  const matchers = patterns.map((pattern) => pathMatcher(pattern, realPath(cwd), "deny"));
  return (path) => matchers.some((matches) => matches(path));
}

/** The path that a pattern starts with, before its first wildcard. */
export function baseOfPattern(pattern: string, root: string): string {
  return resolvePath(root, splitPattern(pattern).base);
}

/** Whether the pattern could name anything in `folder`. */
export function reachesInto(pattern: string, folder: string, root: string): boolean {
  const base = realPath(baseOfPattern(pattern, root));
  return isInside(folder, base) || isInside(base, folder);
}

/** Whether removing or replacing the folder `path` would take with it all that the pattern names. */
export function holdsPattern(pattern: string, path: string, root: string): boolean {
  return isInside(path, baseOfPattern(pattern, root));
}

/** The pattern for this one path. */
export function literalPattern(path: string, root: string): string {
  return escapePath(displayPath(root, path));
}

/** The pattern that names from the folder `to` what this one names from `from`. Without `to`, it is absolute. */
export function movePattern(pattern: string, from: string, to?: string): string {
  const { base, glob } = splitPattern(pattern);
  const named = resolvePath(from, base);
  const start = escapePath(to === undefined ? named : relative(to, named));
  if (!glob) return start || ".";
  if (glob === "**" || glob.includes("/")) return start ? `${start}/${glob}` : glob;
  // A glob with no slash matches at any depth, and must neither gain nor lose that.
  if (base === "") return start ? `${start}/**/${glob}` : glob;
  return start ? `${start}/${glob}` : `${glob}/**`;
}

export function isRelativePattern(pattern: string): boolean {
  return !isAbsolute(pattern) && !/^~($|[\\/])/.test(pattern);
}

function escapePath(path: string): string {
  const escaped = withSlashes(path).replace(/[\\*?[\]{}()!+@|]/g, "\\$&");
  return !isAbsolute(escaped) && escaped.startsWith("~") ? `./${escaped}` : escaped;
}

function withSlashes(path: string): string {
  return path.replaceAll(sep, "/");
}

/** The path before the first wildcard, and the rest. */
function splitPattern(pattern: string): { base: string; glob: string } {
  const { base, glob } = picomatch.scan(pattern, { unescape: true });
  // picomatch drops a leading `./`, which is all that tells a folder named `~` from the home folder.
  return { base: pattern.startsWith("./~") ? `./${base}` : base, glob };
}
