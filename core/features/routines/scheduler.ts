import { randomUUID } from "node:crypto";
import { addAbortListener } from "node:events";
import { setImmediate } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { pause, timestamp } from "../../base/clock.ts";
import { toFailure } from "../../base/errors.ts";
import { sharedAbort, Tasks } from "../../base/tasks.ts";
import { hasDueDeliveries } from "../../platform/outbox/outbox.ts";
import type { Services } from "../../platform/services.ts";
import { isOver } from "../../schema/execution-status.ts";
import type { FeatureEngine } from "../engine.ts";
import { pruneClones } from "./clone/prune.ts";
import { deliverDue } from "./destinations/deliver.ts";
import { type Capacity, claim, dueExecutions, type Lane } from "./executions/claim.ts";
import { execute, endOrphans } from "./executions/execute.ts";
import { type ExecutionOutcome, finishExecution, type Parking } from "./executions/finish.ts";
import { endingFor, ExecutionAborted, type Executor } from "./executions/job.ts";
import { runnableHere, wakeForModel } from "./executions/model.ts";
import { getRow } from "./executions/rows.ts";
import { removeDeadLandings } from "./landing/turns.ts";
import { becomeRunner, leaveIfIdle, releaseStrandedTasks, trySandbox } from "./tasks/runner.ts";
import { fireSystemEvents } from "./triggers/fire.ts";
import { hasDuePolls, pollDue } from "./triggers/polls.ts";
import { fireSlots, replanAfterSetBack } from "./triggers/slots.ts";
import { queueLinkOf } from "./workers/status.ts";

/** Looking costs a few indexed reads. Unlike a timer for the next slot, it is right after a sleep or a clock's jump. */
const LOOK_MS = 250;
const PRUNE_MS = 3_600_000;
/** A background process is launched while its first task is being captured, and more often follow. */
const IDLE_MS = 2000;
const TASK_LOOK_MS = 50;

