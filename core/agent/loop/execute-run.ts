import { dirname } from "node:path";
import { toFailure } from "../../base/errors.ts";
import { Mutex } from "../../base/mutex.ts";
import { withoutRepository } from "../../platform/environment.ts";
import type { Services } from "../../platform/services.ts";
import type { RunOutcome } from "../../schema/events.ts";
import type { RunContext } from "../../schema/run-policy.ts";
import { openCallsIn } from "../../schema/transcript.ts";
import type { EditorBuffers } from "../../schema/workspace/editor.ts";
import { openModel } from "../../services/models/choose.ts";
import { withEndHooks } from "../hooks/hooks.ts";
import { withMcpTools } from "../mcp/run.ts";
import type { SessionServers } from "../mcp/sessions.ts";
import { builtInTools } from "../tools/built-in.ts";
import type { Tool } from "../tools/tool.ts";
import { verdictTool } from "../tools/verdict.ts";
import { blockUnanswered } from "./denials.ts";
import { runLoop } from "./loop.ts";
import type { Run } from "./run.ts";
import { RunJournal, RunLog } from "./run-log.ts";
import type { RunModels } from "./run-models.ts";
import { withDelegate } from "./subagent.ts";

/** The reason of an abort that is no failure. */
export class Stop extends Error {
  readonly status: "cancelled" | "interrupted";

  constructor(status: Stop["status"]) {
    super(`The run was ${status}.`);
    this.status = status;
  }
}

/** The parts of a `Run` that depend on the machine it is on. `executeRun` derives the others from the context. */
type Supplied = Pick<
  Run,
  | "host"
  | "settings"
  | "settingsNotice"
  | "clientPrompt"
  | "audience"
  | "isScripted"
  | "checks"
  | "roundStart"
  | "isSenderBound"
  | "background"
  | "sandbox"
> & {
  models: RunModels;
  editor?: EditorBuffers;
  outwardTools: Tool[];
  openServers: () => SessionServers;
  hasExpiredApproval: () => boolean;
};

/** Gives the loop its tools and runs it, in the journal's own process or on a worker. */
export async function executeRun(
  services: Services,
  { sessionId, runId, cwd, others, outputFolder, runPolicy, canPark, isResumed, signal }: RunContext,
  { models, editor, outwardTools, openServers, hasExpiredApproval, ...parts }: Supplied,
  abort: AbortController,
): Promise<RunOutcome> {
  const { env, clock, paths } = services;
  const journal = new RunJournal(parts.host, (error) => abort.abort(error));
  const log = new RunLog(journal);
  const notify = (text: string): void =>
    void log.append({ type: "notice", level: "warning", text }).catch((error: unknown) => abort.abort(error));
  parts.sandbox.connections.startRun(parts.audience === "chat");
  try {
    const run = {
      ...parts,
      sessionId,
      log,
      canPark,
      resumed: isResumed ? openCallsIn((await log.journal()).filter(({ run_id }) => run_id === runId)) : undefined,
      afterHooks: new Mutex(),
      model: await openModel(models.model),
      fallbackModels: models.fallbackModels,
      workspace: { root: cwd, others, editor, origin: { sessionId, runId }, services: { ...services, notify } },
      configFolder: dirname(paths.configFile),
      outputFolder,
      runPolicy,
      env: runPolicy ? withoutRepository(env) : env,
      clock,
      signal,
    };
    const work = (mcpTools: Tool[]): Promise<RunOutcome> => {
      const whole = withTools(run, [...builtInTools, ...outwardTools, ...mcpTools]);
      return withEndHooks(whole, async () => {
        const outcome = await runLoop(whole);
        if (!hasExpiredApproval()) return outcome;
        return blockUnanswered(
          (await log.journal()).filter(({ run_id }) => run_id === runId),
          runPolicy !== undefined,
        );
      });
    };
    if (runPolicy && !runPolicy.usesMcp) return await work([]);
    return await withMcpTools(openServers(), run, work);
  } finally {
    parts.sandbox.connections.endRun();
    await journal.flush();
  }
}

/** How a run ends that has thrown `error`. An abort is the cause of whatever follows it. */
export function outcomeOf(error: unknown, signal: AbortSignal): RunOutcome {
  const cause: unknown = signal.aborted ? signal.reason : error;
  return cause instanceof Stop ? { status: cause.status } : { status: "failed", error: toFailure(cause) };
}

function withTools(run: Omit<Run, "tools">, all: Tool[]): Run {
  const { runPolicy } = run;
  if (!runPolicy) return withDelegate({ ...run, tools: all });
  const equipped = { ...run, tools: [...all.filter(({ name }) => runPolicy.permits(name)), verdictTool] };
  return runPolicy.permits("delegate") ? withDelegate(equipped) : equipped;
}
