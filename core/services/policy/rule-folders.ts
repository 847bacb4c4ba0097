import { cloneAt } from "../../base/clone-record.ts";
import { realPath } from "../../base/disk.ts";
import { isInside } from "../../base/paths.ts";
import { originalOf, type ProjectFolder } from "../../base/project-folders.ts";
import { PATH_KINDS } from "../../schema/approval.ts";
import { baseOfPattern, isRelativePattern, movePattern } from "./path-patterns.ts";
import type { PolicyRule } from "./policy.ts";

/**
 * The patterns that a rule of `folder` has in the working folder `cwd`, which is that folder or one below it. They are
 * relative to `cwd` wherever they name a file of the checkout, so that they hold in a clone too.
 */
export function patternsAt({ effect, kind, pattern }: PolicyRule, folder: ProjectFolder, cwd: string): string[] {
  if (!PATH_KINDS.includes(kind)) return [pattern];
  const { here, main } = folder;
  if (!isRelativePattern(pattern)) {
    // A worktree or a clone holds copies of the files that the rule denies.
    const base = baseOfPattern(pattern, main);
    const hasCopies = effect === "deny" && isInside(main, base) && (here === main || !isInside(here, base));
    return hasCopies ? [pattern, movePattern(movePattern(pattern, main, main), here, cwd)] : [pattern];
  }
  const base = baseOfPattern(pattern, here);
  // Another checkout has other neighbours.
  if (!isInside(here, base)) return [here === main && here === cwd ? pattern : movePattern(pattern, main)];
  // A link in the project never widens what is allowed, also where it is outside the working folder.
  if (effect === "allow" && !isInside(cwd, base) && realPath(base) !== base) return [];
  const own = here === cwd ? pattern : movePattern(pattern, here, cwd);
  const hidesOriginals = effect === "deny" && kind !== "edit" && here !== main;
  return hidesOriginals ? [own, movePattern(pattern, main)] : [own];
}

/** A clone's files are copies, so what may not be read in it may not be read in the user's folder either. */
export function withOriginalsDenied(rules: PolicyRule[], cwd: string): PolicyRule[] {
  const hidden = rules.filter(
    ({ effect, kind, pattern }) => effect === "deny" && ["read", "secret"].includes(kind) && isRelativePattern(pattern),
  );
  if (hidden.length === 0 || !cloneAt(realPath(cwd))) return rules;
  const original = originalOf(cwd);
  return [...rules, ...hidden.map((rule) => ({ ...rule, pattern: movePattern(rule.pattern, original) }))];
}

/** The pattern to store for the project's `root`, of a rule that was given in the folder `cwd`. */
export function patternAtRoot({ kind, pattern }: PolicyRule, root: ProjectFolder, cwd: string): string {
  const isAtRoot = root.here === cwd;
  if (!PATH_KINDS.includes(kind) || !isRelativePattern(pattern) || (isAtRoot && root.main === cwd)) return pattern;
  if (!isInside(root.here, baseOfPattern(pattern, cwd))) return movePattern(pattern, cwd);
  return isAtRoot ? pattern : movePattern(pattern, cwd, root.here);
}
