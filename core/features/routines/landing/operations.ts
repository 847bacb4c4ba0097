import { refuseInAgentShell } from "../../../base/agent-shell.ts";
import { PalyraError } from "../../../base/errors.ts";
import { operation } from "../../../platform/operation.ts";
import { Landing, LandingRequest } from "../../../schema/records/landing.ts";
import { pruneClones } from "../clone/prune.ts";
import { recoverExecutions } from "../executions/execute.ts";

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
    const landing = await (await import("./land.ts")).land(context, request, signal).catch((error: unknown) => {
      throw signal.aborted && !(error instanceof PalyraError)
        ? new PalyraError("internal", "Stopped. Nothing was landed.")
        : error;
    });
    await pruneClones(context);
    return landing;
  },
});
