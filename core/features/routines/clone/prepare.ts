import { ExecutionAborted, type Job } from "../executions/job.ts";
import { updateRow } from "../executions/rows.ts";
import { takeBaseline } from "../patch/capture.ts";
import { createCloneFolder, makeClone } from "./clone.ts";
import { describeFailure, runOwnCommand } from "./command.ts";

/** Makes the execution's clone and runs its setup. Returns the workspace's own folder in it. */
export async function prepareClone(job: Job): Promise<string> {
  const { id, services, routine } = job;
  const { store } = services;
  const { cwd, commit } = await makeClone(job, createCloneFolder(job));
  updateRow(store, id, { cwd, base_commit: commit });
  if (routine.setup) {
    const setup = await runOwnCommand(job, routine.setup, cwd);
    updateRow(store, id, { setup: JSON.stringify(setup) });
    if (setup.status !== "completed")
      throw new ExecutionAborted({ status: "failed", reason: `The setup ${describeFailure(setup)}` });
  }
  await takeBaseline(job, { cwd, commit });
  return cwd;
}
