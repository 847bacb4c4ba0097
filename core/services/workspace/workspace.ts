import { join } from "node:path";
import { PalyraError } from "../../base/errors.ts";
import { Masker } from "../../base/masking/masker.ts";
import { contains, realLocation, resolvePath } from "../../base/paths.ts";
import { credentialsInFiles, findToolSettings, loadMasker } from "../../platform/secrets/load-masker.ts";
import type { Services } from "../../platform/services.ts";
import type { Settings } from "../../schema/settings/settings.ts";
import type { EditorBuffers } from "../../schema/workspace/editor.ts";
import type { FileEdit } from "./patch/edit.ts";

/** The files that a run or a command works on. */
export interface Workspace {
  /** As the user spells it: it may lead through links. */
  root: string;
  /** Additional directories. Each has its own turns, checkpoints and history. */
  others?: string[];
  editor?: EditorBuffers;
  /** The run whose changes these are. */
  origin?: { sessionId: string; runId: string };
  services: Services;
}

/** What work on a workspace needs where no run supplies it. Nothing cancels it. */
export function contextWithoutRun(workspace: Workspace): WorkContext {
  const { services } = workspace;
  return {
    workspace,
    settings: services.settings(),
    env: services.env,
    outputFolder: join(services.paths.stateRoot, "output"),
    signal: new AbortController().signal,
  };
}

/** What work on files needs, inside a run or outside one. */
export interface WorkContext {
  workspace: Workspace;
  settings: Settings;
  env: NodeJS.ProcessEnv;
  /** Where output that is too long for the model is kept whole. */
  outputFolder: string;
  signal: AbortSignal;
}

/** Each run has a workspace of its own, so the files are searched for once in a run. */
const toolSettings = new WeakMap<Workspace, string[]>();

/** It is made anew for each use, since a login may bring a new token at any time. */
export function maskerOf({ workspace, env, settings, signal }: WorkContext): Promise<Masker> {
  const files = toolSettings.get(workspace) ?? [workspace.root, ...(workspace.others ?? [])].flatMap(findToolSettings);
  toolSettings.set(workspace, files);
  const sources = { env, paths: workspace.services.paths, settings: () => settings };
  return loadMasker(sources, signal, credentialsInFiles(files));
}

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
