import type { Update, WatchRequest } from "../schema/events.ts";
import type { PromptInput, RunRequest, StartedRun } from "../schema/run-request.ts";
import type { ServerSpecs } from "../schema/settings/mcp.ts";
import type { EditorBuffers } from "../schema/workspace/editor.ts";
import type { InputOf, OperationName, OutputOf } from "./operations.ts";

/** The way to a gateway in another process. Its runs outlive this one, and use that machine's files and shell. */
export interface Link {
  readonly url: string;
  /** `listener` hears when the connection is lost, and when it is back. Returns the way to stop that. */
  onChange(listener: (isConnected: boolean) => void): () => void;
}

/** All that a way in can do. */
export interface Gateway {
  /** Absent where the gateway is this process's own. */
  readonly link?: Link;
  /**
   * Starts the session's MCP servers in the background, with the client's own, which need local access.
   * Without it, the configured ones start with the first run.
   */
  attach(sessionId: string, mcpServers?: ServerSpecs): Promise<void>;
  /** Ends the session's MCP servers and background commands. */
  detach(sessionId: string): Promise<void>;
  /** Resolves once the prompt is stored. The run goes on by itself and always ends with a `run.finished` event. */
  startRun(request: RunRequest, editor?: EditorBuffers): Promise<StartedRun>;
  /** Adds a message that the model reads before its next step. If there is none, it fails as `precondition`. */
  steer(runId: string, prompt: PromptInput): Promise<void>;
  cancel(runId: string): Promise<void>;
  /** Yields only what is stored, at the reader's pace, until `signal` aborts. */
  watch(request: WatchRequest, signal: AbortSignal): AsyncIterable<Update>;
  call<Name extends OperationName>(name: Name, input: InputOf<Name>): Promise<OutputOf<Name>>;
  /** Interrupts the runs that this process owns, and waits until they and its MCP servers have ended. */
  close(): Promise<void>;
}
