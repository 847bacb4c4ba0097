import { refuseInAgentShell } from "../../../base/agent-shell.ts";
import { PalyraError, unlessItFails } from "../../../base/errors.ts";
import { operation } from "../../../platform/operation.ts";
import { Landing, LandingRequest } from "../../../schema/records/landing.ts";
import { pruneClones } from "../clone/prune.ts";
import { recoverExecutions } from "../executions/execute.ts";
import { findTask } from "../tasks/tasks.ts";
import { refreshWorktree } from "../tasks/worktree.ts";

export const land = operation({
  name: "tasks.land",
  access: "operator",
  reach: { cwd: "folder" },
  input: LandingRequest,
  output: Landing,
  async run(context, request) {
    refuseInAgentShell(context.env, "land tasks");
    const { signal = new AbortController().signal } = context.caller;
    await recoverExecutions(context);
    // Landing says what is wrong with an id that names no task.
    for (const row of request.ids.flatMap((id) => unlessItFails(() => findTask(context, id)) ?? [])) {
      await refreshWorktree(context, row);
    }
    const landing = await (await import("./land.ts")).land(context, request, signal).catch((error: unknown) => {
      throw signal.aborted && !(error instanceof PalyraError)
        ? new PalyraError("internal", "Stopped. Nothing was landed.")
        : error;
    });
    await pruneClones(context);
    return landing;
  },
});
