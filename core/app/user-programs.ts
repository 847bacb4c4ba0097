import { readOutput } from "../base/processes/read-output.ts";
import { CommandOutput } from "../agent/tools/command-output.ts";
import { listTree } from "../base/file-tree/list.ts";
import { openTree } from "../base/file-tree/tree.ts";
import { startChild } from "../base/processes/child.ts";
import { shellProgram } from "../base/processes/shell-program.ts";
import { outputFolderOf, resolvePaths } from "../base/state-paths.ts";
import { timeoutSignal } from "../base/timeout.ts";
import { loadSettings } from "../platform/config/load-settings.ts";
import { commandEnvironment, toolEnvironment } from "../platform/environment.ts";
import { loadMasker } from "../platform/secrets/load-masker.ts";
import type { PromptPart } from "../schema/events.ts";
import { OWN_OUTPUT_URI } from "../schema/run-request.ts";
import { ripgrepProgram } from "../services/workspace/files/ripgrep.ts";
import { localSettings } from "./local-settings.ts";

// The programs that the terminal interface starts for the user. They are no part of a run, so no policy applies.

const LISTING_TIMEOUT_MS = 2000;

export interface OwnCommand {
  command: string;
  session: { id: string; cwd: string };
  signal: AbortSignal;
  show: (text: string) => void;
}

/** Runs a `!command`. `report` tells the model of it. */
export async function runOwnCommand(
  { command, session, signal, show }: OwnCommand,
  ownEnv: NodeJS.ProcessEnv,
): Promise<{ report: PromptPart; problem?: string }> {
  const paths = resolvePaths(ownEnv);
  const settings = loadSettings(paths.configFile);
  const agentEnv = await commandEnvironment(ownEnv, settings, signal);
  const masker = await loadMasker({ env: ownEnv, paths, settings: () => settings }, signal);
  // It is the user who types it, so `!palyra trust grant` must not be refused as the agent's.
  const env = { ...agentEnv, PALYRA_AGENT: ownEnv.PALYRA_AGENT };
  const child = startChild(...shellProgram(env).invocation(command), { cwd: session.cwd, env, signal });
  const output = new CommandOutput(outputFolderOf(paths, session.id), show);
  const exit = await readOutput(child, masker, (text) => output.add(text));

  let problem: string | undefined;
  if (exit.stopped) problem = "Stopped before it finished.";
  else if (exit.code !== 0) problem = exit.signal ? `Ended by ${exit.signal}.` : `Exit code ${exit.code}.`;
  const lines = [`The user ran: ${command}`, output.forModel().trimEnd() || "(no output)", problem && `[${problem}]`];
  return { report: { type: "resource", uri: OWN_OUTPUT_URI, text: lines.filter(Boolean).join("\n") }, problem };
}

/** The files that a search would cover, the shortest paths first. Of a huge tree, those that are found in time. */
export async function listFiles(root: string, ownEnv: NodeJS.ProcessEnv): Promise<string[]> {
  const env = toolEnvironment(ownEnv, localSettings(ownEnv), root);
  const signal = timeoutSignal(LISTING_TIMEOUT_MS);
  const tree = await openTree({ ripgrep: await ripgrepProgram(), root, env, signal });
  const paths: string[] = [];
  await listTree(tree, (path) => paths.push(path)).catch((error: unknown) => {
    if (!signal.aborted) throw error;
  });
  return paths.sort((a, b) => a.length - b.length || (a < b ? -1 : 1));
}
