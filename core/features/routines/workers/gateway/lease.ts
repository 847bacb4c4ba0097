import { addAbortListener } from "node:events";
import { join } from "node:path";
import { Stop } from "../../../../agent/loop/execute-run.ts";
import { pause } from "../../../../base/clock.ts";
import { PalyraError, validate } from "../../../../base/errors.ts";
import { Mutex } from "../../../../base/mutex.ts";
import { outputFolderOf } from "../../../../base/state-paths.ts";
import type { RunOutcome, RunRef } from "../../../../schema/events.ts";
import type { Verification } from "../../../../schema/verification.ts";
import type { RunContext } from "../../../../schema/run-policy.ts";
import { appendEvent } from "../../../../services/sessions/journal.ts";
import { getSession } from "../../../../services/sessions/sessions.ts";
import { askInInbox } from "../../../../services/verify/permission.ts";
import { withReceipt } from "../../../../services/verify/verify.ts";
import { removeFolder } from "../../../../services/workspace/clones/folders.ts";
import type { ExecutionOutcome } from "../../executions/finish.ts";
import type { Job } from "../../executions/job.ts";
import { addNote, updateRow } from "../../executions/rows.ts";
import { type Assignment, assignmentOf, awaitRun, openSession } from "../../executions/run.ts";
import { checkContextOf, countReturnedFailure, feedbackFor } from "../../executions/verify.ts";
import { storePatch } from "../../patch/capture.ts";
import { type Claim, closeClaim, recordRun } from "../claims.ts";
import { type InputOf, type Request, RUN_CALLS, type RunCallName } from "../protocol.ts";
import { ReceivedFiles } from "./received-files.ts";
import { type HostCalls, hostCalls, type LeaseCalls } from "./run-calls.ts";
import { bundlesFolder, jobSpecOf, pack, type Packed, readPart } from "./workspace-bundle.ts";

/** Far more than a worker ever has under way. */
const REMEMBERED_CALLS = 1000;

export function notYours(): PalyraError {
  return new PalyraError("not_found", "This worker does not hold that run. Its lease may have lapsed.");
}

/**
 * One worker's time with one execution, as the gateway sees it. It is over when the worker reports the end, when its
 * lease lapses, or one lease after its run was told to stop. From then on the worker can write nothing.
 */
export class WorkerLease {
  /** Resolves when its run has ended. */
  readonly ended: Promise<void>;
  readonly #job: Job;
  readonly #claim: Claim;
  readonly #leaseMs: number;
  readonly #halt: (ending: ExecutionOutcome) => void;
  readonly #prepared: Promise<Assignment & Packed>;
  readonly #over = new AbortController();
  /** Aborts once the run is told to stop, with the same reason. */
  readonly #stopping = new AbortController();
  /** By serial, for a call that is sent again. */
  readonly #answers = new Map<number, Promise<unknown>>();
  readonly #answered: number[] = [];
  readonly #files: ReceivedFiles;
  readonly #silence: NodeJS.Timeout;
  #heardAt = performance.now();
  #hostCalls: HostCalls | undefined;
  #running: Promise<void> | undefined;
  #report: InputOf<"finish"> | undefined;
  #run: RunContext | undefined;
  #verification: Verification | undefined;

