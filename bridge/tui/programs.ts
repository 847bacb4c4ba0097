import { CommandOutput, readOutput } from "../../core/agent/tools/command-output.ts";
import { timeoutSignal } from "../../core/base/timeout.ts";
import { loadSettings } from "../../core/platform/config/load-settings.ts";
import { outputFolderOf, resolvePaths } from "../../core/platform/config/paths.ts";
import { startChild } from "../../core/platform/processes/child.ts";
import { commandEnvironment, toolEnvironment } from "../../core/platform/processes/environment.ts";
import { shellProgram } from "../../core/platform/processes/shell-program.ts";
import { loadMasker } from "../../core/platform/secrets/load-masker.ts";
import type { PromptPart } from "../../core/schema/events.ts";
import { listTree } from "../../core/services/workspace/files/list.ts";
import { ripgrepProgram } from "../../core/services/workspace/files/ripgrep.ts";
import { openTree } from "../../core/services/workspace/files/tree.ts";
import { OWN_OUTPUT_URI } from "./transcript/entry.ts";

// The programs that the terminal starts for the user. They are no part of a run, so no policy applies.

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
  const env = toolEnvironment(ownEnv, loadSettings(resolvePaths(ownEnv).configFile), root);
  const signal = timeoutSignal(LISTING_TIMEOUT_MS);
  const tree = await openTree({ ripgrep: await ripgrepProgram(), root, env, signal });
  const paths: string[] = [];
  await listTree(tree, (path) => paths.push(path)).catch((error: unknown) => {
    if (!signal.aborted) throw error;
  });
  return paths.sort((a, b) => a.length - b.length || (a < b ? -1 : 1));
}
