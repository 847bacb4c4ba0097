import { addAbortListener } from "node:events";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { outputFolderOf } from "../../config/paths.ts";
import { PalyraError, validate } from "../../errors.ts";
import { removeFolder } from "../../routines/clone/folders.ts";
import type { Ending } from "../../routines/executions/finish.ts";
import { endingFor, type Job } from "../../routines/executions/job.ts";
import { addNote, updateRow } from "../../routines/executions/rows.ts";
import { type Assignment, assignmentOf, openSession, seeThrough } from "../../routines/executions/run.ts";
import { storePatch } from "../../routines/patch/capture.ts";
import { Stop } from "../../runs/conduct.ts";
import type { RunOutcome } from "../../sessions/events.ts";
import type { RunRef } from "../../sessions/journal.ts";
import { getSession } from "../../sessions/sessions.ts";
import { type Change, type Version, versionOf } from "../../workspace/version.ts";
import { type Claim, closeClaim, recordRun } from "../claims.ts";
import { type InputOf, type Request, RUN_CALLS, type RunCallName } from "../protocol.ts";
import { briefOf } from "./brief.ts";
import { pack, type Packed, parcelsFolder } from "./parcel.ts";
import { type HostCalls, hostCalls, type StintCalls } from "./run-calls.ts";

const CHUNK_BYTES = 1024 * 1024;
/** Far more than a worker ever has under way. */
const REMEMBERED_CALLS = 1000;

export function notYours(): PalyraError {
  return new PalyraError("not_found", "This worker does not hold that run. Its lease may have lapsed.");
}

/** One worker's time with one execution, as the gateway sees it. Once it is over, the worker can write nothing. */
export class Stint {
  /** Resolves when its run has ended. */
  readonly ended: Promise<void>;
  readonly #job: Job;
  readonly #claim: Claim;
  readonly #leaseMs: number;
  readonly #halt: (ending: Ending) => void;
  readonly #prepared: Promise<Assignment & Packed>;
  readonly #over = new AbortController();
  readonly #stopping = new AbortController();
  readonly #answers = new Map<number, Promise<unknown>>();
  readonly #changes: Change[] = [];
  readonly #silence: NodeJS.Timeout;
  #heardAt = performance.now();
  #hostCalls: HostCalls | undefined;
  #running: Promise<void> | undefined;
  #report: InputOf<"finish"> | undefined;

  constructor(job: Job, claim: Claim, leaseMs: number, halt: (ending: Ending) => void) {
    this.#job = job;
    this.#claim = claim;
    this.#leaseMs = leaseMs;
    this.#halt = halt;
    // The queue tells of a lapse sooner, but not if it has lost the job, or has no other worker left to notice.
    this.#silence = setTimeout(() => this.#lapse(), 2 * leaseMs);
    const scratch = join(parcelsFolder(job.services), claim.ticket);
    this.#prepared = this.#prepare(scratch);
    this.ended = this.#last().finally(() => removeFolder(scratch));
  }

