import { once } from "node:events";
import { Metadata, type ServerWritableStream, status } from "@grpc/grpc-js";
import type { GatewayHost } from "../../../core/app/daemon/gateway-host.ts";
import type { Caller } from "../../../core/schema/caller.ts";
import type { Cursor } from "../../../core/schema/events.ts";
import type { WatchRequest, WatchResponse } from "../../../proto/generated/palyra/v1/gateway.ts";
import { decodeCursor, encodeUpdate } from "../messages.ts";
import { toStatus } from "../status.ts";

type WatchCall = ServerWritableStream<WatchRequest, WatchResponse>;

/** Without Palyra's trailer, so that a client takes it as a lost connection, and comes back. */
const GOING_AWAY = { code: status.UNAVAILABLE, details: "it is shutting down" };

/** One client's stream. It reads the journal only as fast as the client takes it, so nothing queues up. */
class Watch {
  readonly #call: WatchCall;
  readonly #host: GatewayHost;
  readonly #authenticate: () => Caller;
  readonly #ended = new AbortController();
  readonly #leaving = new AbortController();
  #cursor: Cursor;

  constructor(call: WatchCall, host: GatewayHost, authenticate: () => Caller) {
    this.#call = call;
    this.#host = host;
    this.#authenticate = authenticate;
    this.#cursor = decodeCursor(call.request.after);
    call.on("cancelled", () => this.#ended.abort());
  }

  async serve(): Promise<void> {
    const { follow } = this.#call.request;
    try {
      await this.#assertAllowed();
      // Tells a client that has reconnected to a quiet session that it is back.
      this.#call.sendMetadata(new Metadata());
      await this.#send(follow, AbortSignal.any([this.#ended.signal, this.#leaving.signal]));
      // The last events say how the runs ended.
      if (this.#leaving.signal.aborted) await this.#send(false, this.#ended.signal);
      this.#end(follow ? GOING_AWAY : undefined);
    } catch (error) {
      this.#end(toStatus(error));
    }
  }

  async recheck(): Promise<void> {
    await this.#assertAllowed().catch((error: unknown) => this.#end(toStatus(error)));
  }

  leave(): void {
    this.#leaving.abort();
  }

  async #assertAllowed(): Promise<void> {
    await this.#host.assertMayWatch(this.#authenticate(), this.#call.request.session_id);
  }

  async #send(follow: boolean, signal: AbortSignal): Promise<void> {
    const request = { session_id: this.#call.request.session_id, after: this.#cursor, follow };
    for await (const update of this.#host.gatewayFor(this.#authenticate()).watch(request, signal)) {
      if (this.#ended.signal.aborted) return;
      this.#cursor = update.cursor;
      if (!this.#call.write(encodeUpdate(update))) await once(this.#call, "drain", { signal: this.#ended.signal });
    }
  }

  #end(failure?: object): void {
    if (this.#ended.signal.aborted) return;
    this.#ended.abort();
    if (failure) this.#call.emit("error", failure);
    else this.#call.end();
  }
}

/** The watches that are open. */
export class Watches {
  readonly #host: GatewayHost;
  readonly #open = new Set<Watch>();

  constructor(host: GatewayHost) {
    this.#host = host;
  }

  async serve(call: WatchCall, authenticate: () => Caller): Promise<void> {
    const watch = new Watch(call, this.#host, authenticate);
    this.#open.add(watch);
    await watch.serve();
    this.#open.delete(watch);
  }

  /** Ends those whose token has been revoked, or whose folder has been removed. */
  async recheck(): Promise<void> {
    for (const watch of this.#open) await watch.recheck();
  }

  /** Each sends what is left of its journal, and ends. */
  leave(): void {
    for (const watch of this.#open) watch.leave();
  }
}
