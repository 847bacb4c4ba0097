import { type KeyPair, newKeyPair } from "../../remote/key-pair.ts";
import { GatewayMessage, type NodeLine, type NodeMessage, receive, refusal } from "../protocol.ts";
import type { Capabilities } from "./capabilities.ts";
import type { Identity } from "./identity.ts";

/** What a node tells its owner. */
export type NodeEvent =
  | { event: "left_out"; capabilities: string[] }
  | { event: "waiting"; id: string; name: string; check_code: string }
  | { event: "paired"; name: string }
  | { event: "connected"; id: string; name: string; address: string; capabilities: string[] }
  | { event: "disconnected"; reason: string }
  | { event: "rotated" }
  | { event: "called"; capability: string; input: Record<string, unknown> };

export type Report = (event: NodeEvent) => void;

type Call = Extract<GatewayMessage, { type: "call" }>;

/** The node's end of one connection. */
export class GatewayLink {
  wasWelcomed = false;
  readonly #line: NodeLine<NodeMessage>;
  readonly #capabilities: Capabilities;
  readonly #report: Report;
  readonly #running = new Map<string, AbortController>();
  readonly #unfinished = new Set<Promise<void>>();

  constructor(line: NodeLine<NodeMessage>, capabilities: Capabilities, report: Report) {
    this.#line = line;
    this.#capabilities = capabilities;
    this.#report = report;
  }

  /** Resolves when the connection has ended, or with the identity to connect with next. A refusal is thrown. */
  async serve(identity: Identity, version: string): Promise<Identity | undefined> {
    const capabilities = this.#capabilities.list();
    this.#line.send({ type: "hello", platform: `${process.platform}-${process.arch}`, version, capabilities });
    let next: KeyPair | undefined;
    try {
      for (;;) {
        const message = await receive(this.#line, GatewayMessage);
        if (!message) return undefined;
        if (message.type === "refused") throw refusal(message.reason);
        if (message.type === "certificate" && next)
          return { ...identity, cert: message.certificate, key: next.privateKey };
        if (message.type === "call") this.#start(message);
        if (message.type === "cancel") this.#running.get(message.id)?.abort();
        if (message.type === "rotate") this.#line.send({ type: "key", public_key: (next = newKeyPair()).publicKey });
        if (message.type === "welcome") this.#welcomed(message.id, identity);
      }
    } finally {
      // Nobody could hear their results, and a revoked node must not go on working.
      for (const call of this.#running.values()) call.abort();
      await Promise.all(this.#unfinished);
    }
  }

  #welcomed(id: string, { name, address }: Identity): void {
    this.wasWelcomed = true;
    const capabilities = this.#capabilities.list().map((capability) => capability.name);
    this.#report({ event: "connected", id, name, address, capabilities });
  }

  #start({ id, capability, input }: Call): void {
    const cancel = new AbortController();
    this.#running.set(id, cancel);
    this.#report({ event: "called", capability, input });
    const finished = this.#capabilities.call(capability, input, cancel.signal).then((outcome) => {
      this.#running.delete(id);
      this.#unfinished.delete(finished);
      if (!cancel.signal.aborted) this.#line.send({ type: "result", id, outcome });
    });
    this.#unfinished.add(finished);
  }
}
