import { randomUUID } from "node:crypto";
import { timestamp } from "../../../base/clock.ts";
import type { Services } from "../../../platform/services.ts";
import type { Store } from "../../../platform/store/store.ts";
import type { JsonObject } from "../../../schema/nodes.ts";
import { type Actor, appendAudit } from "../../../services/audit/log.ts";
import { type DeviceRow, deviceRow, DEVICES, watchUntil } from "../devices.ts";
import {
  type CallOutcome,
  type GatewayMessage,
  Hello,
  type NodeLine,
  NodeReply,
  receive,
  refusal,
} from "../protocol.ts";
import { type Authority, DEVICE_LIFETIME_MS, readCertificate } from "./authority.ts";

const PAIR_AGAIN = "Pair it again: see palyra pairing code.";

/** What TLS found. `problem` is OpenSSL's code for why the authority does not vouch for the certificate. */
export interface Credentials {
  certificate: Buffer | undefined;
  problem: string | undefined;
}

/** A device, with the certificate that it showed. */
export interface Admitted {
  id: string;
  name: string;
  fingerprint: string;
  expiresAt: string;
}

export function admit(store: Store, { certificate, problem }: Credentials): Admitted {
  if (!certificate) throw refusal("The node showed no certificate. Pair it first: see palyra pairing code.");
  if (problem === "CERT_HAS_EXPIRED") throw refusal(`The node's certificate has expired. ${PAIR_AGAIN}`);
  // Not a refusal: the node should keep trying until the gateway's clock is put right.
  if (problem === "CERT_NOT_YET_VALID") throw new Error("A certificate is not valid yet. Check this machine's clock.");
  if (problem) throw refusal(`The node's certificate is from a foreign CA, not from this gateway's. ${PAIR_AGAIN}`);
  const shown = readCertificate(certificate);
  return { ...shown, name: requireValidDevice(store, shown).name };
}

/** Asked again at every change, so that a revocation ends a live connection. */
function requireValidDevice(store: Store, { id, fingerprint }: Omit<Admitted, "name">): DeviceRow {
  const device = deviceRow(store, id);
  if (!device) throw refusal(`This device was removed from the gateway. ${PAIR_AGAIN}`);
  if (device.revoked_at) throw refusal(`This device's certificate was revoked at ${device.revoked_at}. ${PAIR_AGAIN}`);
  if (fingerprint === device.fingerprint || fingerprint === device.next_fingerprint) return device;
  throw refusal(`This certificate was replaced by a rotation. Run the node that has the new one, or pair it again.`);
}

const MAX_RUNNING_CALLS = 16;
const PALYRA: Actor = { principal: "palyra", surface: "core" };

interface CallRow {
  id: string;
  owner: string;
  connection: string | null;
}

/** The gateway's end of one connection of a paired node. It follows the store, so any process can direct it. */
export class NodeLink {
  readonly #id = randomUUID();
  readonly #services: Services;
  readonly #authority: Authority;
  readonly #device: Admitted;
  readonly #line: NodeLine<GatewayMessage>;
  readonly #running = new Set<string>();
  readonly #ended = new AbortController();
  /** Once it has begun, calls wait for the connection that the new certificate opens. */
  #rotation: "none" | "asked" | "issued" = "none";

  constructor(services: Services, authority: Authority, device: Admitted, line: NodeLine<GatewayMessage>) {
    this.#services = services;
    this.#authority = authority;
    this.#device = device;
    this.#line = line;
  }