  /** The queue has given its job to another. That is a lapse, unless only the queue has lost touch with the worker. */
  redelivered(): void {
    if (performance.now() - this.#heardAt > this.#leaseMs / 2) this.#lapse();
  }

  async answer({ serial, name, input }: Request): Promise<unknown> {
    const earlier = this.#answers.get(serial);
    if (earlier) return earlier;
    if (this.#over.signal.aborted) throw notYours();
    this.#heardAt = performance.now();
    this.#silence.refresh();
    const answer = this.#carryOut(name, input);
    if (serial > 0) this.#answers.set(serial, answer).delete(serial - REMEMBERED_CALLS);
    return answer;
  }

  async #carryOut(name: string, input: unknown): Promise<unknown> {
    if (!Object.hasOwn(RUN_CALLS, name)) throw new PalyraError("unsupported", `There is no call "${name}".`);
    const call = name as RunCallName;
    const handler = { ...this.#hostCalls, ...this.#ownCalls }[call] as ((input: unknown) => unknown) | undefined;
    if (!handler) throw new PalyraError("precondition", "The run has not started.");
    return handler(validate(RUN_CALLS[call], input, name));
  }

  readonly #ownCalls: StintCalls = {
    wait: async () => {
      const news = AbortSignal.any([this.#over.signal, this.#stopping.signal]);
      await this.#job.services.clock.sleep(this.#leaseMs / 4, news).catch(() => {});
      const reason: unknown = this.#stopping.signal.reason;
      return reason instanceof Stop ? reason.status : reason === undefined ? undefined : "interrupted";
    },
    brief: async () => {
      const prepared = await this.#prepared;
      return briefOf(this.#job, prepared, prepared.parcel);
    },
    start: (opening) => this.#start(opening),
    read: async ({ part, offset }) => readChunk((await this.#prepared).parts[part], offset),
    setup: (record) => updateRow(this.#job.services.store, this.#job.id, { setup: JSON.stringify(record) }),
    change: ({ path, before, after }) => {
      const { max_files } = this.#job.services.settings().patches;
      if (this.#changes.length >= max_files)
        throw new PalyraError("precondition", `It changed over ${max_files} files.`);
      this.#changes.push({ path, before: toVersion(before), after: toVersion(after) });
    },
    finish: (report) => {
      this.#report = report;
      this.#over.abort();
    },
  };

  async #prepare(scratch: string): Promise<Assignment & Packed> {
    const { id, services } = this.#job;
    const assignment = await assignmentOf(this.#job);
    const packed = await pack(this.#job, scratch);
    updateRow(services.store, id, { base_commit: packed.parcel.commit });
    return { ...assignment, ...packed };
  }

  async #last(): Promise<void> {
    const { id, services, signal } = this.#job;
    const { worker_name, ticket } = this.#claim;
    // Once there is a run, it is the run that is stopped, and the worker has time to hand in what it has.
    const halting = addAbortListener(signal, () => !this.#running && this.#over.abort());
    try {
      await this.#prepared;
      await aborted(this.#over.signal);
      await this.#running;
    } finally {
      halting[Symbol.dispose]();
      clearTimeout(this.#silence);
      this.#over.abort();
    }

    const { outcome, left, failure } = this.#report ?? {};
    if (left) storePatch(services.store, id, { files: this.#changes, left });
    else if (this.#running && !outcome && endingFor(signal.reason).status !== "interrupted") {
      addNote(services.store, id, `The worker ${worker_name} did not hand in what the run had changed.`);
    }
    if (outcome?.status === "interrupted")
      this.#halt({ status: "interrupted", reason: `The worker ${worker_name} was stopped.` });
    else if (outcome) closeClaim(services.store, ticket);
    if (failure) this.#halt({ status: "failed", reason: failure.message });
  }

  async #start({ cwd, ...opening }: InputOf<"start">): Promise<RunRef> {
    const job = this.#job;
    const { store, paths } = job.services;
    const [assignment, runner] = await Promise.all([this.#prepared, job.engine.runner()]);
    if (this.#over.signal.aborted || this.#running) throw notYours();
    const session = getSession(store, openSession(job, assignment, cwd));
    const work = (run: RunRef, { signal }: AbortController): Promise<RunOutcome> => {
      const place = { cwd, others: [], outputFolder: outputFolderOf(paths, session.id), charter: assignment.charter };
      const waits = {
        approvalWaitMs: job.routine.approval_wait_ms,
        signal: AbortSignal.any([signal, this.#over.signal]),
      };
      this.#hostCalls = hostCalls(job.services, { ...run, ...place, ...waits }, this.#claim.ticket);
      return this.#outcome(signal);
    };
    const onClaim = ({ run_id }: { run_id: string }): void => recordRun(store, this.#claim.ticket, run_id);
    const { run_id } = runner.own(session, assignment.prompt, opening, work, onClaim);
    this.#running = seeThrough(job, runner, session.id, run_id);
    return { sessionId: session.id, runId: run_id };
  }

  async #outcome(stop: AbortSignal): Promise<RunOutcome> {
    const over = this.#over.signal;
    await aborted(AbortSignal.any([stop, over]));
    this.#stopping.abort(stop.reason);
    await this.#job.services.clock.sleep(this.#leaseMs, over).catch(() => {});
    this.#over.abort();
    // Nothing may reach the journal after the run's end.
    await Promise.allSettled(this.#answers.values());
    const outcome = this.#report?.outcome ?? { status: "interrupted" };
    if (outcome.status !== "done") stop.throwIfAborted();
    return outcome;
  }

  #lapse(): void {
    if (this.#over.signal.aborted) return;
    this.#over.abort();
    this.#halt({ status: "interrupted", reason: `The worker ${this.#claim.worker_name} lost its lease.` });
  }
}

function aborted(signal: AbortSignal): Promise<unknown> {
  return new Promise((resolve) => addAbortListener(signal, resolve));
}

function toVersion(side: InputOf<"change">["before"]): Version | null {
  return side && versionOf(side.mode, Buffer.from(side.content, "base64"));
}

async function readChunk(file: string | undefined, position: number): Promise<string> {
  if (file === undefined) return "";
  const handle = await open(file);
  const { buffer, bytesRead } = await handle
    .read({ buffer: Buffer.allocUnsafe(CHUNK_BYTES), position })
    .finally(() => handle.close());
  return buffer.toString("base64", 0, bytesRead);
}
