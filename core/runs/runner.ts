import { dirname } from "node:path";
import { hasExpiredApproval } from "../approvals/inbox.ts";
import { withoutRepository } from "../children/environment.ts";
import { outputFolderOf } from "../config/paths.ts";
import { projectSettings } from "../config/project.ts";
import type { Settings } from "../config/settings.ts";
import { toFailure, validate } from "../errors.ts";
import type { StartedRun } from "../gateway.ts";
import { withEndHooks } from "../hooks/hooks.ts";
import { withMcpTools } from "../mcp/run.ts";
import type { McpSessions } from "../mcp/sessions.ts";
import { openModel } from "../providers/open.ts";
import type { Services } from "../services.ts";
import type { RunOutcome } from "../sessions/events.ts";
import { appendEvent, assertReadable, lastSeq, type RunRef } from "../sessions/journal.ts";
import { assertNoRoutines, clientPromptOf, getSession, touchSession } from "../sessions/sessions.ts";
import { BackgroundCommands } from "../tools/background-commands.ts";
import { builtInTools } from "../tools/built-in.ts";
import { outwardToolsFor } from "../tools/outward.ts";
import type { Tool, ToolContext } from "../tools/tool.ts";
import { assertFolder } from "../workspace/project.ts";
import type { EditorBuffers } from "../workspace/workspace.ts";
import { type Cast, castModels } from "./cast.ts";
import { type Charter, homeOf } from "./charter.ts";
import { finishRun } from "./finish.ts";
import { hasInput, sendCancel, sendSteering } from "./inputs.ts";
import { localHost } from "./local-host.ts";
import { runLoop } from "./loop.ts";
import { claimRun, recoverRuns } from "./ownership.ts";
import { checkPrompt, titleOf } from "./prompt.ts";
import { type PromptInput, RunRequest } from "./request.ts";
import type { Run } from "./run.ts";
import { RunLog } from "./run-log.ts";
import { withDelegate } from "./subagent.ts";

/** The reason of an abort that is no failure. */
class Stop extends Error {
  readonly status: "cancelled" | "interrupted";

  constructor(status: Stop["status"]) {
    super(`The run was ${status}.`);
    this.status = status;
  }
}

interface ClaimedRun extends RunRef, Cast {
  cwd: string;
  others: string[];
  audience: ToolContext["audience"];
  settings: Settings;
  settingsNotice?: string;
  editor?: EditorBuffers;
  approvalWaitMs?: number;
  charter?: Charter;
}

interface StartOptions {
  editor?: EditorBuffers;
  charter?: Charter;
  /** Runs in the transaction that claims the run, so that a caller can start one exactly once. */
  onClaim?: (started: StartedRun) => void;
}

/** Owns this process's runs, from their claim to their last event. */
export class Runner {
  readonly #services: Services;
  readonly #mcp: McpSessions;
  readonly #live = new Map<string, { abort: AbortController; ended: Promise<void> }>();
  /** Runs whose end could not be stored. They would keep their sessions busy for as long as this process lives. */
  readonly #unfinished = new Map<RunRef, RunOutcome>();
  /** By session. */
  readonly #background = new Map<string, BackgroundCommands>();

  constructor(services: Services, mcp: McpSessions) {
    this.#services = services;
    this.#mcp = mcp;
  }