  /** Resolves when the node has left, and throws if it has to be sent away. */
  async serve(address: string): Promise<void> {
    const hello = await receive(this.#line, Hello);
    if (!hello) return;
    this.#attach(hello, address);
    this.#line.send({ type: "welcome", id: this.#device.id });
    try {
      await Promise.race([this.#listen(), watchUntil(this.#services, () => this.#follow(), this.#ended.signal)]);
    } finally {
      this.#ended.abort();
      this.#detach();
    }
  }

  #attach({ platform, version, capabilities }: Hello, address: string): void {
    const { store, owners, clock } = this.#services;
    const { id, fingerprint } = this.#device;
    store.durably(() => {
      const device = requireValidDevice(store, this.#device);
      if (fingerprint === device.next_fingerprint) this.#promote(device);
      const sql = `UPDATE devices SET connection = ?, owner = ?, last_seen_at = ?, address = ?, platform = ?, version = ?,
        capabilities = ? WHERE id = ?`;
      const offered = JSON.stringify(capabilities);
      store.run(sql, this.#id, owners.self(), timestamp(clock), address, platform, version, offered, id);
    });
    store.changes.notify(DEVICES);
  }

  /** The node has shown that it kept its new certificate, so the old one can go. */
  #promote({ id, name, fingerprint: previous, rotation_asked_by }: DeviceRow): void {
    const { fingerprint, expiresAt } = this.#device;
    const sql = `UPDATE devices SET fingerprint = ?, certificate_expires_at = ?, next_fingerprint = NULL,
      rotation_asked_by = NULL WHERE id = ?`;
    this.#services.store.run(sql, fingerprint, expiresAt, id);
    const actor = rotation_asked_by ? (JSON.parse(rotation_asked_by) as Actor) : PALYRA;
    appendAudit(this.#services, actor, {
      event: "device.rotated",
      subject: name,
      input: { id, fingerprint, previous },
    });
  }

  #detach(): void {
    const { store, clock } = this.#services;
    const sql = "UPDATE devices SET connection = NULL, owner = NULL, last_seen_at = ? WHERE connection = ?";
    store.run(sql, timestamp(clock), this.#id);
    store.changes.notify(DEVICES);
  }

  /** Does what the store asks for. True once a rotation has handed over to the next connection. */
  #follow(): boolean {
    const { store } = this.#services;
    const { id, name, fingerprint } = this.#device;
    if (this.#rotation === "issued" && deviceRow(store, id)?.fingerprint !== fingerprint) return true;
    const device = requireValidDevice(store, this.#device);
    if (device.connection !== this.#id) {
      throw refusal(`Another process has connected as "${name}", in place of this one.`);
    }
    const calls = this.#awaitedCalls();
    this.#cancelAllBut(calls);
    // A new certificate needs a new connection, which would cut a call short.
    if (this.#rotation === "none" && this.#running.size === 0 && this.#isRotationDue(device)) {
      this.#rotation = "asked";
      this.#line.send({ type: "rotate" });
    }
    const room = this.#rotation === "none" ? MAX_RUNNING_CALLS - this.#running.size : 0;
    for (const call of calls.filter(({ connection }) => connection === null).slice(0, room)) this.#send(call.id);
    return false;
  }

  #isRotationDue({ rotation_asked_by }: DeviceRow): boolean {
    const leftMs = Date.parse(this.#device.expiresAt) - this.#services.clock.now();
    return rotation_asked_by !== null || leftMs < DEVICE_LIFETIME_MS / 2;
  }

  #cancelAllBut(awaited: CallRow[]): void {
    for (const id of this.#running) {
      if (awaited.some((call) => call.id === id)) continue;
      this.#running.delete(id);
      this.#line.send({ type: "cancel", id });
    }
  }

  /** A call whose caller has died is dropped, which cancels it. */
  #awaitedCalls(): CallRow[] {
    const { store, owners } = this.#services;
    const sql = "SELECT id, owner, connection FROM node_calls WHERE device_id = ? ORDER BY seq";
    const calls = store.all<CallRow>(sql, this.#device.id);
    const dead = [...new Set(calls.map((call) => call.owner))].filter((owner) => !owners.isAlive(owner));
    for (const owner of dead) store.run("DELETE FROM node_calls WHERE owner = ?", owner);
    return calls.filter((call) => !dead.includes(call.owner));
  }

  #send(id: string): void {
    const { store } = this.#services;
    const sql = `UPDATE node_calls SET connection = ? WHERE id = ? AND connection IS NULL
      AND EXISTS (SELECT 1 FROM devices WHERE devices.connection = ?) RETURNING capability, input`;
    // Stored before it leaves, so that not even a power cut has it sent twice.
    const call = store.durably(() => store.get<{ capability: string; input: string }>(sql, this.#id, id, this.#id));
    if (!call) return;
    this.#running.add(id);
    this.#line.send({ type: "call", id, capability: call.capability, input: JSON.parse(call.input) as JsonObject });
  }

  async #listen(): Promise<void> {
    for (;;) {
      const reply = await receive(this.#line, NodeReply);
      if (!reply || this.#ended.signal.aborted) return;
      if (reply.type === "result") this.#finish(reply.id, reply.outcome);
      else await this.#issue(reply.public_key);
    }
  }

  /** A node can answer only what this connection asked it. */
  #finish(id: string, outcome: CallOutcome): void {
    const { store } = this.#services;
    if (!this.#running.delete(id)) return;
    store.run("UPDATE node_calls SET outcome = ? WHERE id = ?", JSON.stringify(outcome), id);
    store.changes.notify(DEVICES);
  }

  async #issue(publicKey: string): Promise<void> {
    const { store } = this.#services;
    if (this.#rotation !== "asked") throw refusal("The node sent a key that it was not asked for.");
    this.#rotation = "issued";
    const certificate = await this.#authority.issue(this.#device.id, publicKey);
    if (this.#ended.signal.aborted) return;
    const sql = "UPDATE devices SET next_fingerprint = ? WHERE connection = ?";
    const saved = store.durably(() => store.run(sql, readCertificate(certificate).fingerprint, this.#id));
    if (saved > 0) this.#line.send({ type: "certificate", certificate });
  }
}
