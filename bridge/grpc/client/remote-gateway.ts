import { addAbortListener } from "node:events";
import type { Metadata, ServiceError } from "@grpc/grpc-js";
import type { Gateway, Link } from "../../../core/app/gateway.ts";
import { findOperation, type InputOf, type OperationName, type OutputOf } from "../../../core/app/operations.ts";
import { type Clock, pause, systemClock } from "../../../core/base/clock.ts";
import { PalyraError, toFailure, validate } from "../../../core/base/errors.ts";
import { sharedAbort } from "../../../core/base/tasks.ts";
import type { Update, WatchRequest } from "../../../core/schema/events.ts";
import { type PromptInput, RunRequest, type StartedRun } from "../../../core/schema/run-request.ts";
import type { CallResponse, StartRunResponse, WatchResponse } from "../../../proto/generated/palyra/v1/gateway.ts";
import { decodeCursor, decodeUpdate, encodeCursor, encodePrompt } from "../messages.ts";
import { Connection, ConnectionLost, type GatewayTarget } from "./connection.ts";

const RETRY_MS = 250;
/** About a minute. Attempts are counted, and not time, so that a laptop's sleep uses none of it up. */
const MAX_ATTEMPTS = 240;

export interface RemoteOptions extends GatewayTarget {
  /** A watch tries to reconnect for ever, as for an editor. A script's gives up like any other call. */
  patient: boolean;
  clock?: Clock;
}

type Send<Response> = (headers: Metadata, done: (error: ServiceError | null, response: Response) => void) => void;

/** A gateway in another process. It reconnects by itself, and never repeats what may have taken effect. */
export class RemoteGateway implements Gateway {
  readonly link: Link;
  readonly #connection: Connection;
  readonly #clock: Clock;
  readonly #watchAttempts: number;
  readonly #closed = sharedAbort();
  readonly #listeners = new Set<(isConnected: boolean) => void>();
  #isConnected = true;
  #reconnections = 0;

  constructor({ patient, clock = systemClock, ...target }: RemoteOptions) {
    this.#connection = new Connection(target);
    this.#clock = clock;
    this.#watchAttempts = patient ? Infinity : MAX_ATTEMPTS;
    this.link = {
      url: this.#connection.url,
      onChange: (listener) => {
        this.#listeners.add(listener);
        return () => void this.#listeners.delete(listener);
      },
    };
  }

  /** The gateway starts its own MCP servers with a run. A client's would be programs that nobody approved. */
  async attach(): Promise<void> {}

  /** Another client may have the session open, so the gateway ends its programs once nobody watches it. */
  async detach(): Promise<void> {}

  /** It takes no editor's buffers: the run must be able to go on without the editor. */
  async startRun(request: RunRequest): Promise<StartedRun> {
    const { session_id, model, headless, scripted, approval_wait_ms, verify, ...unsent } = validate(
      RunRequest,
      request,
      "Cannot start the run",
    );
    unsent satisfies Record<string, never>;
    const session = { $case: "session_id", value: session_id } as const;
    const message = {
      session,
      prompt: encodePrompt(request.prompt),
      model,
      headless,
      scripted,
      approval_wait_ms,
      verify,
    };
    const send: Send<StartRunResponse> = (headers, done) => this.#connection.client.startRun(message, headers, done);
    const { run_id, cursor } = await this.#request(send, () => false);
    return { run_id, cursor: decodeCursor(cursor) };
  }

