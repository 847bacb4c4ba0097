import { randomUUID } from "node:crypto";
import { pause, timestamp } from "../../../../base/clock.ts";
import { PalyraError, toFailure, unlessItFails, validate } from "../../../../base/errors.ts";
import type { Services } from "../../../../platform/services.ts";
import type { Caller } from "../../../../schema/caller.ts";
import { identityOf, nameOf, type StoreBinding } from "../../../../services/settings/store-binding.ts";
import { claim } from "../../executions/claim.ts";
import { IS_OFFERED, updateRow } from "../../executions/rows.ts";
import { getRoutine } from "../../routines.ts";
import type { Scheduler } from "../../scheduler.ts";
import { progressOf, recordClaim, saveProgress, wakeForWorkers, wantedClones } from "../claims.ts";
import {
  type AnswerTo,
  type Hello,
  type InputOf,
  PROTOCOL,
  type QueueName,
  type Request,
  type Welcome,
  WORKER_CALLS,
} from "../protocol.ts";
import { leaseMsOf, poolStatusOf, type QueueLink } from "../status.ts";
import { notYours, WorkerLease } from "./lease.ts";
import { modelOf, pruneBundles } from "./workspace-bundle.ts";

const CHECK_MS = 1000;
const PRUNE_MS = 600_000;
const BATCH = 1000;
const OFFERED = `FROM executions WHERE ${IS_OFFERED}`;
/** So a worker that has the clone is waited for about a second. */
const MAX_PASSES = 40;
const PASS_MS = 25;

/** The queue's server. It holds only tickets, and may lose them. */
export interface TicketQueue extends QueueName {
  /** Without its login. */
  url: string;
  /** One that it holds already is not added again. */
  add(tickets: string[]): Promise<void>;
  has(ticket: string): Promise<boolean>;
}

interface Holding {
  workerLease: WorkerLease;
  workerId: string;
  principal: string;
}

/** Hands a gateway's executions to its workers. The journal says what waits and who holds what; the queue only delivers. */
export class WorkerPool {
  readonly #services: Services;
  readonly #scheduler: Scheduler;
  readonly #queue: TicketQueue;
  readonly #draining: AbortSignal;
  readonly #leaseMs: number;
  readonly #identity: Partial<StoreBinding>;
  /** By ticket. */
  readonly #held = new Map<string, Holding>();
  /** The ids of the workers that were found to belong here. */
  readonly #welcomed = new Set<string>();
  #problem: string | null | undefined;

  constructor(services: Services, scheduler: Scheduler, queue: TicketQueue, draining: AbortSignal) {
    this.#services = services;
    this.#scheduler = scheduler;
    this.#queue = queue;
    this.#draining = draining;
    this.#leaseMs = leaseMsOf(services);
    this.#identity = identityOf(services);
    scheduler.onOffer = (tickets) => void this.#useQueue(() => queue.add(tickets));
  }

