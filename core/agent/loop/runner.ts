import { setTimeout as sleep } from "node:timers/promises";
import { sharedAbort } from "../../base/tasks.ts";
import { PalyraError, toFailure, validate } from "../../base/errors.ts";
import { Mutex } from "../../base/mutex.ts";
import { assertFolder } from "../../base/project.ts";
import { outputFolderOf } from "../../base/state-paths.ts";
import type { Services } from "../../platform/services.ts";
import type { Caller } from "../../schema/caller.ts";
import type { Prompt, RunOutcome, RunRef } from "../../schema/events.ts";
import type { Session } from "../../schema/records/session.ts";
import { projectFolder, type RunContext, type RunPolicy } from "../../schema/run-policy.ts";
import { type PromptInput, RunRequest, type StartedRun, titleOf } from "../../schema/run-request.ts";
import { slashCommandOf } from "../../schema/slash-commands.ts";
import { Parked } from "../../schema/wait.ts";
import type { EditorBuffers } from "../../schema/workspace/editor.ts";
import { hasExpiredApproval } from "../../services/inbox/inbox.ts";
import { Sandbox } from "../../services/sandbox/sandbox.ts";
import { appendEvent, assertReadable, lastSeq } from "../../services/sessions/journal.ts";
import { finishRun, interruptRun, parkRun } from "../../services/sessions/runs/finish.ts";
import { closeSteering, hasInput, sendCancel, sendSteering } from "../../services/sessions/runs/inputs.ts";
import { claimRun, cwdOfLiveRun, reclaimRun, recoverRuns } from "../../services/sessions/runs/ownership.ts";
import { assertNoRoutines, clientPromptOf, getSession, touchSession } from "../../services/sessions/sessions.ts";
import { projectSettings } from "../../services/settings/project.ts";
import { assertKnownCommand } from "../commands/unknown-command.ts";
import type { McpSessions } from "../mcp/sessions.ts";
import { checkPrompt } from "../prompt/check-prompt.ts";
import { commandsIn } from "../prompt/skills.ts";
import { BackgroundCommands } from "../tools/background-commands.ts";
import { outwardToolsFor } from "../tools/outward.ts";
import type { ToolContext } from "../tools/tool.ts";
import { executeRun, outcomeOf, Stop } from "./execute-run.ts";
import type { RunHost } from "./host.ts";
import { type RunStart, runStartOf, selectModels } from "./run-models.ts";

const FINISH_RETRY_MS = 1000;

interface StartOptions {
  /** Who sent the prompt. A routine's run has nobody. */
  caller?: Caller;
  editor?: EditorBuffers;
  /** A run that has one is an execution's, and so can be parked. */
  runPolicy?: RunPolicy;
  /** The parked run to go on with. The prompt then only serves to choose the model. */
  resume?: string;
  /** `$TMPDIR` for the run's sandbox, if that must outlive it. */
  temporaryFolder?: string;
  /** Runs in the transaction that claims the run, so that a caller can start one exactly once. */
  onClaim?: (started: StartedRun) => void;
}

/** Takes a run that has been claimed to its end. */
type Work = (run: RunRef, abort: AbortController) => Promise<RunOutcome>;

/** What a session keeps running between its runs. */
interface SessionPrograms {
  background: BackgroundCommands;
  sandbox: Sandbox;
}

/** Owns this process's runs, from their claim to their last event. */
export class Runner {
  /** Gives a run its way to the journal, the policy and the features. */
  readonly createHost: (run: RunContext) => RunHost;
  readonly #services: Services;
  readonly #mcp: McpSessions;
  readonly #live = new Map<string, { abort: AbortController; ended: Promise<void>; canPark: boolean }>();
  /** Runs whose end could not be stored. They would keep their sessions busy for as long as this process lives. */
  readonly #unfinished = new Map<RunRef, RunOutcome>();
  /** By session. */
  readonly #programs = new Map<string, SessionPrograms>();

  constructor(services: Services, mcp: McpSessions, createHost: Runner["createHost"]) {
    this.createHost = createHost;
    this.#services = services;
    this.#mcp = mcp;
  }