  async start(input: RunRequest, { editor, charter, onClaim }: StartOptions = {}): Promise<StartedRun> {
    const services = this.#services;
    const { store } = services;
    const request = validate(RunRequest, input, "Cannot start the run");
    const prompt = await checkPrompt(input.prompt);
    const session = getSession(store, request.session_id);
    if (!charter) assertNoRoutines(session);
    assertFolder(session.cwd);
    const { settings, notice: settingsNotice } = projectSettings(services, homeOf({ ...session, charter }));
    const { model, lineup, routing, notice } = await castModels(services, { ...request, session, settings, prompt });

    for (const [run, outcome] of this.#unfinished) this.#finish(run, outcome);
    recoverRuns(services);
    const { run, started } = store.transaction(() => {
      assertReadable(store, session.id);
      const run = claimRun(services, session);
      const started = { run_id: run.runId, cursor: { seq: lastSeq(store, session.id), offset: 0 } };
      appendEvent(services, run, { type: "run.started", model: model.name, routing });
      appendEvent(services, run, { type: "user.message", prompt });
      if (notice) appendEvent(services, run, { type: "notice", level: "info", text: notice });
      touchSession(services, session.id, titleOf(prompt));
      onClaim?.(started);
      return { run, started };
    });

    const abort = new AbortController();
    const claimed = {
      ...run,
      cwd: session.cwd,
      others: session.additional_directories,
      audience: audienceOf(request),
      settings,
      settingsNotice,
      model,
      lineup,
      editor,
      approvalWaitMs: request.approval_wait_ms,
      charter,
    };
    this.#live.set(run.runId, { abort, ended: this.#own(claimed, abort) });
    return started;
  }

  async steer(runId: string, prompt: PromptInput): Promise<void> {
    sendSteering(this.#services.store, runId, await checkPrompt(prompt));
  }

  /** Waits for one of this process's runs to end. */
  async ended(runId: string): Promise<void> {
    await this.#live.get(runId)?.ended;
  }

  /** Ends one of this process's runs, if it is still going. */
  stop(runId: string, status: Stop["status"]): void {
    this.#live.get(runId)?.abort.abort(new Stop(status));
  }

  cancel(runId: string): void {
    if (this.#live.has(runId)) return this.stop(runId, "cancelled");
    recoverRuns(this.#services);
    sendCancel(this.#services.store, runId);
  }

  async interruptAll(): Promise<void> {
    const runs = [...this.#live.values()];
    for (const { abort } of runs) abort.abort(new Stop("interrupted"));
    await Promise.all(runs.map(({ ended }) => ended));
  }

  get sessionsWithBackground(): string[] {
    return [...this.#background.keys()];
  }

  /** Ends the background commands of one session, or of all. */
  async endBackground(sessionId?: string): Promise<void> {
    const ended = [...this.#background].filter(([id]) => sessionId === undefined || id === sessionId);
    for (const [id] of ended) this.#background.delete(id);
    await Promise.all(ended.map(([, commands]) => commands.close()));
  }

  async #own(run: ClaimedRun, abort: AbortController): Promise<void> {
    const over = new AbortController();
    this.#obeyCancel(run.runId, abort, over.signal).catch((error: unknown) => abort.abort(error));
    const outcome = await this.#execute(run, abort).catch((error: unknown): RunOutcome => {
      const cause: unknown = abort.signal.aborted ? abort.signal.reason : error;
      return cause instanceof Stop ? { status: cause.status } : { status: "failed", error: toFailure(cause) };
    });
    over.abort();
    this.#live.delete(run.runId);
    try {
      this.#finish(run, outcome);
    } catch (error) {
      this.#unfinished.set(run, { status: "failed", error: toFailure(error) });
      this.#services.store.changes.notify(run.sessionId, error);
    }
  }

  async #execute(run: ClaimedRun, abort: AbortController): Promise<RunOutcome> {
    const services = this.#services;
    const { env, clock, paths } = services;
    const { sessionId, runId, settings, charter } = run;
    const { signal } = abort;
    const outputFolder = outputFolderOf(paths, sessionId);
    const host = localHost(services, { ...run, outputFolder, signal });
    const log = new RunLog(host, (error) => abort.abort(error));
    const background = this.#background.get(sessionId) ?? new BackgroundCommands(outputFolder);
    this.#background.set(sessionId, background);
    try {
      const context = {
        sessionId,
        host,
        log,
        model: await openModel(run.model),
        lineup: run.lineup,
        workspace: { root: run.cwd, others: run.others, editor: run.editor, origin: { sessionId, runId }, services },
        configFolder: dirname(paths.configFile),
        outputFolder,
        settings,
        settingsNotice: run.settingsNotice,
        clientPrompt: clientPromptOf(services.store, sessionId),
        audience: run.audience,
        charter,
        background,
        env: charter ? withoutRepository(env) : env,
        clock,
        signal,
      };
      const work = (mcpTools: Tool[]): Promise<RunOutcome> => {
        const whole = equip(context, [...builtInTools, ...outwardToolsFor(services.store), ...mcpTools]);
        return withEndHooks(whole, async () => {
          const outcome = await runLoop(whole);
          return hasExpiredApproval(services.store, runId) ? { status: "blocked" } : outcome;
        });
      };
      if (charter && !charter.usesMcp) return await work([]);
      return await withMcpTools(this.#mcp.open(sessionId), context, work);
    } finally {
      if (background.all.length === 0) this.#background.delete(sessionId);
      await log.flush();
    }
  }

  async #obeyCancel(runId: string, abort: AbortController, over: AbortSignal): Promise<void> {
    const { store } = this.#services;
    const changes = store.changes.subscribe(runId);
    try {
      while (!over.aborted && !hasInput(store, runId, "cancel")) await changes.next(over);
      if (!over.aborted) abort.abort(new Stop("cancelled"));
    } finally {
      changes.close();
    }
  }

  #finish(run: RunRef, outcome: RunOutcome): void {
    finishRun(this.#services, run, outcome);
    this.#unfinished.delete(run);
  }
}

function equip(run: Omit<Run, "tools">, all: Tool[]): Run {
  const { charter } = run;
  if (!charter) return withDelegate({ ...run, tools: all });
  const equipped = { ...run, tools: [...all.filter(({ name }) => charter.permits(name)), ...charter.tools] };
  return charter.permits("delegate") ? withDelegate(equipped) : equipped;
}

function audienceOf({ headless, approval_wait_ms }: Omit<RunRequest, "prompt">): ToolContext["audience"] {
  if (!headless) return "chat";
  return approval_wait_ms === 0 ? "nobody" : "approver";
}
