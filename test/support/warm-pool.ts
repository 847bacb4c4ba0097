import { fork } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { PassThrough, Writable } from "node:stream";
import { fileURLToPath } from "node:url";
import { afterTest, currentTestFile } from "./cleanup.ts";

const SCRIPT = fileURLToPath(new URL("warm-process.cjs", import.meta.url));
/** No work on other threads, which the other tests need. Compiled code is kept, however long it lies unused. */
const NODE_FLAGS = ["--no-opt", "--single-threaded-gc", "--no-flush-bytecode", "--min-semi-space-size=16"];
const MAX_IDLE = 4;
const MAX_RSS = 400 * 2 ** 20;
const STOP_WITHIN_MS = 1000;

const idle = [];
/** The first word of each command of the current test. */
const started = [];

/**
 * A command of the built Palyra, in a process that earlier commands have warmed up. It has the process to itself, with
 * its own environment and folder, and looks like a `ChildProcess`. Signals are real, and a process that was sent one
 * is not used again. The three streams are not real pipes: they never fill, and never break.
 */
export class WarmCommand extends EventEmitter {
  stdout = new PassThrough();
  stderr = new PassThrough();
  stdin = new Writable({
    write: (input, _, done) => this.#send({ input }, done),
    final: (done) => this.#send({ input: null }, done),
  });
  stdio = [this.stdin, this.stdout, this.stderr];
  exitCode = null;
  signalCode = null;
  /** Undefined once the command has ended. */
  #process;
  #isReusable = true;

  constructor(entry, args, { cwd, env }) {
    super();
    const copy = copyFor(args[0]);
    this.#process = takeIdle(copy) ?? startProcess(entry);
    this.#process.copies.add(copy);
    this.pid = this.#process.pid;
    keepAlive(this.#process, "ref");
    this.#process.on("message", this.#onMessage).on("close", this.#end);
    this.#process.stderr.on("data", this.#onCrashOutput);
    const defined = Object.entries(env).filter(([, value]) => value !== undefined);
    this.#send({ start: { args, cwd, env: Object.fromEntries(defined), copy } });
  }

  kill(signal = "SIGTERM") {
    this.#isReusable = false;
    return this.#process?.kill(signal) ?? false;
  }

  /** Asks the command to end, which saves its process for the next one, and kills it if it takes long. */
  async stop() {
    if (!this.#process) return;
    const timer = setTimeout(() => this.kill("SIGKILL"), STOP_WITHIN_MS);
    this.#send({ stop: true });
    await once(this, "exit");
    clearTimeout(timer);
  }

  #send(message, done = () => {}) {
    // A process that has just died is reported by `close`.
    if (this.#process) this.#process.send(message, () => done());
    else done();
  }

  #onCrashOutput = (chunk) => this.stderr.write(chunk);

  #onMessage = ({ output, exited }) => {
    if (output) return void this[output.name].write(output.chunk);
    const finished = this.#process;
    this.#end(exited.code, null);
    if (!this.#isReusable || exited.rss > MAX_RSS || idle.length >= MAX_IDLE) return void finished.kill("SIGKILL");
    keepAlive(finished, "unref");
    idle.push(finished);
  };

  #end = (code, signal) => {
    this.#process.off("message", this.#onMessage).off("close", this.#end);
    this.#process.stderr.off("data", this.#onCrashOutput);
    this.#process = undefined;
    Object.assign(this, { exitCode: code, signalCode: signal });
    this.stdout.end();
    this.stderr.end();
    // After the streams' readers have had what was written.
    setImmediate(() => {
      this.emit("exit", code, signal);
      this.emit("close", code, signal);
    });
  };
}

/**
 * Names the copy of the program that runs a command. No two commands of a test share one, so that none knows what
 * another has kept in memory. Nor do two test files.
 */
function copyFor(word) {
  started.push(word);
  afterTest(() => started.pop());
  return `${currentTestFile()} ${word} ${started.filter((other) => other === word).length}`;
}

/** One that has loaded that copy already, or else the last to have been used. */
function takeIdle(copy) {
  const index = idle.findLastIndex(({ copies }) => copies.has(copy));
  return idle.splice(index, 1)[0];
}

function startProcess(entry) {
  const stdio = ["ignore", "ignore", "pipe", "ipc"];
  const child = fork(SCRIPT, [entry], { execArgv: NODE_FLAGS, env: {}, stdio, serialization: "advanced" });
  child.on("exit", () => idle.includes(child) && idle.splice(idle.indexOf(child), 1));
  return Object.assign(child, { copies: new Set() });
}

function keepAlive(child, method) {
  for (const handle of [child, child.channel, child.stderr]) handle?.[method]();
}
