import { addAbortListener } from "node:events";
import { hostname } from "node:os";
import { Stop } from "../../../../agent/loop/execute-run.ts";
import { PalyraError, toFailure } from "../../../../base/errors.ts";
import { sharedAbort } from "../../../../base/tasks.ts";
import { redactor } from "../../../../platform/secrets/redact.ts";
import type { Services } from "../../../../platform/services.ts";
import { chooseModel } from "../../../../services/models/choose.ts";
import { assertBinding, identityOf, type StoreBinding } from "../../../../services/settings/store-binding.ts";
import { type Hello, PROTOCOL, type Welcome } from "../protocol.ts";
import { createRpc, type GatewayRpc, type GatewayTransport } from "./gateway-rpc.ts";
import { idleClones, removeClone, removeUnlistedFolders } from "./held-clones.ts";
import { pruneKeptClones } from "./kept-clones.ts";
import { perform } from "./perform.ts";

/** How long an interrupted run, or a worker that leaves, goes on trying to tell its gateway. */
const FAREWELL_MS = 5000;
/** How long a worker that drains waits for the answer to a claim. */
const LAST_CLAIM_MS = 2000;

export interface WorkerOptions {
  version: string;
  name?: string;
  namespace?: string;
  maxConcurrentRuns: number;
  poisonMaxRetries?: number;
  log: (level: "info" | "warn", event: string, fields: object) => void;
}

/** Runs a gateway's executions on this machine. Its own store holds only what its clones need. */
export class Worker {
  readonly name: string;
  readonly id: string;
  readonly #services: Services;
  readonly #transport: GatewayTransport;
  readonly #options: WorkerOptions;
  readonly #identity: Partial<StoreBinding>;
  readonly #endOfClaims = sharedAbort();
  readonly #interrupting = sharedAbort();
  /** By ticket. */
  readonly #runs = new Map<string, Promise<void>>();
  /** By execution: the end of its latest run here. */
  readonly #latest = new Map<string, Promise<unknown>>();
  #isDraining = false;
  #leaseMs = 0;

  constructor(services: Services, transport: GatewayTransport, options: WorkerOptions) {
    assertBinding(services);
    this.#services = services;
    this.#transport = transport;
    this.#options = options;
    this.#identity = identityOf(services);
    this.id = services.owners.self();
    this.name = options.name ?? `${hostname()}/${process.pid}`;
  }

  get running(): number {
    return this.#runs.size;
  }

