import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { cloneAt } from "../../../base/clone-record.ts";
import { runProgram } from "../../../base/processes/child.ts";
import { shellProgram } from "../../../base/processes/shell-program.ts";
import { endOf } from "../../../base/text.ts";
import { loadMasker } from "../../../platform/secrets/load-masker.ts";
import type { CommandRecord } from "../../../schema/records/execution.ts";
import { type Base, type CloneContext, keepSetup } from "../../../services/workspace/clones/base.ts";
import { type Clone, makeClone, writeChanges } from "../../../services/workspace/clones/clone.ts";
import { copyDependencies, withClonePaths } from "../../../services/workspace/clones/dependencies.ts";
import { removeFolder } from "../../../services/workspace/clones/folders.ts";
import { cloneEnvironment } from "../../../services/workspace/clones/git.ts";
import { ExecutionAborted, type Job } from "../executions/job.ts";
import { getRow, updateRow } from "../executions/rows.ts";
import { deferBaseline, findPatch, forgetBaseline, takeBaseline } from "../patch/capture.ts";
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
  const { clone, base: original } = (await resumeClone(job)) ?? (await createClone(job));
  let base = original;
  const { cwd } = clone;
  if (routine.setup) {
    const stored = getRow(store, id).setup;
    const setup = stored ? (JSON.parse(stored) as CommandRecord) : await runRoutineCommand(context, routine.setup, cwd);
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
async function createClone(job: Job): Promise<{ base?: Base; clone: Clone }> {
  const { id, services, routine } = job;
  const { store } = services;
  const folder = createCloneFolder(job);
  const { cwd } = getRow(store, id);
  if (cwd !== null) forgetBaseline(store, cwd);
  updateRow(store, id, { cwd: null, setup: null });
  const names = existsSync(folder) ? readdirSync(folder) : [];
  for (const name of names) if (!/^\.base(-\w{8})?$/.test(name)) await removeFolder(join(folder, name));

  // Only verification needs a routine's base again.
  const base = storedBaseOf(job) ?? (routine.verify.length > 0 ? await captureRevision(job) : undefined);
  const clone = await (base ? makeClone(cloneContextOf(job), base, folder) : cloneRevision(job, folder));
  updateRow(store, id, { cwd: clone.cwd, base_commit: clone.commit, base: base ? JSON.stringify(base) : null });
  return { base, clone };
}

/** The clone whose setup had ended before its process did, as the setup left it. The setup must not run twice. */
async function resumeClone(job: Job): Promise<{ base?: Base; clone: Clone } | undefined> {
  const { cwd, setup, base_commit: commit } = getRow(job.services.store, job.id);
  const root = cwd !== null && setup !== null && existsSync(cwd) && cloneAt(cwd)?.root;
  if (!root) return undefined;
  const clone = { root, cwd, commit };
  // A task that is redone may have been given the earlier attempt's changes.
  const { files = [] } = (await findPatch(job.services, cwd, null)) ?? {};
  await writeChanges(
    clone,
    files.map(({ path, before, after }) => ({ path, before: after, after: before })),
  );
  return { base: storedBaseOf(job), clone };
}
