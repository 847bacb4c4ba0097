import type { Clock } from "../../base/clock.ts";
import { PalyraError } from "../../base/errors.ts";
import type { Masker } from "../../base/masking/masker.ts";
import type { Exit } from "../../base/processes/child.ts";
import type { CommandProcess } from "../../services/sandbox/sandbox.ts";
import { readOutput } from "../../base/processes/read-output.ts";
import { CommandOutput } from "./command-output.ts";

const MAX_RUNNING = 8;
/** Those that have ended are kept for their last output, the oldest going first. */
const MAX_KEPT = 32;

interface Start {
  id: number;
  command: string;
  sandboxed: boolean;
  masker: Masker;
  startedAt: number;
}

/** A command that outlives the call that started it. */
export class BackgroundCommand {
  readonly id: number;
  readonly command: string;
  readonly sandboxed: boolean;
  readonly startedAt: number;
  readonly reviewFailure: CommandProcess["reviewFailure"];
  /** Set once it has ended. */
  exit: Exit | undefined;
  readonly #outputFolder: string;
  readonly #stopper: AbortController;
  readonly #ended: Promise<unknown>;
  readonly #notes: string[];
  #unread: CommandOutput;

  constructor(
    { id, command, sandboxed, masker, startedAt }: Start,
    child: CommandProcess,
    stopper: AbortController,
    outputFolder: string,
  ) {
    this.id = id;
    this.command = command;
    this.sandboxed = sandboxed;
    this.startedAt = startedAt;
    this.reviewFailure = child.reviewFailure;
    this.#outputFolder = outputFolder;
    this.#stopper = stopper;
    this.#notes = child.notes ?? [];
    this.#unread = new CommandOutput(outputFolder);
    this.#ended = readOutput(child, masker, (text) => this.#unread.add(text)).then(
      (exit) => (this.exit = exit),
      (error: unknown) => {
        this.#unread.add(String(error));
        this.exit = { code: null, signal: null, stopped: false };
      },
    );
  }

  /** What it has printed since the last call. */
  takeOutput(): string {
    const output = this.#unread.forModel();
    this.#unread = new CommandOutput(this.#outputFolder);
    return output;
  }

  /** What the sandbox has said about it since the last call. */
  takeNotes(): string[] {
    return this.#notes.splice(0);
  }

  /** Until it ends, the time is up or `signal` aborts. */
  async wait(ms: number, clock: Clock, signal: AbortSignal): Promise<void> {
    const over = new AbortController();
    await Promise.race([this.#ended, clock.sleep(ms, AbortSignal.any([signal, over.signal])).catch(() => {})]);
    over.abort();
  }

  async stop(): Promise<void> {
    this.#stopper.abort();
    await this.#ended;
  }
}

/** The background commands of one session, in this process. */
export class BackgroundCommands {
  readonly all: BackgroundCommand[] = [];
  readonly #outputFolder: string;
  readonly #closed = new AbortController();
  #lastId = 0;

  constructor(outputFolder: string) {
    this.#outputFolder = outputFolder;
  }

  /** Call it before the user is asked to approve one more. */
  assertRoom(): void {
    if (this.all.filter(({ exit }) => !exit).length < MAX_RUNNING) return;
    throw new PalyraError("precondition", `${MAX_RUNNING} commands run in the background already. Stop one first.`);
  }

  async start(
    what: Pick<Start, "command" | "sandboxed" | "masker">,
    clock: Clock,
    launch: (signal: AbortSignal) => Promise<CommandProcess>,
  ): Promise<BackgroundCommand> {
    const stopper = new AbortController();
    const child = await launch(AbortSignal.any([stopper.signal, this.#closed.signal]));
    const start = { ...what, id: ++this.#lastId, startedAt: clock.now() };
    const started = new BackgroundCommand(start, child, stopper, this.#outputFolder);
    const oldestEnded = this.all.findIndex(({ exit }) => exit);
    if (this.all.length >= MAX_KEPT && oldestEnded >= 0) this.all.splice(oldestEnded, 1);
    this.all.push(started);
    return started;
  }

  async close(): Promise<void> {
    this.#closed.abort();
    await Promise.all(this.all.map((command) => command.stop()));
  }
}