  /** Throws if the gateway will not have this worker. */
  async greet(signal: AbortSignal): Promise<Welcome> {
    const { version, namespace, maxConcurrentRuns: capacity } = this.#options;
    const self = { name: this.name, version, capacity, draining: this.#isDraining };
    const hello: Hello = { protocol: PROTOCOL, ...self, namespace, ...this.#identity };
    const welcome = await this.#createRpc("", signal)("hello", hello);
    this.#leaseMs = welcome.lease_ms;
    return welcome;
  }

  modelProblem(model?: string): string | undefined {
    return modelProblem(this.#services, model);
  }

  /** Removes the clones in which no run can go on any more, and those that have been kept for long enough. */
  async sweep(signal: AbortSignal): Promise<void> {
    const services = this.#services;
    await pruneKeptClones(services);
    await removeUnlistedFolders(services);
    const clones = idleClones(services);
    const wanted = clones.length > 0 ? await this.#createRpc("", signal)("wanted", { clones }) : [];
    for (const id of clones) if (!wanted.includes(id)) await removeClone(services, id);
  }

  /** Does the job that the queue has delivered, if the gateway lets it. A second delivery joins the first. */
  take(ticket: string): Promise<void> {
    const run =
      this.#runs.get(ticket) ??
      this.#claimAndRun(ticket)
        .catch((error: unknown) => this.#options.log("warn", "run.lost", { ticket, message: toFailure(error).message }))
        .finally(() => this.#runs.delete(ticket));
    this.#runs.set(ticket, run);
    return run;
  }

  /** Resolves once its runs have ended. Those that last longer than `ms` are interrupted. */
  async drain(ms: number): Promise<void> {
    this.#isDraining = true;
    setTimeout(() => this.#endOfClaims.abort(), LAST_CLAIM_MS).unref();
    const timer = setTimeout(() => this.#interrupting.abort(), ms);
    await Promise.all(this.#runs.values());
    clearTimeout(timer);
  }

  async leave(): Promise<void> {
    await this.#createRpc("", AbortSignal.timeout(FAREWELL_MS))("goodbye", {}).catch(() => {});
  }

  async #claimAndRun(ticket: string): Promise<void> {
    if (this.#isDraining) return;
    const { log } = this.#options;
    const [abort, over] = [sharedAbort(), sharedAbort()];
    const rpc = this.#createRpc(ticket, over.signal);
    const interrupting = addAbortListener(this.#interrupting.signal, () => {
      abort.abort(new Stop("interrupted"));
      setTimeout(() => over.abort(), FAREWELL_MS).unref();
    });
    try {
      if (!(await this.#claim(rpc))) return;
      log("info", "run.claimed", { ticket });
      void stayInTouch(rpc, this.#leaseMs, abort, over);
      const { outcome, failure } = await this.#perform(rpc, abort);
      const message = "wait" in outcome ? outcome.wait.reason : (failure ?? outcome.error)?.message;
      log("info", "run.finished", { ticket, status: outcome.status, message });
    } finally {
      interrupting[Symbol.dispose]();
      over.abort();
    }
    await pruneKeptClones(this.#services);
  }

  /** After a restart of the gateway, the run that it has cut off here may still be letting go of its clone. */
  async #perform(rpc: GatewayRpc, abort: AbortController): ReturnType<typeof perform> {
    const spec = await rpc("brief", {});
    const earlier = this.#latest.get(spec.executionId);
    const run = Promise.allSettled([earlier]).then(() => perform(this.#services, rpc, spec, abort));
    this.#latest.set(spec.executionId, run);
    return run.finally(() => this.#latest.get(spec.executionId) === run && this.#latest.delete(spec.executionId));
  }

  async #claim(rpc: GatewayRpc): Promise<boolean> {
    const { signal } = this.#endOfClaims;
    const { name } = this;
    try {
      const required = await rpc("requirements", {}, signal);
      const reason = required && this.modelProblem(required.model);
      if (!reason) return await rpc("claim", { name, max_retries: this.#options.poisonMaxRetries }, signal);
      await rpc("decline", { name, reason }, signal);
      return false;
    } catch (error) {
      if (signal.aborted) return false;
      throw error;
    }
  }

  #createRpc(ticket: string, over: AbortSignal): GatewayRpc {
    return createRpc(this.#transport, this.id, ticket, over);
  }
}

/** Why this machine cannot use that model, or its default one, if it cannot. */
export function modelProblem(services: Services, model?: string): string | undefined {
  try {
    return chooseModel(services, model) ? undefined : "No model is set up. Run palyra setup.";
  } catch (error) {
    return redactor(services)(toFailure(error).message);
  }
}

/** After a refusal, or a silence that the gateway would not bear either, the run is no longer this worker's. */
export async function stayInTouch(
  rpc: GatewayRpc,
  leaseMs: number,
  abort: AbortController,
  over: AbortController,
): Promise<void> {
  const silence = setTimeout(() => {
    const lapse = new PalyraError("connectivity", "The gateway was out of reach until the lease had lapsed.");
    abort.abort(lapse);
    over.abort(lapse);
  }, 2 * leaseMs);
  addAbortListener(over.signal, () => clearTimeout(silence));
  try {
    for (;;) {
      const status = await rpc("wait", {});
      silence.refresh();
      if (status) return abort.abort(new Stop(status));
    }
  } catch (error) {
    abort.abort(error);
  }
}
