import { addAbortListener } from "node:events";
import { join } from "node:path";
import { Stop } from "../../../../agent/loop/execute-run.ts";
import { pause } from "../../../../base/clock.ts";
import { type Failure, PalyraError, unlessItFails, validate } from "../../../../base/errors.ts";
import { Mutex } from "../../../../base/mutex.ts";
import { outputFolderOf } from "../../../../base/state-paths.ts";
import { someOf } from "../../../../base/text.ts";
import type { RunOutcome, RunRef } from "../../../../schema/events.ts";
import type { RunContext } from "../../../../schema/run-policy.ts";
import { Parked } from "../../../../schema/wait.ts";
import { appendEvent, lastSeq } from "../../../../services/sessions/journal.ts";
import { getSession } from "../../../../services/sessions/sessions.ts";
import { askInInbox } from "../../../../services/verify/permission.ts";
import { withReceipt } from "../../../../services/verify/verify.ts";
import { removeFolder } from "../../../../services/workspace/clones/folders.ts";
import type { ExecutionOutcome } from "../../executions/finish.ts";
import type { Job } from "../../executions/job.ts";
import { verificationOf } from "../../executions/records.ts";
import { addNote, getRow, removeNote, updateRow } from "../../executions/rows.ts";
import { type Assignment, assignmentOf, awaitRun, openSession } from "../../executions/run.ts";
import { checkContextOf, countReturnedFailure, feedbackFor } from "../../executions/verify.ts";
import { loadFiles, noteLeftOut, storePatch } from "../../patch/capture.ts";
import { type Claim, progressOf, recordRun, saveProgress } from "../claims.ts";
import { type Piece, piecesOf, ReceivedFiles, tooManyFiles } from "../patch-pieces.ts";
import { type InputOf, mayGoOn, type ParkedAnswer, type Request, RUN_CALLS, type RunCallName } from "../protocol.ts";
import { type HostCalls, hostCalls, type LeaseCalls } from "./run-calls.ts";
import { bundlesFolder, filesPartOf, jobSpecOf, pack, type Packed, readPart } from "./workspace-bundle.ts";

/** Far more than a worker ever has under way. */
const REMEMBERED_CALLS = 1000;
const PATCH_IS_BEHIND = "Its patch lacks the latest changes, which the worker could not hand in.";

export function notYours(): PalyraError {
  return new PalyraError("not_found", "This worker does not hold that run. Its lease may have lapsed.");
}

/** How an execution ends whose worker reports that. */
export function endingOf({ kind, message }: Failure): ExecutionOutcome {
  return { status: kind === "denied" ? "blocked" : "failed", reason: message };
}

/**
 * One worker's time with one execution, as the gateway sees it. It is over when the worker reports the end or a wait, when its
 * lease lapses, or one lease after its run was told to stop. From then on the worker can write nothing.
 */
export class WorkerLease {
  /** Resolves when its run has ended, and throws `Parked` if that is parked. */
  readonly ended: Promise<void>;
  readonly #job: Job;
  readonly #claim: Claim;
  readonly #leaseMs: number;
  readonly #halt: (ending: ExecutionOutcome) => void;
  readonly #assignment: Promise<Assignment>;
  readonly #scratch: string;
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
  /** Only for a worker that must make a clone. */
  #packed: Promise<Packed> | undefined;
  #storedPieces: Piece[] | undefined;

  constructor(job: Job, claim: Claim, leaseMs: number, halt: (ending: ExecutionOutcome) => void) {
    this.#job = job;
    this.#claim = claim;
    this.#leaseMs = leaseMs;
    this.#halt = halt;
    this.#files = new ReceivedFiles(job.services.settings().patches.max_files);
    // The queue tells of a lapse sooner, but not if it has lost the job, or has no other worker left to notice.
    this.#silence = setTimeout(() => this.#lapse(), 2 * leaseMs);
    this.#scratch = join(bundlesFolder(job.services), claim.ticket);
    this.#assignment = assignmentOf(job);
    this.ended = this.#untilOver().finally(() => this.#conclude());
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
    try {
      return await handler(validate(RUN_CALLS[call], input, name));
    } catch (error) {
      if (error instanceof Parked) return { parked: error.wait } satisfies ParkedAnswer;
      throw error;
    }
  }