  async start(
    input: RunRequest,
    { caller, editor, runPolicy, resume, temporaryFolder, onClaim }: StartOptions = {},
  ): Promise<StartedRun> {
    const services = this.#services;
    const { store, paths } = services;
    const request = validate(RunRequest, input, "Cannot start the run");
    const prompt = await checkPrompt(input.prompt);
    const session = getSession(store, request.session_id);
    if (!runPolicy) assertNoRoutines(session);
    assertFolder(session.cwd);
    await assertKnownCommand(prompt, session.cwd, () => commandsIn(services, session.cwd));
    const project = projectSettings(services, projectFolder({ ...session, runPolicy }));
    const models = await selectModels(services, { ...request, session, settings: project.settings, prompt });
    const scripted = request.scripted || request.headless;
    const canPark = runPolicy !== undefined;
    const work: Work = (run, abort) =>
      this.#withPrograms(session.id, temporaryFolder, ({ background, sandbox }) => {
        const context: RunContext = {
          ...run,
          cwd: session.cwd,
          others: session.additional_directories,
          outputFolder: outputFolderOf(paths, session.id),
          temporaryFolder: sandbox.temporaryFolder,
          runPolicy,
          sender: caller && { caller, model: request.model },
          approvalWaitMs: request.approval_wait_ms,
          canPark,
          isResumed: resume !== undefined,
          questions: new Mutex(),
          signal: abort.signal,
        };
        const supplied = {
          host: this.createHost(context),
          models,
          settings: project.settings,
          settingsNotice: project.notice,
          clientPrompt: clientPromptOf(store, session.id),
          audience: audienceOf(request),
          isScripted: scripted,
          checks: request.verify,
          isSenderBound: caller?.access === "approver",
          editor,
          outwardTools: outwardToolsFor(store),
          background,
          sandbox,
          openServers: () => this.#mcp.open(session.id),
          hasExpiredApproval: () => hasExpiredApproval(store, run.runId),
        };
        return executeRun(services, context, supplied, abort);
      });
    if (resume) return this.resume({ sessionId: session.id, runId: resume }, work, onClaim);
    return this.own(session, prompt, { ...runStartOf(models), scripted, canPark }, work, onClaim);
  }

  /** Claims a run, watches for a cancel, and stores its end. Its `work` may be done on another machine. */
  own(
    session: Session,
    prompt: Prompt,
    opening: RunStart & { scripted?: boolean; canPark?: boolean },
    work: Work,
    onClaim?: StartOptions["onClaim"],
  ): StartedRun {
    const services = this.#services;
    const { store } = services;
    const { model, routing, notice, scripted, canPark = false } = opening;
    for (const [run, outcome] of this.#unfinished) this.#finish(run, outcome);
    recoverRuns(services);
    const { run, started } = store.transaction(() => {
      assertReadable(store, session.id);
      const run = claimRun(services, session, { scripted, canPark });
      const started = { run_id: run.runId, cursor: { seq: lastSeq(store, session.id), offset: 0 } };
      appendEvent(services, run, { type: "run.started", model, routing });
      appendEvent(services, run, { type: "user.message", prompt });
      if (notice) appendEvent(services, run, { type: "notice", level: "info", text: notice });
      // A command answers no message.
      if (slashCommandOf(prompt)) closeSteering(store, run.runId);
      touchSession(services, session.id, titleOf(prompt));
      onClaim?.(started);
      return { run, started };
    });
    this.#launch(run, work, canPark);
    return started;
  }

  /** As `own`, for a run that is parked. */
  resume(run: RunRef, work: Work, onClaim?: StartOptions["onClaim"]): StartedRun {
    const services = this.#services;
    const { store } = services;
    const started = store.transaction(() => {
      assertReadable(store, run.sessionId);
      const started = { run_id: run.runId, cursor: { seq: lastSeq(store, run.sessionId), offset: 0 } };
      reclaimRun(services, run);
      onClaim?.(started);
      return started;
    });
    this.#launch(run, work, true);
    return started;
  }

  async steer(runId: string, input: PromptInput): Promise<void> {
    const services = this.#services;
    const prompt = await checkPrompt(input);
    const cwd = cwdOfLiveRun(services.store, runId);
    if (cwd !== undefined) {
      // The model would be sent the command, and might pretend to carry it out.
      const command = slashCommandOf(prompt);
      if (command) throw new PalyraError("invalid", `Stop the run before /${command.name}, or wait for its end.`);
      await assertKnownCommand(prompt, cwd, () => commandsIn(services, cwd));
    }
    sendSteering(services.store, runId, prompt);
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
    const live = this.#live.get(runId);
    if (!live) recoverRuns(this.#services);
    // Stored, or a run that can be parked would go on if this process died first.
    if (!live || live.canPark) sendCancel(this.#services.store, runId);
    this.stop(runId, "cancelled");
  }

  async interruptAll(): Promise<void> {
    const runs = [...this.#live.values()];
    for (const { abort } of runs) abort.abort(new Stop("interrupted"));
    await Promise.all(runs.map(({ ended }) => ended));
  }

  get sessionsWithPrograms(): string[] {
    return [...this.#programs.keys()];
  }

  /** Ends the background commands and the sandbox of one session, or of all. */
  async endPrograms(sessionId?: string): Promise<void> {
    const ended = [...this.#programs].filter(([id]) => sessionId === undefined || id === sessionId);
    for (const [id] of ended) this.#programs.delete(id);
    await Promise.all(ended.map(([, { background, sandbox }]) => background.close().finally(() => sandbox.close())));
  }

  #launch(run: RunRef, work: Work, canPark: boolean): void {
    const abort = sharedAbort();
    this.#live.set(run.runId, { abort, canPark, ended: this.#runToEnd(run, work, abort) });
  }

  async #runToEnd(run: RunRef, work: Work, abort: AbortController): Promise<void> {
    const over = new AbortController();
    this.#obeyCancel(run.runId, abort, over.signal).catch((error: unknown) => abort.abort(error));
    const outcome = await work(run, abort).catch((error: unknown) =>
      error instanceof Parked && !abort.signal.aborted ? error : outcomeOf(error, abort.signal),
    );
    over.abort();
    this.#live.delete(run.runId);
    try {
      this.#finish(run, outcome);
    } catch (error) {
      this.#unfinished.set(run, { status: "failed", error: toFailure(error) });
      this.#services.store.changes.notify(run.sessionId, error);
      void this.#finishOnceWritable(run);
    }
  }

  /** Other processes see the session as busy until the run's end is stored. */
  async #finishOnceWritable(run: RunRef): Promise<void> {
    while (this.#unfinished.has(run)) {
      await sleep(FINISH_RETRY_MS, undefined, { ref: false });
      try {
        const outcome = this.#unfinished.get(run);
        if (outcome) this.#finish(run, outcome);
      } catch {
        // Its watchers have been told why.
      }
    }
  }

  /** Lends a run its session's programs, and keeps them afterwards only if one is still running. */
  async #withPrograms(
    sessionId: string,
    temporaryFolder: string | undefined,
    use: (programs: SessionPrograms) => Promise<RunOutcome>,
  ): Promise<RunOutcome> {
    const { background, sandbox } = this.#programs.get(sessionId) ?? {
      background: new BackgroundCommands(outputFolderOf(this.#services.paths, sessionId)),
      sandbox: new Sandbox(sessionId, temporaryFolder),
    };
    this.#programs.set(sessionId, { background, sandbox });
    try {
      return await use({ background, sandbox });
    } finally {
      if (background.all.length === 0 && !sandbox.isOpen) this.#programs.delete(sessionId);
    }
  }

  async #obeyCancel(runId: string, abort: AbortController, over: AbortSignal): Promise<void> {
    const { store } = this.#services;
    const isCancelled = await store.until(runId, () => hasInput(store, runId, "cancel") || undefined, over);
    if (isCancelled) abort.abort(new Stop("cancelled"));
  }

  #finish(run: RunRef, outcome: RunOutcome | Parked): void {
    if (outcome instanceof Parked) parkRun(this.#services, run, outcome.wait);
    else if (outcome.status === "interrupted") interruptRun(this.#services, run);
    else finishRun(this.#services, run, outcome);
    this.#unfinished.delete(run);
  }
}

function audienceOf({ headless, approval_wait_ms }: Omit<RunRequest, "prompt">): ToolContext["audience"] {
  if (!headless) return "chat";
  return approval_wait_ms === 0 ? "nobody" : "approver";
}
