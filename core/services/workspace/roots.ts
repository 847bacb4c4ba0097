import { PalyraError } from "../../base/errors.ts";
import { contains, realLocation, resolvePath } from "../../base/paths.ts";
import type { FileEdit } from "./patch/edit.ts";
import type { Workspace } from "./workspace.ts";

/** Each root as a workspace of its own, the main one first. */
export function eachRoot(workspace: Workspace): Workspace[] {
  const { root, others = [] } = workspace;
  return others.length === 0
    ? [workspace]
    : [root, ...others].map((each) => ({ ...workspace, root: each, others: [] }));
}

/** The root that holds `path`, if any does. */
export function rootHolding(workspace: Workspace, path: string): Workspace | undefined {
  const real = realLocation(resolvePath(workspace.root, path));
  return eachRoot(workspace).find(({ root }) => contains(realLocation(root), real));
}

/** The root that `edits` are for, and the edits as they read from there. */
export function placeEdits(whole: Workspace, edits: FileEdit[]): { workspace: Workspace; edits: FileEdit[] } {
  if (!whole.others?.length) return { workspace: whole, edits };
  const paths = edits.flatMap(({ path, from }) => (from ? [from, path] : [path]));
  const [root = whole.root, second] = new Set(paths.flatMap((path) => rootHolding(whole, path)?.root ?? []));
  if (second) {
    throw new PalyraError("invalid", `One patch cannot change both ${root} and ${second}. Send one for each root.`);
  }
  if (root === whole.root) return { workspace: whole, edits };
  const absolute = (path: string): string => resolvePath(whole.root, path);
  return {
    workspace: { ...whole, root, others: [] },
    edits: edits.map((edit) => ({ ...edit, path: absolute(edit.path), from: edit.from && absolute(edit.from) })),
  };
}

/** Patches by the root that each changed, which may no longer be one of the workspace's. */
export function byRoot<Patch extends { root: string }>(whole: Workspace, patches: Patch[]): [Workspace, Patch[]][] {
  const roots = eachRoot(whole);
  return [...new Set(patches.map(({ root }) => root))].map((real) => [
    roots.find(({ root }) => realLocation(root) === real) ?? { ...whole, root: real, others: [] },
    patches.filter(({ root }) => root === real),
  ]);
}
