import { dirname } from "node:path";
import { toFailure } from "../../base/errors.ts";
import { withoutRepository } from "../../platform/processes/environment.ts";
import type { Services } from "../../platform/services.ts";
import type { RunOutcome, RunRef } from "../../schema/events.ts";
import type { RunPolicy } from "../../schema/run-policy.ts";
import type { Settings } from "../../schema/settings/settings.ts";
import { openModel } from "../../services/models/open.ts";
import type { Sandbox } from "../../services/sandbox/sandbox.ts";
import type { ClientPrompt } from "../../services/sessions/sessions.ts";
import type { EditorBuffers } from "../../services/workspace/workspace.ts";
import { withEndHooks } from "../hooks/hooks.ts";
import { withMcpTools } from "../mcp/run.ts";
import type { SessionServers } from "../mcp/sessions.ts";
import type { BackgroundCommands } from "../tools/background-commands.ts";
import { builtInTools } from "../tools/built-in.ts";
import type { Tool, ToolContext } from "../tools/tool.ts";
import { verdictTool } from "../tools/verdict.ts";
import { blockUnanswered } from "./denials.ts";
import type { RunHost } from "./host.ts";
import { runLoop } from "./loop.ts";
import type { Run } from "./run.ts";
import { RunLog } from "./run-log.ts";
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

/** All that a run needs of the machine that it works on, and its way to its journal. */
export interface RunEnvironment extends RunRef, Pick<RunModels, "model" | "fallbackModels"> {
  host: RunHost;
  cwd: string;
  others: string[];
  outputFolder: string;
  audience: ToolContext["audience"];
  /** Implied by any audience but a chat. */
  scripted?: boolean;
  settings: Settings;
  settingsNotice?: string;
  clientPrompt?: ClientPrompt;
  editor?: EditorBuffers;
  runPolicy?: RunPolicy;
  outwardTools: Tool[];
  background: BackgroundCommands;
  sandbox: Sandbox;
  openServers(): SessionServers;
  hasExpiredApproval(): boolean;
}

/** Gives the loop its tools and runs it, in the journal's own process or on a worker. */
export async function executeRun(
  services: Services,
  setting: RunEnvironment,
  abort: AbortController,
): Promise<RunOutcome> {
  const { env, clock, paths } = services;
  const { sessionId, runId, host, runPolicy } = setting;
  const log = new RunLog(host, (error) => abort.abort(error));
  const notify = (text: string): void =>
    void log.append({ type: "notice", level: "warning", text }).catch((error: unknown) => abort.abort(error));
  setting.sandbox.connections.startRun(setting.audience === "chat");
  try {
    const { cwd: root, others, editor } = setting;
    const context = {
      sessionId,
      host,
      log,
      model: await openModel(setting.model),
      fallbackModels: setting.fallbackModels,
      workspace: { root, others, editor, origin: { sessionId, runId }, services: { ...services, notify } },
      configFolder: dirname(paths.configFile),
      outputFolder: setting.outputFolder,
      settings: setting.settings,
      settingsNotice: setting.settingsNotice,
      clientPrompt: setting.clientPrompt,
      audience: setting.audience,
      isScripted: setting.scripted || setting.audience !== "chat",
      runPolicy,
      background: setting.background,
      sandbox: setting.sandbox,
      env: runPolicy ? withoutRepository(env) : env,
      clock,
      signal: abort.signal,
    };
    const work = (mcpTools: Tool[]): Promise<RunOutcome> => {
      const whole = withTools(context, [...builtInTools, ...setting.outwardTools, ...mcpTools]);
      return withEndHooks(whole, async () => {
        const outcome = await runLoop(whole);
        if (!setting.hasExpiredApproval()) return outcome;
        return blockUnanswered(
          (await log.journal()).filter(({ run_id }) => run_id === runId),
          runPolicy !== undefined,
        );
      });
    };
    if (runPolicy && !runPolicy.usesMcp) return await work([]);
    return await withMcpTools(setting.openServers(), context, work);
  } finally {
    setting.sandbox.connections.endRun();
    await log.flush();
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