/** Moves routines along. All that it knows is in the store, so any number of these can share one. */
export class Scheduler {
  /** Hears of what went wrong outside any execution, such as a full disk. */
  onFault: (error: unknown) => void = (error) => void (this.#fault ??= error);
  /** Where it is set, executions wait in a queue for workers, and it hears of their tickets. */
  onOffer: ((tickets: string[]) => void) | undefined;
  readonly #engine: FeatureEngine;
  readonly #services: Services;
  readonly #closing = new AbortController();
  /** Whether each is a task. */
  readonly #running = new Map<AbortController, boolean>();
  readonly #tasks = new Tasks((error) => this.onFault(error));
  readonly #recoveries = new Set<Promise<string[]>>();
  #wake = sharedAbort();
  #fault: unknown;
  #isServing = false;
  #lookedAt = Infinity;

  constructor(engine: FeatureEngine) {
    this.#engine = engine;
    this.#services = engine.services();
  }

  /** How many executions it is running. */
  get running(): number {
    return this.#running.size;
  }

  /** For a gateway. What is running when `signal` aborts goes on until `close`. */
  async serve(signal: AbortSignal): Promise<void> {
    const { clock } = this.#services;
    this.#isServing = true;
    addAbortListener(signal, () => this.#wake.abort());
    for (let prunedAt = -Infinity; !signal.aborted && !this.#closing.signal.aborted;) {
      let isBusy = false;
      try {
        await this.#endOrphans();
        if (this.#closing.signal.aborted) return;
        this.#followClock();
        isBusy = fireSlots(this.#services) !== undefined;
        this.#poll();
        isBusy = this.#advance().length > 0 || isBusy;
        if (Math.abs(clock.now() - prunedAt) > PRUNE_MS) {
          prunedAt = clock.now();
          this.#prune();
          this.#wakeForModels();
        }
      } catch (error) {
        this.onFault(error);
      }
      await (isBusy ? setImmediate() : this.#pause());
    }
  }

  /** Runs what is due now, and all that follows from it at once, until each has ended or waits. Returns the executions that it had a part in. */
  async tick(): Promise<string[]> {
    const services = this.#services;
    const touched = new Set(await this.#endOrphans());
    if (this.#closing.signal.aborted) return [...touched];
    this.#followClock();
    const now = timestamp(services.clock);
    for (let ids; (ids = fireSlots(services, now)); await setImmediate()) ids.forEach((id) => touched.add(id));
    this.#poll();
    this.#prune();
    this.#wakeForModels();
    for (;;) {
      const ids = this.#advance();
      for (const id of ids) touched.add(id);
      if (ids.length === 0 && this.#tasks.size === 0) break;
      await (ids.length > 0 ? setImmediate() : this.#pause());
    }
    if (this.#fault) throw this.#fault;
    return [...touched];
  }

  /** For a background process: runs the tasks that are kept for `runner`, and returns once there are none. */
  async runTasks(runner: string): Promise<void> {
    const services = this.#services;
    if (!becomeRunner(services, runner)) return;
    this.#isServing = true;
    this.onFault = (error) => process.stderr.write(`${timestamp(services.clock)} ${toFailure(error).message}\n`);
    // Looking at a large project leaves much garbage, and V8 would rather grow its heap than collect that.
    for (const flag of ["--optimize-for-size", "--semi-space-growth-factor=1"]) setFlagsFromString(flag);
    // It is launched while its first task's folder is being captured, so these cost that task no time.
    await this.#engine.runner();
    this.#spawn("sandbox", () => trySandbox(services));
    // The process before it may have been killed.
    this.#spawn("recover", async () => {
      await endOrphans(services);
    });
    for (let busyAt = services.clock.now(); !this.#closing.signal.aborted;) {
      const isIdle = (): boolean => Math.abs(services.clock.now() - busyAt) > IDLE_MS;
      try {
        this.#startDue({ isTask: true, runner });
        if (this.#tasks.size > 0) busyAt = services.clock.now();
        else if (isIdle() && leaveIfIdle(services, runner)) return;
      } catch (error) {
        this.onFault(error);
      }
      await this.#pause(isIdle() ? LOOK_MS : TASK_LOOK_MS);
    }
  }

  /** Sees one execution through in the background, where a person asks for it and no gateway would. */
  adopt(id: string): void {
    const services = this.#services;
    const { signal } = this.#closing;
    this.#spawn(`adopt ${id}`, async () => {
      for (let row = getRow(services.store, id); !isOver(row) && !signal.aborted; row = getRow(services.store, id)) {
        await this.#endOrphans();
        if (signal.aborted) return;
        if (row.start_at <= timestamp(services.clock) && claim(services, id) === "claimed") await this.#execute(id);
        else await this.#pause();
      }
    });
  }

  /** Sees an execution through that has been claimed for somebody else to perform. */
  delegate(id: string, perform: Executor): void {
    // An earlier try at it may still be tidying up.
    this.#spawn(randomUUID(), () => this.#execute(id, perform));
  }

  /** Parks its executions for the next scheduler, and gives their news one try. */
  async close(): Promise<void> {
    this.#closing.abort();
    this.#wake.abort();
    const halt = new ExecutionAborted({ status: "interrupted", reason: "Palyra was stopped while it ran." });
    for (const abort of this.#running.keys()) abort.abort(halt);
    await Promise.allSettled(this.#recoveries);
    await this.#tasks.ended();
  }

  /** It reads clones, which takes a while, and `close` must not let the store be closed under it. */
  #endOrphans(): Promise<string[]> {
    const recovery = endOrphans(this.#services).finally(() => this.#recoveries.delete(recovery));
    this.#recoveries.add(recovery);
    return recovery;
  }

  /** At the first look too, since the clock may have been set back while no scheduler ran. */
  #followClock(): void {
    const now = this.#services.clock.now();
    if (now < this.#lookedAt) replanAfterSetBack(this.#services);
    this.#lookedAt = now;
  }

  #advance(): string[] {
    const services = this.#services;
    if (this.#closing.signal.aborted) return [];
    const touched = fireSystemEvents(services);
    releaseStrandedTasks(services);
    if (hasDueDeliveries(services)) this.#spawn("deliver", () => deliverDue(services));
    return [...touched, ...this.#startDue({ isTask: false }), ...this.#startDue({ isTask: true })];
  }

  #startDue(lane: Lane): string[] {
    const services = this.#services;
    const touched: string[] = [];
    const offered: string[] = [];
    for (const id of dueExecutions(services, this.#room(lane), lane)) {
      const outcome = claim(services, id, this.#room(lane));
      // Its last process may still be tidying up.
      if (outcome === "claimed") this.#spawn(randomUUID(), () => this.#execute(id));
      if (outcome === "offered") offered.push(id);
      if (outcome !== "left") touched.push(id);
    }
    this.#announceOffers(offered);
    return touched;
  }

  /** With none running it reads no settings, so broken ones fail an execution aloud, and do not just hold it up. */
  #room({ isTask }: Lane): Capacity {
    const services = this.#services;
    if (this.onOffer) return "queue";
    if (!this.#isServing && queueLinkOf(services)) return "none";
    const running = [...this.#running.values()].filter((kind) => kind === isTask).length;
    return running === 0 || running < services.settings()[isTask ? "tasks" : "routines"].max_concurrent
      ? "here"
      : "none";
  }

  #announceOffers(ids: string[]): void {
    const tickets = ids.flatMap((id) => getRow(this.#services.store, id).ticket ?? []);
    if (tickets.length > 0) this.onOffer?.(tickets);
  }

  async #execute(id: string, perform?: Executor): Promise<void> {
    const abort = new AbortController();
    this.#running.set(abort, getRow(this.#services.store, id).task_id !== null);
    try {
      await this.#finish(id, await execute(this.#engine, id, abort, perform).catch(endingFor));
    } finally {
      this.#running.delete(abort);
      this.#wake.abort();
    }
    await Promise.all([deliverDue(this.#services, id), pruneClones(this.#services)]);
  }

  /** Unfinished, it would hold up its routine for as long as this process lives, so a full disk is waited out. */
  async #finish(id: string, ending: ExecutionOutcome | Parking): Promise<void> {
    for (;;) {
      try {
        return finishExecution(this.#services, id, ending);
      } catch (error) {
        if (!this.#isServing || this.#closing.signal.aborted) throw error;
        this.onFault(error);
        await this.#pause();
      }
    }
  }

  #wakeForModels(): void {
    for (const { id } of runnableHere(this.#services)) wakeForModel(this.#services, id, null);
  }

  #poll(): void {
    if (hasDuePolls(this.#services)) this.#spawn("poll", () => pollDue(this.#services, this.#closing.signal));
  }

  #prune(): void {
    this.#spawn("prune", () => pruneClones(this.#services).then(() => removeDeadLandings(this.#services)));
  }

  #spawn(name: string, task: () => Promise<void>): void {
    this.#tasks.spawn(name, task, () => {
      if (this.#tasks.size === 0 && !this.#isServing) this.#wake.abort();
    });
  }

  async #pause(ms = LOOK_MS): Promise<void> {
    await pause(ms, this.#wake.signal, this.#services.clock);
    if (this.#wake.signal.aborted) this.#wake = sharedAbort();
  }
}
