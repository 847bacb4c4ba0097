import { type Clock, systemClock } from "../base/clock.ts";
import type { OperationContext } from "../platform/operation.ts";
import { redacted } from "../platform/secrets/redact.ts";
import type { Caller } from "../schema/caller.ts";
import type { Update, WatchRequest } from "../schema/events.ts";
import type { ProtocolAdapters } from "../schema/protocol-adapters.ts";
import type { PromptInput, RunRequest, StartedRun } from "../schema/run-request.ts";
import type { ServerSpecs } from "../schema/settings/mcp.ts";
import type { EditorBuffers } from "../schema/workspace/editor.ts";
import { assertAccess, assertReach } from "../services/sessions/access.ts";
import { watchSession } from "../services/sessions/watch.ts";
import { assertBinding } from "../services/settings/store-binding.ts";
import { Engine } from "./engine.ts";
import type { Gateway } from "./gateway.ts";
import { callOperation, type InputOf, type OperationName, type OutputOf } from "./operations.ts";

/** The gateway that every process embeds, as one caller sees it. Whatever it gives out has known keys redacted. */
export class LocalGateway implements Gateway {
  readonly #caller: Caller;
  readonly #engine: Engine;

  /** A server gives the engine that its callers share. From an environment, the gateway makes its own. */
  constructor(
    caller: Caller,
    source: Engine | NodeJS.ProcessEnv,
    clock: Clock = systemClock,
    adapters?: ProtocolAdapters,
  ) {
    this.#caller = caller;
    this.#engine = source instanceof Engine ? source : new Engine(source, clock, adapters);
  }

  async attach(sessionId: string, mcpServers: ServerSpecs = {}): Promise<void> {
    if (Object.keys(mcpServers).length > 0) assertAccess(this.#caller, "local", "Naming an MCP server");
    await this.#assertOperator("Starting MCP servers", { session: sessionId });
    (await this.#engine.mcp()).open(sessionId, mcpServers);
  }

  async detach(sessionId: string): Promise<void> {
    await this.#assertOperator("Closing a session", { session: sessionId });
    await this.#engine.endProgramsOf(sessionId);
  }

  async startRun(request: RunRequest, editor?: EditorBuffers): Promise<StartedRun> {
    await this.#assertOperator("Starting a run", { session: request.session_id });
    return redacted(this.#context(), async () =>
      (await this.#engine.runner()).start(request, { caller: this.#caller, editor }),
    );
  }

  async steer(runId: string, prompt: PromptInput): Promise<void> {
    await this.#assertOperator("Steering a run", { run: runId });
    await (await this.#engine.runner()).steer(runId, prompt);
  }

  async cancel(runId: string): Promise<void> {
    await this.#assertOperator("Cancelling a run", { run: runId });
    (await this.#engine.runner()).cancel(runId);
  }

  async *watch(request: WatchRequest, signal: AbortSignal): AsyncGenerator<Update> {
    assertAccess(this.#caller, "viewer", "Watching a session");
    const context = this.#context();
    await assertReach(context, { session: "session" }, { session: request.session_id });
    yield* watchSession(context, request, signal);
  }

  async call<Name extends OperationName>(name: Name, input: InputOf<Name>): Promise<OutputOf<Name>> {
    // These are how a binding is seen and fixed.
    const context = this.#context({ isBindingChecked: !name.startsWith("store.binding.") });
    return (await redacted(context, () => callOperation(context, name, input))) as OutputOf<Name>;
  }

  close(): Promise<void> {
    return this.#engine.close();
  }

  #context({ isBindingChecked = true } = {}): OperationContext {
    if (isBindingChecked) assertBinding(this.#engine.services());
    return this.#engine.contextOf(this.#caller);
  }

  async #assertOperator(deed: string, named: { session?: string; run?: string }): Promise<void> {
    assertAccess(this.#caller, "operator", deed);
    await assertReach(this.#context(), { session: "session", run: "run" }, named);
  }
}
