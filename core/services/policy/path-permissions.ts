import { basename, dirname, join } from "node:path";
import { Listings, realPath, statOf } from "../../base/disk.ts";
import { displayPath, isInside } from "../../base/paths.ts";
import { isLikelySecret } from "../../base/secret-files.ts";
import type { Action } from "../../schema/action.ts";
import type { Effect } from "../../schema/approval.ts";
import { type Tree, walkTree } from "../shell/trees.ts";
import { guardOf, type Guards, guardsAt } from "./guards.ts";
import { holdsPattern, literalPattern, pathMatcher, reachesInto } from "./path-patterns.ts";
import type { RequiredPermission } from "./permission.ts";
import type { Place } from "./place.ts";

const READS_STATE = { cause: "It reads Palyra's own state, which always asks.", guarded: true };

export function readNeeds({ how, path }: Extract<Action, { type: "read" }>, place: Place): RequiredPermission[] {
  const real = realPath(path);
  const isFolder = statOf(real)?.isDirectory() ?? false;
  const read: RequiredPermission = { ...pathNeed("read", path, real, place), changes: false };
  const isSecret = how !== "list" && !isFolder && [path, real].some(isLikelySecret);
  const needs = isSecret ? [secretNeed(path, real, place)] : [];
  if (place.readable.some((folder) => isInside(folder, real))) return [...needs, read];
  if (reachesState(real, how === "search", place)) return [...needs, { ...read, ...READS_STATE }];
  // Leave to read a secret is the greater one, and covers its being outside.
  if (isSecret) return [...needs, read];

  // One file of a library is rarely the last, so its folder is offered, unless that holds far more.
  const folder = isFolder ? real : dirname(real);
  const isNarrow = ![place.home, place.root].some((precious) => isInside(folder, precious));
  const suggest = (effect: Effect): string | undefined => {
    if (isFolder && !isNarrow && effect === "deny") return undefined;
    return literalPattern(effect === "allow" && isNarrow ? folder : real, place.root);
  };
  return [{ ...read, cause: `It reads \`${real}\`, which is outside the workspace.`, suggest }];
}

export async function editNeeds(
  { files }: Extract<Action, { type: "edit" }>,
  place: Place,
): Promise<RequiredPermission[]> {
  const guards = await guardsAt(place);
  return files.flatMap(({ path, moved_from, operation }) => {
    const paths = moved_from ? [moved_from, path] : [path];
    const edits = paths.map((each) => editNeed(each, locate(each), place, guards));
    // A diff shows the lines around a change, and a move takes the content to a name that anything may read.
    const source = moved_from ?? path;
    const showsSecret = operation !== "create" && isLikelySecret(source);
    return showsSecret ? [secretNeed(source, locate(source), place), ...edits] : edits;
  });
}

export function secretNeed(named: string, real: string, place: Place): RequiredPermission {
  const cause = `It reads \`${displayPath(place.root, real)}\`, which is likely a secret.`;
  return { ...pathNeed("secret", named, real, place), cause, changes: false };
}

/** A path that a command visibly writes. The command's own need asks; this one is for guards and deny rules. */
export function writeNeed(path: string, place: Place, guards: Guards): RequiredPermission {
  const need = editNeed(path, path, place, guards);
  return {
    ...need,
    cause: need.guarded ? need.cause : undefined,
    matches: (pattern, effect) => need.matches(pattern, effect) || holdsPattern(pattern, path, place.root),
  };
}

/** A path that a command visibly reads. As with a write, this need is for guards and deny rules. */
export function commandReadNeed(named: string, real: string, place: Place): RequiredPermission {
  const guard = reachesState(real, false, place) && READS_STATE;
  return { ...pathNeed("read", named, real, place), changes: false, ...guard };
}

/** The same for what a command opens below a folder. The tree is walked only for a deny rule that may apply. */
export function treeNeed(tree: Tree, place: Place): RequiredPermission {
  const guard = reachesState(tree.real, true, place) && READS_STATE;
  return {
    ...commandReadNeed(tree.real, tree.real, place),
    ...guard,
    matches: (pattern, effect) => effect === "deny" && opensDenied(tree, pattern, place.root),
    suggest: () => undefined,
  };
}

/** A tree that is too large to check counts as holding whatever the pattern could name in it. */
function opensDenied(tree: Tree, pattern: string, root: string): boolean {
  const mayHold = reachesInto(pattern, tree.real, root);
  if (!mayHold && !tree.followsLinks) return false;
  const isDenied = pathMatcher(pattern, root, "deny");
  let found = false;
  const isChecked = walkTree(tree, new Listings(), {
    heeds: (file) => !found && isDenied(file),
    entersLink: () => true,
    visit: ({ real, isFolder }) => (found ||= !isFolder && isDenied(real)),
  });
  return found || (!isChecked && mayHold);
}

function reachesState(real: string, recurses: boolean, { readable, stateRoot }: Place): boolean {
  if (readable.some((folder) => isInside(folder, real))) return false;
  return isInside(stateRoot, real) || (recurses && isInside(real, stateRoot));
}

function editNeed(named: string, real: string, place: Place, guards: Guards): RequiredPermission {
  const name = displayPath(place.root, real);
  const guard = guardOf(real, guards);
  const other = isInside(place.root, real) ? undefined : place.others.find((root) => isInside(root, real));
  const allEdits = other ? literalPattern(other, place.root) : "**";
  return {
    ...pathNeed("edit", named, real, place),
    cause: guard ? `It changes \`${name}\`, and a change to ${guard} always asks.` : `It changes \`${name}\`.`,
    changes: true,
    guarded: guard !== undefined,
    suggest: (effect) => (effect === "allow" ? allEdits : literalPattern(real, place.root)),
  };
}

/** An edit has followed the links that it means to follow, so one that is left is itself what changes. */
function locate(path: string): string {
  return join(realPath(dirname(path)), basename(path));
}

/** Only where a path leads can allow it, while its name too can deny it. */
function pathNeed(
  kind: RequiredPermission["kind"],
  named: string,
  real: string,
  { root }: Place,
): Omit<RequiredPermission, "changes"> {
  return {
    kind,
    subject: displayPath(root, real),
    matches: (pattern, effect) => (effect === "deny" ? [named, real] : [real]).some(pathMatcher(pattern, root, effect)),
    suggest: () => literalPattern(real, root),
  };
}