  readonly #ownCalls: LeaseCalls = {
    wait: async () => {
      const news = AbortSignal.any([this.#over.signal, this.#stopping.signal]);
      await pause(this.#leaseMs / 4, news, this.#job.services.clock);
      return this.#over.signal.aborted ? "interrupted" : this.#stopStatus();
    },
    brief: async () => jobSpecOf(this.#job, await this.#assignment),
    parcel: async () => (await (this.#packed ??= this.#pack())).parcel,
    start: (opening) => this.#start(opening),
    read: async (wanted) => readPart(await (this.#packed ??= this.#pack()), wanted),
    setup: (record) => updateRow(this.#job.services.store, this.#job.id, { setup: JSON.stringify(record) }),
    stored: ({ index }) =>
      (this.#storedPieces ??= [...piecesOf(loadFiles(this.#job.services.store, this.#job.id))])[index],
    ready: (clone) => this.#job.services.store.durably(() => this.#ready(clone)),
    roundEnded: (round) => saveProgress(this.#job.services.store, this.#job.id, { round }),
    askAboutChecks: ({ commands, cause }) => {
      const { signal } = this.#startedRun();
      return askInInbox({ ...checkContextOf(this.#job), signal }, commands, cause);
    },
    checked: (round) => this.#job.services.store.transaction(() => this.#checked(round)),
    change: (piece) => this.#files.add(piece),
    save: (changes) => this.#job.services.store.durably(() => this.#save(changes)),
    finish: (report) => {
      this.#job.services.store.transaction(() => this.#keep(report));
      this.#report = report;
      this.#over.abort();
    },
  };

  async #pack(): Promise<Packed> {
    const { id, services } = this.#job;
    const packed = await pack({ ...this.#job, signal: this.#over.signal }, this.#scratch);
    updateRow(services.store, id, { base_commit: packed.parcel.commit });
    return packed;
  }

  #ready({ clone, conflicts }: InputOf<"ready">): string | undefined {
    const { id, services } = this.#job;
    const { store } = services;
    const { worker_id, worker_name } = this.#claim;
    const { clone: earlier = clone, moves = 0, left = [] } = progressOf(store, id);
    this.#storedPieces = undefined;
    saveProgress(store, id, { clone, holder: worker_id });
    if (earlier !== clone) {
      saveProgress(store, id, { moves: moves + 1, note: noteOnMove(moves + 1, left, conflicts), left: [] });
      const lost = left.length > 0 ? ` These were in no patch, and did not come along: ${someOf(left)}.` : "";
      addNote(store, id, `It went on in a new clone, on the worker ${worker_name}.${lost}`);
    }
    return progressOf(store, id).note;
  }

  #save({ dropped, left, problem, result }: InputOf<"save">): void {
    const { id, services } = this.#job;
    const { store } = services;
    const changed = this.#files.take();
    saveProgress(store, id, { left, problem });
    if (problem) addNote(store, id, PATCH_IS_BEHIND);
    else removeNote(store, id, PATCH_IS_BEHIND);
    if (result) appendEvent(services, this.#startedRun(), result);
    if (changed.length === 0 && dropped.length === 0) return;
    const replaced = new Set([...dropped, ...changed.map(({ path }) => path)]);
    const files = [...loadFiles(store, id).filter(({ path }) => !replaced.has(path)), ...changed];
    const { max_files } = services.settings().patches;
    if (files.length > max_files) throw tooManyFiles(max_files);
    // What is left out is noted once, at the end.
    storePatch(store, id, { files, left: [] });
  }

  /** On a worker all rounds are one run, since that is what its lease holds. */
  #checked({ verification, can_continue }: InputOf<"checked">): boolean {
    const { id, services } = this.#job;
    const { store } = services;
    const run = this.#startedRun();
    const { receipt } = verificationOf(getRow(store, id));
    // A stored one is dropped when the patch changes.
    if (receipt === null)
      updateRow(store, id, { verification: JSON.stringify(withReceipt(checkContextOf(this.#job), verification)) });
    const text = can_continue && feedbackFor(this.#job, verification);
    if (!text) return false;
    countReturnedFailure(this.#job);
    saveProgress(store, id, { round: undefined, roundStart: lastSeq(store, run.sessionId) });
    appendEvent(services, run, { type: "user.message", prompt: [{ type: "text", text }] });
    return true;
  }

  /** Stored before the run's end, which a crash could otherwise leave looking like a success. */
  #keep({ outcome, failure, kept }: InputOf<"finish">): void {
    const { id, services } = this.#job;
    const { store } = services;
    if (mayGoOn(outcome)) return;
    const { left = [], problem } = progressOf(store, id);
    saveProgress(store, id, { failure });
    noteLeftOut(store, id, left);
    if (problem && kept) {
      // The clone has all of the changes, and a part must not pass for them.
      storePatch(store, id, { files: [], left: [] });
      removeNote(store, id, PATCH_IS_BEHIND);
    }
    if (kept) addNote(store, id, `The worker ${this.#claim.worker_name} keeps its clone in ${kept}.`);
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
      await this.#assignment;
      await aborted(this.#over.signal);
      await this.#running;
    } finally {
      halting[Symbol.dispose]();
      clearTimeout(this.#silence);
      this.#over.abort();
    }
  }

  async #conclude(): Promise<void> {
    const { id, services } = this.#job;
    const { outcome, failure } = this.#report ?? {};
    if (failure) this.#halt(endingOf(failure));
    else if (outcome?.status === "interrupted") this.#cutOff("was stopped");
    await this.#packed?.catch(() => {});
    await removeFolder(this.#scratch);
    if (outcome && !mayGoOn(outcome)) await removeFolder(filesPartOf(services, id));
  }

  async #start({ cwd, ...opening }: InputOf<"start">): Promise<RunRef> {
    const job = this.#job;
    const { store, paths } = job.services;
    const [assignment, runner] = await Promise.all([this.#assignment, job.engine.runner()]);
    if (this.#over.signal.aborted || this.#running) throw notYours();
    const { session_id, run_id: parked } = getRow(store, job.id);
    const session = getSession(store, (parked && session_id) ?? openSession(job, assignment, cwd));
    const work = (run: RunRef, { signal }: AbortController): Promise<RunOutcome> => {
      const place = {
        cwd: session.cwd,
        others: [],
        outputFolder: outputFolderOf(paths, session.id),
        runPolicy: assignment.runPolicy,
      };
      const waits = {
        approvalWaitMs: job.routine.approval_wait_ms,
        canPark: true,
        isResumed: parked !== null,
        questions: new Mutex(),
        signal: AbortSignal.any([signal, this.#over.signal]),
      };
      const context = { ...run, ...place, ...waits };
      this.#run = context;
      this.#hostCalls = hostCalls(job.services, runner.createHost(context), context);
      return this.#outcome(signal);
    };
    const onClaim = ({ run_id }: { run_id: string }): void => {
      recordRun(store, this.#claim.ticket, run_id);
      updateRow(store, job.id, { run_id });
    };
    const { run_id } = parked
      ? runner.resume({ sessionId: session.id, runId: parked }, work, onClaim)
      : runner.own(session, assignment.prompt, { ...opening, canPark: true }, work, onClaim);
    this.#running = awaitRun(job, runner, session.id, run_id);
    // It is awaited only once the lease is over.
    this.#running.catch(() => {});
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
    if (outcome.status === "waiting") throw new Parked(outcome.wait);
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
    unlessItFails(() => saveProgress(this.#job.services.store, this.#job.id, { holder: undefined }));
  }

  /** A run that somebody has cancelled ends as that, and so is not resumed. */
  #cutOff(how: string): void {
    if (this.#stopStatus() === "cancelled") return;
    this.#halt({ status: "interrupted", reason: `The worker ${this.#claim.worker_name} ${how}.` });
  }
}

function noteOnMove(moves: number, left: string[], conflicts: string[]): string {
  const lost = left.length > 0 ? `, such as ${someOf(left)}` : "";
  const note = `Your work was interrupted, and goes on in a new copy of the workspace (copy ${moves + 1}). It has your changes \
to the project's files, and paths in your calls work as before. These did not come along: files that git ignores${lost}; \
your commits, branches and staging; temporary files and saved output; commands in the background. A path to the workspace \
that you wrote into a file no longer leads there. Redo only what you still need, and nothing that acts outside the workspace.`;
  return conflicts.length > 0 ? `${note}\nResolve these conflicts with the new copy:\n${conflicts.join("\n")}` : note;
}

function aborted(signal: AbortSignal): Promise<unknown> {
  return new Promise((resolve) => addAbortListener(signal, resolve));
}