  async steer(run_id: string, prompt: PromptInput): Promise<void> {
    const message = { run_id, prompt: encodePrompt(prompt) };
    await this.#request(
      (headers, done) => this.#connection.client.steerRun(message, headers, done),
      () => false,
    );
  }

  async cancel(run_id: string): Promise<void> {
    await this.#request(
      (headers, done) => this.#connection.client.cancelRun({ run_id }, headers, done),
      () => true,
    );
  }

  async call<Name extends OperationName>(name: Name, input: InputOf<Name>): Promise<OutputOf<Name>> {
    const message = { name, input_json: JSON.stringify(input) };
    const send: Send<CallResponse> = (headers, done) => this.#connection.client.call(message, headers, done);
    let isRepeated = false;
    try {
      const { output_json } = await this.#request(send, async () => (isRepeated = await isRepeatable(name)));
      return JSON.parse(output_json) as OutputOf<Name>;
    } catch (error) {
      if (!isRepeated || name !== "approvals.decide" || toFailure(error).kind !== "precondition") throw error;
      return (await this.#alreadyDecided(input, error)) as OutputOf<Name>;
    }
  }

  async *watch(request: WatchRequest, signal: AbortSignal): AsyncGenerator<Update> {
    const stop = AbortSignal.any([signal, this.#closed.signal]);
    let { after } = request;
    let attempts = 0;
    let reconnectionsSeen: number;
    const onOpen = (): void => {
      attempts = 0;
      this.#tell(true);
      reconnectionsSeen = this.#reconnections;
    };
    while (!stop.aborted) {
      reconnectionsSeen = this.#reconnections;
      try {
        for await (const message of this.#watchOnce({ ...request, after }, stop, onOpen)) {
          const update = decodeUpdate(message);
          if (message.cursor) after = decodeCursor(message.cursor);
          if (update) yield update;
        }
        return;
      } catch (error) {
        if (stop.aborted) return;
        if (!this.#mayPass(error)) throw error;
        if (++attempts >= this.#watchAttempts) {
          throw new PalyraError("connectivity", `${error.message} A run that it has goes on without this command.`);
        }
        this.#tellLoss(reconnectionsSeen);
        await pause(RETRY_MS, stop, this.#clock);
      }
    }
  }

  /** Runs go on. */
  async close(): Promise<void> {
    this.#closed.abort();
    this.#connection.close();
  }

  /** A decision that was sent again may have lost only to itself, which is no failure. */
  async #alreadyDecided(input: unknown, refusal: unknown): Promise<OutputOf<"approvals.decide">> {
    const { Answer, isSettledAs } = await import("../../../core/schema/approval-answer.ts");
    const answer = Answer.parse(input);
    const approval = await this.call("approvals.show", { id: answer.id });
    if (isSettledAs(approval, answer)) return approval;
    throw refusal;
  }

  async *#watchOnce(request: WatchRequest, stop: AbortSignal, onOpen: () => void): AsyncGenerator<WatchResponse> {
    const encoded = { ...request, after: encodeCursor(request.after) };
    const stream = this.#connection.client.watch(encoded, await this.#connection.ready());
    // A cancel comes back as an error, when nobody may be reading any more.
    stream.on("metadata", onOpen).on("error", () => {});
    const listener = addAbortListener(stop, () => stream.cancel());
    try {
      yield* stream;
    } catch (error) {
      throw this.#connection.explain(error as ServiceError);
    } finally {
      listener[Symbol.dispose]();
      stream.cancel();
    }
  }

  async #request<Response>(send: Send<Response>, mayRepeat: () => boolean | Promise<boolean>): Promise<Response> {
    for (let attempts = 1; ; attempts++) {
      let reconnectionsSeen = this.#reconnections;
      try {
        const headers = await this.#connection.ready();
        this.#tell(true);
        reconnectionsSeen = this.#reconnections;
        return await new Promise((resolve, reject) => {
          send(headers, (error, response) => (error ? reject(this.#connection.explain(error)) : resolve(response)));
        });
      } catch (error) {
        if (!this.#mayPass(error) || attempts >= MAX_ATTEMPTS) throw error;
        if (error.wasSent && !(await mayRepeat())) {
          throw new PalyraError(
            "connectivity",
            `${error.message} The request may have arrived: look before you repeat it.`,
          );
        }
        // The reader of a watch may be waiting for this very request, and so not see the loss.
        this.#tellLoss(reconnectionsSeen);
        await this.#clock.sleep(RETRY_MS, this.#closed.signal);
      }
    }
  }

  #mayPass(error: unknown): error is ConnectionLost {
    return error instanceof ConnectionLost && this.#connection.hasEverConnected;
  }

  /** A failure may be seen only after another call has reconnected, and is then old news. */
  #tellLoss(reconnectionsSeen: number): void {
    if (reconnectionsSeen === this.#reconnections) this.#tell(false);
  }

  #tell(isConnected: boolean): void {
    if (isConnected === this.#isConnected) return;
    this.#isConnected = isConnected;
    if (isConnected) this.#reconnections++;
    for (const listener of this.#listeners) listener(isConnected);
  }
}

/** What a viewer may do changes nothing, and of two answers to an approval only the first counts. */
async function isRepeatable(name: string): Promise<boolean> {
  return name === "approvals.decide" || (await findOperation(name)).access === "viewer";
}
