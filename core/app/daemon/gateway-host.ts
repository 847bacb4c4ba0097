import { mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { type Clock, systemClock } from "../../base/clock.ts";
import { PalyraError } from "../../base/errors.ts";
import { type ArchiveLog, Archiver } from "../../features/archive/archiver.ts";
import { assertGivenDsnIsValid } from "../../features/archive/configured.ts";
import { ChatHub } from "../../features/chat/hub.ts";
import { DeviceHost } from "../../features/devices/gateway/device-host.ts";
import { digestOf, newSecret, OWN_WORKER, OWNER, type Token, tokenByDigest } from "../../features/remote/tokens.ts";
import { WebhookReceiver } from "../../features/routines/triggers/webhook-receiver.ts";
import type { TicketQueue, WorkerPool } from "../../features/routines/workers/gateway/pool.ts";
import type { Request } from "../../features/routines/workers/protocol.ts";
import {
  announceListener,
  type Announcement,
  askListenerToStop,
  assertNoListener,
  gatewayFolderOf,
  runningListener,
  tokenFileOf,
  workerTokenFileOf,
} from "../../platform/gateway-listener.ts";
import type { Services } from "../../platform/services.ts";
import { explaining } from "../../platform/store/faults.ts";
import type { Caller } from "../../schema/caller.ts";
import type { ProtocolAdapters } from "../../schema/protocol-adapters.ts";
import type { Listener } from "../../schema/records/listener.ts";
import { assertReach } from "../../services/sessions/access.ts";
import { defineReach } from "../../services/sessions/remote-reach.ts";
import { isBusy, recoverRuns } from "../../services/sessions/runs/ownership.ts";
import { sessionById } from "../../services/sessions/sessions.ts";
import { assertBinding } from "../../services/settings/store-binding.ts";
import { Engine } from "../engine.ts";
import type { Gateway } from "../gateway.ts";
import { LocalGateway } from "../local-gateway.ts";

const DRAIN_POLL_MS = 50;
const SHORTEST_TOKEN = 32;

/** What a server needs of core: who a token is, a `Gateway` for each caller, and an orderly end. */
export class GatewayHost {
  readonly folder: string;
  readonly maxStreams: number;
  /** Its own, so that gateways which share a server and a namespace take none of each other's jobs. */
  readonly queueName: string;
  readonly leftSessions: IdleSessions;
  readonly hooks: WebhookReceiver;
  readonly devices: DeviceHost;
  readonly #draining = new AbortController();
  readonly #engine: Engine;
  readonly #services: Services;
  /** The tokens in the state root, by digest. */
  readonly #ownTokens: Map<string, Pick<Token, "name" | "role">>;
  #pool: WorkerPool | undefined;
  #chats: ChatHub | undefined;
  #archiver: Archiver | undefined;

  constructor(env: NodeJS.ProcessEnv, clock: Clock = systemClock, adapters?: ProtocolAdapters) {
    this.#engine = new Engine(env, clock, adapters);
    const services = (this.#services = this.#engine.services());
    assertBinding(services);
    assertNoListener(services);
    assertGivenDsnIsValid(services);
    defineReach(services.store);
    this.folder = gatewayFolderOf(services.paths);
    this.leftSessions = new IdleSessions(this.#engine);
    this.hooks = new WebhookReceiver(services);
    this.devices = new DeviceHost(services);
    this.maxStreams = services.settings().gateway.max_streams;
    explaining(this.folder, () => mkdirSync(this.folder, { recursive: true, mode: 0o700 }));
    this.#ownTokens = new Map([
      [digestOf(ownToken(tokenFileOf(services.paths))), { name: OWNER, role: "operator" }],
      [digestOf(ownToken(workerTokenFileOf(services.paths))), { name: OWN_WORKER, role: "worker" }],
    ]);
    this.queueName = `runs-${digestOf(`${hostname()} ${services.paths.stateRoot}`).slice(0, 12)}`;
    recoverRuns(services);
  }

  /** Undefined for a token that is unknown or revoked. */
  identify(token: string): Caller | undefined {
    // Comparing hashes takes a time that says nothing of the token.
    const digest = digestOf(token);
    const found = this.#ownTokens.get(digest) ?? tokenByDigest(this.#services.store, digest);
    return found && { principal: found.name, access: found.role, surface: "gateway", remote: true };
  }

  gatewayFor(caller: Caller): Gateway {
    return new LocalGateway(caller, this.#engine);
  }

  /** For a watch that is open: its folder may have been removed since it began. */
  assertMayWatch(caller: Caller, session: string): Promise<void> {
    return assertReach({ ...this.#services, caller }, { session: "session" }, { session });
  }

  announce(announced: Announcement): void {
    announceListener(this.#services, announced);
  }

  /** Call it only after `announce`. */
  status(): Listener {
    const listener = runningListener(this.#services);
    if (!listener) throw new PalyraError("internal", "The gateway's record is gone from the store. Start it again.");
    return listener;
  }

  /** Has workers run the routines. Call it before listening, since they may be waiting already. */
  async useQueue(queue: TicketQueue): Promise<void> {
    const { WorkerPool } = await import("../../features/routines/workers/gateway/pool.ts");
    this.#pool = new WorkerPool(this.#services, await this.#engine.scheduler(), queue, this.#draining.signal);
  }

  /** Runs routines from now until the drain. Call it only after `announce`. */
  async startScheduler(onFault: (error: unknown) => void): Promise<void> {
    const scheduler = await this.#engine.scheduler();
    scheduler.onFault = onFault;
    void this.#pool?.serve();
    void scheduler.serve(this.#draining.signal);
  }

  answerWorker(caller: Caller, request: Request): Promise<unknown> {
    if (caller.access !== "worker") {
      const wayOut = "Make one with palyra gateway tokens create NAME --role worker.";
      throw new PalyraError(
        "denied",
        `A worker needs a token of the role worker, and ${caller.principal} is none. ${wayOut}`,
      );
    }
    if (this.#pool) return this.#pool.answer(caller, request);
    throw new PalyraError(
      "precondition",
      "This gateway runs its routines itself. Start it with --queue to use workers.",
    );
  }

  /** Connects the channels from now until the close. */
  startChats(onFault: (error: unknown) => void): void {
    this.#chats = new ChatHub(this.#engine, this.#draining.signal, onFault);
  }

  /** Copies finished runs to Postgres from now until the close, whenever an archive is configured. */
  startArchiver(log: ArchiveLog): void {
    this.#archiver = new Archiver(this.#services, log);
  }

  /** Gives its runs `ms` to end, and interrupts the rest. Returns how many those were. */
  async drain(ms: number): Promise<number> {
    const { clock } = this.#services;
    askListenerToStop(this.#services);
    this.#draining.abort();
    const scheduler = await this.#engine.scheduler();
    const deadline = clock.now() + ms;
    while (this.status().runs + scheduler.running > 0 && clock.now() < deadline) await clock.sleep(DRAIN_POLL_MS);
    const { runs } = this.status();
    await this.#engine.interruptRuns();
    return runs;
  }

  async close(): Promise<void> {
    await this.#chats?.close();
    await this.#archiver?.close();
    await this.#engine.close();
  }
}

/** It outlasts a restart, so that clients can come back. */
function ownToken(file: string): string {
  // A full disk leaves an empty file.
  const isMissing = !statSync(file, { throwIfNoEntry: false })?.size;
  if (isMissing) explaining(file, () => writeFileSync(file, `${newSecret()}\n`, { mode: 0o600, flush: true }));
  const token = readFileSync(file, "utf8").trim();
  if (token.length >= SHORTEST_TOKEN) return token;
  throw new PalyraError("invalid", `${file} is too short to be a token. Delete it, and a new one is made.`);
}

/** Long enough for a client to reconnect, or for an editor to restart. */
const GRACE_MS = 60_000;

/** A gateway's client may disappear without notice, so a session counts as idle once nobody runs or watches it. */
class IdleSessions {
  readonly #engine: Engine;
  #usedAt = new Map<string, number>();

  constructor(engine: Engine) {
    this.#engine = engine;
  }

  /** Ends their background commands and MCP servers. It sees who watches only when called, so call it often. */
  async endPrograms(): Promise<void> {
    const ids = [...(await this.#engine.sessionsWithPrograms())];
    const now = this.#engine.services().clock.now();
    this.#usedAt = new Map(ids.map((id) => [id, this.#lastUse(id, now)]));
    const idle = [...this.#usedAt].filter(([, usedAt]) => now - usedAt >= GRACE_MS);
    await Promise.all(idle.map(([id]) => this.#engine.endProgramsOf(id)));
  }

  #lastUse(id: string, now: number): number {
    const { store } = this.#engine.services();
    const session = sessionById(store, id);
    // Nobody can come back to a deleted one.
    if (!session) return -Infinity;
    if (isBusy(store, id) || store.changes.hasReaders(id)) return now;
    // A short run may have come and gone since the last look.
    return Math.max(this.#usedAt.get(id) ?? now, Date.parse(session.updated_at));
  }
}
