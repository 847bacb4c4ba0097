import type { IncomingMessage } from "node:http";
import type { TLSSocket } from "node:tls";
import { type WebSocket, WebSocketServer } from "ws";
import { toFailure } from "../../core/base/errors.ts";
import {
  type ConnectionAuthorizer,
  type GatewayMessage,
  isRefusal,
  MAX_MESSAGE_BYTES,
  type Visit,
} from "../../core/features/devices/index.ts";
import type { Log } from "../grpc/server/log.ts";
import { lineOver, NO_PONGS } from "./line.ts";

const MAX_STRANGER_BYTES = 64 * 1024;
const FIRST_MESSAGE_MS = 30_000;

interface Welcome {
  door: WebSocketServer;
  serve: (visit: Visit) => Promise<void>;
}

/** Turns each request for a WebSocket into a visit, and each refusal into its last message. */
export class IncomingConnections {
  readonly #strangers = new WebSocketServer({ ...NO_PONGS, noServer: true, maxPayload: MAX_STRANGER_BYTES });
  readonly #nodes = new WebSocketServer({ ...NO_PONGS, noServer: true, maxPayload: MAX_MESSAGE_BYTES });
  readonly #visits = new Set<Promise<void>>();
  /** By the device's name. After a rotation the old connection ends last, and the device has not left with it. */
  readonly #newest = new Map<string, Visit>();
  readonly #authorizer: ConnectionAuthorizer;
  readonly #log: Log;
  readonly #stopping: AbortSignal;

  constructor(authorizer: ConnectionAuthorizer, log: Log, stopping: AbortSignal) {
    this.#authorizer = authorizer;
    this.#log = log;
    this.#stopping = stopping;
  }

  take(request: IncomingMessage, head: Buffer): void {
    const socket = request.socket as TLSSocket;
    if (request.url !== "/pair" && request.url !== "/connect") return void socket.destroy();
    const address = (socket.remoteAddress ?? "").replace(/^::ffff:/, "");
    const { door, serve } = request.url === "/pair" ? this.#forStranger() : this.#forNode(socket);
    door.handleUpgrade(request, socket, head, (opened) => {
      const visit = this.#attend(opened, address, serve).finally(() => this.#visits.delete(visit));
      this.#visits.add(visit);
    });
  }

  /** Resolves once every visit has made its last entry in the store. */
  async gone(): Promise<void> {
    await Promise.all(this.#visits);
  }

  #forStranger(): Welcome {
    return { door: this.#strangers, serve: (visit) => this.#authorizer.pair(visit) };
  }

  #forNode(socket: TLSSocket): Welcome {
    try {
      const problem = socket.authorized ? undefined : String(socket.authorizationError);
      const node = this.#authorizer.admit({ certificate: socket.getPeerX509Certificate()?.raw, problem });
      const serve = async (visit: Visit): Promise<void> => {
        this.#log("info", "node.connected", { device: node.name, address: visit.address });
        this.#newest.set(node.name, visit);
        await node.serve(visit).finally(() => this.#left(node.name, visit));
      };
      return { door: this.#nodes, serve };
    } catch (error) {
      return { door: this.#strangers, serve: () => Promise.reject(error) };
    }
  }

  #left(device: string, visit: Visit): void {
    if (this.#newest.get(device) !== visit) return;
    this.#newest.delete(device);
    this.#log("info", "node.disconnected", { device });
  }

  async #attend(socket: WebSocket, address: string, serve: Welcome["serve"]): Promise<void> {
    const line = lineOver<GatewayMessage>(socket);
    const mute = setTimeout(() => socket.terminate(), FIRST_MESSAGE_MS);
    socket.once("message", () => clearTimeout(mute));
    try {
      await serve({ line, address, stopping: this.#stopping });
    } catch (error) {
      const { message } = toFailure(error);
      // After a fault of ours the node is only hung up on, so that it tries again.
      if (isRefusal(error)) line.send({ type: "refused", reason: message });
      this.#log(isRefusal(error) ? "warn" : "error", isRefusal(error) ? "node.refused" : "node.failed", {
        address,
        message,
      });
    } finally {
      clearTimeout(mute);
      line.close();
    }
  }
}
