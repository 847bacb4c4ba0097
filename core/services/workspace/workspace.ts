import { join } from "node:path";
import { Masker } from "../../base/masking/masker.ts";
import { loadMasker } from "../../platform/secrets/load-masker.ts";
import { credentialsInFiles, findToolSettings } from "../../platform/secrets/project-credentials.ts";
import type { Services } from "../../platform/services.ts";
import type { Settings } from "../../schema/settings/settings.ts";
import type { EditorBuffers } from "../../schema/workspace/editor.ts";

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
