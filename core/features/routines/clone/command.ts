import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { runProgram } from "../../../base/processes/child.ts";
import { shellProgram } from "../../../base/processes/shell-program.ts";
import { endOf } from "../../../base/text.ts";
import { loadMasker } from "../../../platform/secrets/load-masker.ts";
import type { CommandRecord } from "../../../schema/records/execution.ts";
import { type CloneContext, keepSetup } from "../../../services/workspace/clones/base.ts";
import { makeClone } from "../../../services/workspace/clones/clone.ts";
import { copyDependencies, withClonePaths } from "../../../services/workspace/clones/dependencies.ts";
import { removeFolder } from "../../../services/workspace/clones/folders.ts";
import { cloneEnvironment } from "../../../services/workspace/clones/git.ts";
import { ExecutionAborted, type Job } from "../executions/job.ts";
import { getRow, updateRow } from "../executions/rows.ts";
import { deferBaseline, forgetBaseline, takeBaseline } from "../patch/capture.ts";
import { captureRevision, cloneContextOf, cloneRevision, createCloneFolder, storedBaseOf } from "./clone.ts";

export const KEPT_OUTPUT_LENGTH = 4000;

/** Runs a command that the user wrote into the routine. It is theirs, so it needs no approval and has no sandbox. */
export async function runRoutineCommand(
  context: CloneContext,
  command: string,
  cwd: string,
  more?: NodeJS.ProcessEnv,
): Promise<CommandRecord> {
  await copyDependencies(context, cwd);
  const env = { ...withClonePaths(await cloneEnvironment(context), cwd), ...more };
  const { code, output } = await runProgram(...shellProgram(env).invocation(command), {
    cwd,
    env,
    signal: context.signal,
  });
  const masker = await loadMasker(context.services, context.signal);
  const end = endOf(masker.mask(stripVTControlCharacters(output)).trimEnd(), KEPT_OUTPUT_LENGTH);
  return { command, status: code === 0 ? "completed" : "failed", exit_code: code, output: end };
}

export function describeFailure({ exit_code, output }: CommandRecord): string {
  const lastLines = endOf(output.split("\n").slice(-5).join("\n"), 500);
  return `${exit_code === null ? "was killed" : `ended with exit code ${exit_code}`}${lastLines ? `: ${lastLines}` : "."}`;
}

/**
 * Makes the execution's clone and runs its setup. Returns the workspace's own folder in it.
 * `isForRun` says that only the run will change it.
 */
export async function prepareClone(job: Job, { isForRun = false } = {}): Promise<string> {
  const { id, services, routine } = job;
  const { store } = services;
  const context = cloneContextOf(job);
  const folder = createCloneFolder(job);
  await removeEarlierClone(job, folder);
  // Only verification needs a routine's base again.
  let base = storedBaseOf(job) ?? (routine.verify.length > 0 ? await captureRevision(job) : undefined);
  const clone = await (base ? makeClone(context, base, folder) : cloneRevision(job, folder));
  const { cwd, commit } = clone;
  updateRow(store, id, { cwd, base_commit: commit });
  if (routine.setup) {
    const setup = await runRoutineCommand(context, routine.setup, cwd);
    updateRow(store, id, { setup: JSON.stringify(setup) });
    if (setup.status !== "completed")
      throw new ExecutionAborted({ status: "failed", reason: `The setup ${describeFailure(setup)}` });
    base &&= await keepSetup(context, base, clone);
  }
  if (base) updateRow(store, id, { base: JSON.stringify(base) });
  if (base && isForRun) deferBaseline(job, clone);
  else await takeBaseline(job, clone);
  return cwd;
}

/** A process that was killed may have left half of one. The bases that the folder holds stay. */
async function removeEarlierClone({ id, services: { store } }: Job, folder: string): Promise<void> {
  const { cwd } = getRow(store, id);
  if (cwd !== null) forgetBaseline(store, cwd);
  const names = existsSync(folder) ? readdirSync(folder) : [];
  for (const name of names) if (!/^\.base(-\w{8})?$/.test(name)) await removeFolder(join(folder, name));
}
