import { EventEmitter, once } from "node:events";
import { resolve } from "node:path";
import type { ContentBlock, LoadSessionRequest, SessionUpdate } from "@agentclientprotocol/sdk";
import type { RunFinishedNotification, SteerRequest } from "../../bridge/acp/palyra-methods.ts";
import type { Connection } from "../agent/connection.ts";
import { failureOf } from "../agent/failure.ts";
import { type Details, detailsIn, NO_DETAILS, pickersOf } from "./details.ts";
import { remedies, remediesForError } from "./remedies.ts";
import { linkTo } from "./tool-item.ts";
import { Transcript, type TranscriptListener } from "./transcript.ts";

export interface SessionRef {
  id: string;
  root: string;
}

export interface SessionListener extends TranscriptListener {
  /** Its details have changed, or whether it runs. */
  changed(): void;
}

/** A session that is open on one connection. */
export class Session implements SessionRef {
  readonly id: string;
  readonly root: string;
  readonly transcript: Transcript;
  details = NO_DETAILS;
  /** The prompt of the latest run, for "Try Again". */
  lastPrompt: ContentBlock[] | undefined;
  readonly #connection: Connection;
  readonly #listener: SessionListener;
  readonly #events = new EventEmitter();
  #run: Promise<void> | undefined;
  /** The run may be another window's, or this one's from before a reload. */
  #runsInGateway = false;
  #mayHaveChangedFiles = false;
  #listing: Promise<unknown> = Promise.resolve();

  constructor({ id, root }: SessionRef, connection: Connection, listener: SessionListener) {
    this.id = id;
    this.root = root;
    this.transcript = new Transcript(root, listener);
    this.#connection = connection;
    this.#listener = listener;
  }

  get isRunning(): boolean {
    return this.#run !== undefined || this.#runsInGateway;
  }

  async load(): Promise<void> {
    const request: LoadSessionRequest = { sessionId: this.id, cwd: this.root, mcpServers: [] };
    const loaded = await this.#connection.agent.request("session/load", request);
    const { title } = await this.#connection.call("sessions.show", { id: this.id });
    this.describe({ ...pickersOf(loaded.configOptions), title: title ?? "" });
    await this.#listing;
  }

  /** Starts a run, or steers the one in progress. Resolves once the prompt is on its way. */
  async send(prompt: ContentBlock[]): Promise<void> {
    while (this.isRunning) {
      const ownRun = this.#run;
      // The agent sends back what is said in a run that another client started.
      if (await this.#steer(prompt)) return ownRun && this.#showSteering(prompt);
      await (ownRun ?? this.#gatewayRunEnded());
    }
    this.lastPrompt = prompt;
    this.transcript.offer([]);
    this.transcript.addPrompt(prompt);
    this.#run = this.#prompt(prompt);
    this.#listener.changed();
  }

  async stop(): Promise<void> {
    if (!this.isRunning) return;
    await this.#connection.agent.notify("session/cancel", { sessionId: this.id });
  }

  async pick(configId: "mode" | "model", value: string): Promise<void> {
    const { agent } = this.#connection;
    const { configOptions } = await agent.request("session/set_config_option", { sessionId: this.id, configId, value });
    this.describe(pickersOf(configOptions));
  }

  describe(details: Partial<Details>): void {
    this.details = { ...this.details, ...details };
    this.#listener.changed();
  }

  update(update: SessionUpdate): void {
    if (update.sessionUpdate === "usage_update") this.transcript.endMessage();
    const details = detailsIn(update);
    if (details) return this.describe(details);
    if (update.sessionUpdate === "user_message_chunk") this.transcript.offer([]);
    if (update.sessionUpdate === "tool_call" && update.kind !== "read" && update.kind !== "search") {
      this.#mayHaveChangedFiles = true;
    }
    this.transcript.apply(update);
  }

  runStarted(): void {
    this.#runsInGateway = true;
    this.#listener.changed();
  }

  runFinished({ runId, status }: RunFinishedNotification): void {
    this.transcript.endMessage();
    if (status === "interrupted") this.transcript.offer(remedies("continue"));
    if (status === "cancelled") this.transcript.notice("info", "Stopped.");
    if (this.#mayHaveChangedFiles) this.#listing = Promise.all([this.#listing, this.#listChanges(runId)]);
    this.#mayHaveChangedFiles = false;
    this.#runsInGateway = false;
    this.#events.emit("runFinished");
    this.#listener.changed();
  }

  async #prompt(prompt: ContentBlock[]): Promise<void> {
    try {
      const { stopReason } = await this.#connection.agent.request("session/prompt", { sessionId: this.id, prompt });
      const shortfall = SHORTFALLS[stopReason];
      if (shortfall) this.transcript.notice("warning", shortfall, stopReason === "refusal" ? [] : remedies("continue"));
    } catch (error) {
      // If it is the watch that failed, as over a revoked token, the run's end will never be told.
      this.#runsInGateway = false;
      this.#report(error);
    }
    this.#run = undefined;
    this.#listener.changed();
  }

  /** Rejects if the connection is lost first. */
  async #gatewayRunEnded(): Promise<void> {
    if (this.#runsInGateway) await once(this.#events, "runFinished", { signal: this.#connection.lost });
  }

  /** False if the run has ended, or will not ask the model again. */
  async #steer(prompt: ContentBlock[]): Promise<boolean> {
    try {
      await this.#connection.agent.request("_palyra/steer", { sessionId: this.id, prompt } satisfies SteerRequest);
    } catch (error) {
      if (failureOf(error).kind === "precondition") return false;
      throw error;
    }
    return true;
  }

  #showSteering(prompt: ContentBlock[]): void {
    // A reply's usage marks its end. Without that, the next reply would be joined to it, above this message.
    if (!this.details.usage) this.transcript.endMessage();
    this.transcript.addPrompt(prompt);
  }

  async #listChanges(runId: string): Promise<void> {
    const id = this.transcript.reserve();
    try {
      const { cwd, files_touched, undone } = await this.#connection.call("patches.run_files", { run_id: runId });
      const files = files_touched.map(({ path, operation }) => ({ ...linkTo(cwd, resolve(cwd, path)), operation }));
      if (files.length > 0 && !undone) this.transcript.put({ id, kind: "changes", runId, files });
    } catch (error) {
      this.#report(error);
    }
  }

  #report(error: unknown): void {
    // After a crash the session is loaded again, and its journal says what became of the run.
    if (this.#connection.lost.aborted) return;
    const { kind, message } = failureOf(error);
    this.transcript.endMessage();
    // After a rate limit, trying again would only fail again.
    const offered = message.includes("Send /continue") ? remedies("continue") : remediesForError(kind);
    this.transcript.notice("error", message, offered);
  }
}

const SHORTFALLS: Record<string, string | undefined> = {
  max_tokens: "The answer was cut off at the model's limit.",
  max_turn_requests: "The run stopped at its limit of steps.",
  refusal: "The model refused to go on.",
};