  constructor(job: Job, claim: Claim, leaseMs: number, halt: (ending: ExecutionOutcome) => void) {
    this.#job = job;
    this.#claim = claim;
    this.#leaseMs = leaseMs;
    this.#halt = halt;
    this.#files = new ReceivedFiles(job.services.settings().patches.max_files);
    // The queue tells of a lapse sooner, but not if it has lost the job, or has no other worker left to notice.
    this.#silence = setTimeout(() => this.#lapse(), 2 * leaseMs);
    const scratch = join(bundlesFolder(job.services), claim.ticket);
    this.#prepared = this.#prepare(scratch);
    this.ended = this.#untilOver()
      .then(() => this.#conclude())
      .finally(() => removeFolder(scratch));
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
    if (serial === 0) return answer;
    this.#answers.set(serial, answer);
    // Counted from its end, since a question may stay open while other threads make any number of calls.
    void Promise.allSettled([answer]).then(() => {
      if (this.#answered.push(serial) > REMEMBERED_CALLS) this.#answers.delete(this.#answered.shift() ?? 0);
    });
    return answer;
  }

  async #carryOut(name: string, input: unknown): Promise<unknown> {
    if (!Object.hasOwn(RUN_CALLS, name)) throw new PalyraError("unsupported", `There is no call "${name}".`);
    const call = name as RunCallName;
    const handler = { ...this.#hostCalls, ...this.#ownCalls }[call] as ((input: unknown) => unknown) | undefined;
    if (!handler) throw new PalyraError("precondition", "The run has not started.");
    return handler(validate(RUN_CALLS[call], input, name));
  }

  readonly #ownCalls: LeaseCalls = {
    wait: async () => {
      const news = AbortSignal.any([this.#over.signal, this.#stopping.signal]);
      await pause(this.#leaseMs / 4, news, this.#job.services.clock);
      return this.#over.signal.aborted ? "interrupted" : this.#stopStatus();
    },
    brief: async () => {
      const prepared = await this.#prepared;
      return jobSpecOf(this.#job, prepared, prepared.parcel);
    },
    start: (opening) => this.#start(opening),
    read: async (wanted) => readPart(await this.#prepared, wanted),
    setup: (record) => updateRow(this.#job.services.store, this.#job.id, { setup: JSON.stringify(record) }),
    askAboutChecks: ({ commands, cause }) => {
      const { signal } = this.#startedRun();
      return askInInbox({ ...checkContextOf(this.#job), resumableAs: undefined, signal }, commands, cause);
    },
    checked: (round) => this.#checked(round),
    change: (piece) => this.#files.add(piece),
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

  /** On a worker all rounds are one run, since that is what its lease holds. */
  #checked({ verification, can_continue }: InputOf<"checked">): boolean {
    const { services } = this.#job;
    const run = this.#startedRun();
    this.#verification = withReceipt(checkContextOf(this.#job), verification);
    const text = can_continue && feedbackFor(this.#job, verification);
    if (!text) return false;
    countReturnedFailure(this.#job);
    appendEvent(services, run, { type: "user.message", prompt: [{ type: "text", text }] });
    return true;
  }

  #startedRun(): RunContext {
    if (!this.#run) throw new PalyraError("precondition", "The run has not started.");
    return this.#run;
  }

  async #untilOver(): Promise<void> {
    // Once there is a run, it is the run that is stopped, and the worker has time to hand in what it has.
    const halting = addAbortListener(this.#job.signal, () => {
      if (!this.#running) this.#over.abort();
    });
    try {
      await this.#prepared;
      await aborted(this.#over.signal);
      await this.#running;
    } finally {
      halting[Symbol.dispose]();
      clearTimeout(this.#silence);
      this.#over.abort();
    }
  }

  /** Keeps what the worker has reported. A claim that is left open has the execution taken back. */
  #conclude(): void {
    const { id, services } = this.#job;
    const { store } = services;
    const { worker_name, ticket } = this.#claim;
    if (!this.#report) {
      const note = `The worker ${worker_name} did not hand in what the run had changed.`;
      if (this.#stopStatus() === "cancelled") addNote(store, id, note);
      return;
    }
    const { outcome, left, is_checked, failure, kept } = this.#report;
    if (left) storePatch(store, id, { files: this.#files.changes(), left });
    if (is_checked && this.#verification) updateRow(store, id, { verification: JSON.stringify(this.#verification) });
    if (kept) addNote(store, id, `The worker ${worker_name} keeps its clone in ${kept}.`);
    if (outcome.status === "interrupted") this.#cutOff("was stopped");
    else closeClaim(store, ticket);
    if (failure) this.#halt({ status: failure.kind === "denied" ? "blocked" : "failed", reason: failure.message });
  }

  async #start({ cwd, ...opening }: InputOf<"start">): Promise<RunRef> {
    const job = this.#job;
    const { store, paths } = job.services;
    const [assignment, runner] = await Promise.all([this.#prepared, job.engine.runner()]);
    if (this.#over.signal.aborted || this.#running) throw notYours();
    const session = getSession(store, openSession(job, assignment, cwd));
    const work = (run: RunRef, { signal }: AbortController): Promise<RunOutcome> => {
      const place = {
        cwd,
        others: [],
        outputFolder: outputFolderOf(paths, session.id),
        runPolicy: assignment.runPolicy,
      };
      const waits = {
        approvalWaitMs: job.routine.approval_wait_ms,
        questions: new Mutex(),
        signal: AbortSignal.any([signal, this.#over.signal]),
      };
      const context = { ...run, ...place, ...waits };
      this.#run = context;
      this.#hostCalls = hostCalls(job.services, runner.createHost(context), context, this.#claim.ticket);
      return this.#outcome(signal);
    };
    const onClaim = ({ run_id }: { run_id: string }): void => recordRun(store, this.#claim.ticket, run_id);
    const { run_id } = runner.own(session, assignment.prompt, opening, work, onClaim);
    this.#running = awaitRun(job, runner, session.id, run_id);
    return { sessionId: session.id, runId: run_id };
  }

  async #outcome(stop: AbortSignal): Promise<RunOutcome> {
    const over = this.#over.signal;
    await aborted(AbortSignal.any([stop, over]));
    if (stop.aborted) this.#stopping.abort(stop.reason);
    await pause(this.#leaseMs, over, this.#job.services.clock);
    this.#over.abort();
    // Nothing may reach the journal after the run's end.
    await Promise.allSettled(this.#answers.values());
    const outcome = this.#report?.outcome ?? { status: "interrupted" };
    if (outcome.status !== "done") stop.throwIfAborted();
    return outcome;
  }

  #stopStatus(): Stop["status"] | undefined {
    const { signal } = this.#stopping;
    if (!signal.aborted) return undefined;
    return signal.reason instanceof Stop ? signal.reason.status : "interrupted";
  }

  #lapse(): void {
    if (this.#over.signal.aborted) return;
    this.#over.abort();
    this.#cutOff("lost its lease");
  }

  /** A run that somebody has cancelled ends as that, and so is not retried. */
  #cutOff(how: string): void {
    if (this.#stopStatus() === "cancelled") return;
    this.#halt({ status: "interrupted", reason: `The worker ${this.#claim.worker_name} ${how}.` });
  }
}

function aborted(signal: AbortSignal): Promise<unknown> {
  return new Promise((resolve) => addAbortListener(signal, resolve));
}