  async answer(caller: Caller, request: Request): Promise<unknown> {
    const { worker_id, ticket, name, input } = request;
    if (name === "hello") return this.#welcome(caller, worker_id, validate(WORKER_CALLS.hello, input, name));
    if (name === "requirements") return this.#requirementsOf(ticket);
    if (name === "decline") return this.#decline(ticket, validate(WORKER_CALLS.decline, input, name));
    if (name === "claim") return this.#claim(caller, request, validate(WORKER_CALLS.claim, input, name));
    if (name === "wanted") return wantedClones(this.#services.store, validate(WORKER_CALLS.wanted, input, name).clones);
    if (name === "goodbye") {
      this.#welcomed.delete(worker_id);
      return markGone(this.#services, worker_id, caller);
    }
    const holding = this.#held.get(ticket);
    if (holding?.workerId !== worker_id || holding.principal !== caller.principal) throw notYours();
    return holding.workerLease.answer(request);
  }

  /** A worker that gets no welcome exits, so neither broken settings nor a full disk may be in its way. */
  #welcome(caller: Caller, id: string, hello: InputOf<"hello">): Welcome {
    const { namespace, name } = this.#queue;
    assertCompatible(this.#identity, hello, namespace);
    try {
      markPresent(this.#services, id, caller, hello);
    } catch (error) {
      this.#scheduler.onFault(error);
    }
    this.#welcomed.add(id);
    return { queue: { namespace, name }, lease_ms: this.#leaseMs };
  }

  #requirementsOf(ticket: string): AnswerTo<"requirements"> {
    const { store } = this.#services;
    const offered = store.get<{ routine_id: string }>(`SELECT routine_id ${OFFERED} AND ticket = ?`, ticket);
    // Broken settings fail the execution once it is claimed, which tells its user.
    return unlessItFails(() => offered && { model: modelOf(this.#services, getRoutine(store, offered.routine_id)) });
  }

  /** The execution goes on waiting, and the next refill offers it again. */
  #decline(ticket: string, { name, reason }: InputOf<"decline">): void {
    const sql = `UPDATE executions SET reason = ?1, wait = json_set(wait, '$.reason', ?1)
      WHERE ticket = ?2 AND ${IS_OFFERED} AND reason IS NOT ?1`;
    this.#services.store.run(sql, `It waits for a worker that has its model. On ${name}: ${reason}`, ticket);
  }

  #claim({ principal }: Caller, { worker_id, ticket }: Request, { name, max_retries }: InputOf<"claim">): boolean {
    const services = this.#services;
    const holding = this.#held.get(ticket);
    if (holding?.workerId === worker_id && holding.principal === principal) return true;
    holding?.workerLease.redelivered();
    // A job that is turned down is dropped, and offered again if its execution still waits.
    if (holding || this.#draining.aborted || !this.#welcomed.has(worker_id)) return false;

    const { store } = services;
    const taken = store.transaction(() => {
      const execution_id = store.get<{ id: string }>(`SELECT id ${OFFERED} AND ticket = ?`, ticket)?.id;
      if (!execution_id || this.#passOn(execution_id, worker_id)) return undefined;
      if (claim(services, execution_id) !== "claimed") return undefined;
      // Broken settings fail the execution once it is claimed.
      const limit = max_retries ?? unlessItFails(() => services.settings().routines.max_restarts) ?? 0;
      const claimed = { ticket, execution_id, worker_id, worker_name: name, max_retries: limit };
      saveProgress(store, execution_id, { passes: 0 });
      recordClaim(store, claimed);
      return claimed;
    });
    if (!taken) return false;
    this.#scheduler.delegate(taken.execution_id, (job, halt) => {
      const workerLease = new WorkerLease(job, taken, this.#leaseMs, halt);
      this.#held.set(ticket, { workerLease, workerId: worker_id, principal });
      return workerLease.ended.finally(() => this.#held.delete(ticket));
    });
    return true;
  }

  /** Offers an execution again if another worker has its clone and a free slot, as a new clone would lack its ignored files. */
  #passOn(executionId: string, workerId: string): boolean {
    const { store, clock } = this.#services;
    const { holder = workerId, passes = 0 } = progressOf(store, executionId);
    if (holder === workerId || passes >= MAX_PASSES) return false;
    const worker = unlessItFails(() => poolStatusOf(this.#services))?.workers.find(({ id }) => id === holder);
    if (worker?.status !== "serving" || worker.runs >= worker.max_concurrent_runs) return false;
    const ticket = randomUUID();
    updateRow(store, executionId, { ticket });
    saveProgress(store, executionId, { passes: passes + 1 });
    void this.#useQueue(() => pause(PASS_MS, this.#draining, clock).then(() => this.#queue.add([ticket])));
    return true;
  }

  /** Keeps the queue in step with the journal, until the drain. */
  async serve(): Promise<void> {
    const { clock } = this.#services;
    this.#report(null);
    unlessItFails(() => wakeForWorkers(this.#services.store));
    for (let prunedAt = -Infinity; !this.#draining.aborted;) {
      await this.#useQueue(() => this.#refill());
      if (Math.abs(clock.now() - prunedAt) > PRUNE_MS) {
        prunedAt = clock.now();
        await pruneBundles(this.#services).catch(this.#scheduler.onFault);
      }
      await pause(CHECK_MS, this.#draining, clock);
    }
  }

  /** A ticket that the queue has lost, or never got, is soon the oldest that waits. So only that one is looked for. */
  async #refill(): Promise<void> {
    const { store } = this.#services;
    const waiting = `SELECT ticket ${OFFERED} ORDER BY start_at, seq`;
    const oldest = store.get<{ ticket: string }>(`${waiting} LIMIT 1`)?.ticket;
    // With nothing waiting the question still shows whether the queue can be reached.
    const isThere = await this.#queue.has(oldest ?? "none");
    if (isThere || oldest === undefined || this.#draining.aborted) return;
    const tickets = store.all<{ ticket: string }>(waiting).map(({ ticket }) => ticket);
    for (let start = 0; start < tickets.length; start += BATCH)
      await this.#queue.add(tickets.slice(start, start + BATCH));
  }

  async #useQueue(work: () => Promise<void>): Promise<void> {
    try {
      await work();
      this.#report(null);
    } catch (error) {
      if (this.#draining.aborted) return;
      this.#scheduler.onFault(error);
      this.#report(toFailure(error).message);
    }
  }

  #report(problem: string | null): void {
    if (problem === this.#problem || this.#draining.aborted) return;
    const link: QueueLink = { url: this.#queue.url, namespace: this.#queue.namespace, problem };
    try {
      this.#services.store.run("UPDATE gateway_listener SET queue = ?", JSON.stringify(link));
      this.#problem = problem;
    } catch (error) {
      this.#scheduler.onFault(error);
    }
  }
}

const FORGET_AFTER_MS = 86_400_000;

/** Throws unless the worker belongs with this gateway. */
function assertCompatible(own: Partial<StoreBinding>, hello: Hello, namespace: string): void {
  if (hello.protocol !== PROTOCOL) {
    const wayOut = "Run the same version of Palyra on both.";
    throw new PalyraError(
      "unsupported",
      `This worker speaks protocol ${hello.protocol}, the gateway ${PROTOCOL}. ${wayOut}`,
    );
  }
  if (nameOf(own) !== nameOf(hello)) {
    const [ours, theirs] = [own, hello].map((one) => (one.project || one.environment ? nameOf(one) : "no project"));
    const wayOut = "Give both the same PALYRA_PROJECT and PALYRA_ENVIRONMENT, or use another gateway.";
    throw new PalyraError("precondition", `The gateway is bound to ${ours}, and this worker to ${theirs}. ${wayOut}`);
  }
  if (hello.namespace !== undefined && hello.namespace !== namespace) {
    throw new PalyraError(
      "precondition",
      `The gateway's queue has the namespace "${namespace}", not "${hello.namespace}".`,
    );
  }
}

function markPresent({ store, clock }: Services, id: string, { principal }: Caller, hello: Hello): void {
  const { name, version, capacity, draining } = hello;
  store.transaction(() => {
    store.run("DELETE FROM workers WHERE seen_at < ?", new Date(clock.now() - FORGET_AFTER_MS).toISOString());
    const sql = `INSERT INTO workers (id, name, principal, version, capacity, draining, seen_at) VALUES (?, ?, ?, ?, ?, ?, ?)
      ON CONFLICT DO UPDATE SET draining = excluded.draining, seen_at = excluded.seen_at
      WHERE principal = excluded.principal`;
    store.run(sql, id, name, principal, version, capacity, Number(draining), timestamp(clock));
  });
}

function markGone({ store }: Services, id: string, { principal }: Caller): void {
  store.run("DELETE FROM workers WHERE id = ? AND principal = ?", id, principal);
}
