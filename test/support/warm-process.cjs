// Runs one command of the built Palyra after another, for `warm-pool.ts`. That saves starting Node, compiling the bundle
// and loading its modules, which is most of a command's time.
const path = require("node:path");
const { Readable, Writable } = require("node:stream");
const timerPromises = require("node:timers/promises");
const codeCache = require("./code-cache.cjs");

const EXIT_AFTER_MS = 1000;
const SLEEP_WHEN_STOPPING_MS = 10;
const MAX_COPIES = 8;
const [, , entry] = process.argv;
const evaluate = codeCache.compile(path.join(entry, "../program.js"));
codeCache.useForRequire();
const exit = process.exit.bind(process);

/** Copies of the program by name, each with modules of its own. The one that was used longest ago is first. */
const copies = new Map();
/** The command that is running: its `stdin`, and `restore`, which takes back what it did to this process. */
let current;

process.on("message", ({ start, input, stop }) => {
  if (start) run(start);
  else if (!stop) current?.stdin.receive(input);
  else if (current) stopCommand();
});
process.on("disconnect", () => exit());

// A command ends when a process would: once nothing keeps the event loop alive.
process.on("beforeExit", () => {
  if (!current) return;
  const code = process.exitCode ?? 0;
  current.restore();
  current = undefined;
  process.channel.ref();
  process.send({ exited: { code, rss: process.memoryUsage.rss() } });
  codeCache.save();
});

// If the command has left something running, the process really exits.
process.exit = (code = process.exitCode) => {
  process.exitCode = code;
  current.stdin.destroy();
  current.timers.push(setTimeout(exit, EXIT_AFTER_MS).unref());
};

/** The test is over, so nothing is gained by waiting, such as between a gateway's last posts to a chat. */
function stopCommand() {
  current.isStopping = true;
  for (const wake of current.sleepers) wake();
  if (!process.emit("SIGTERM", "SIGTERM")) exit();
}

const { setTimeout: sleep } = timerPromises;
timerPromises.setTimeout = (ms, value, options = {}) => {
  if (!current || options.ref === false) return sleep(ms, value, options);
  if (current.isStopping) return sleep(Math.min(ms, SLEEP_WHEN_STOPPING_MS), value, options);
  return wakeableSleep(current.sleepers, ms, value, options.signal);
};

async function wakeableSleep(sleepers, ms, value, signal) {
  const ended = new AbortController();
  const wake = () => ended.abort();
  const abort = () => ended.abort(signal.reason);
  if (signal?.aborted) abort();
  signal?.addEventListener("abort", abort);
  sleepers.add(wake);
  try {
    await sleep(ms, value, { signal: ended.signal });
  } catch (error) {
    if (signal?.aborted) throw error;
  } finally {
    signal?.removeEventListener("abort", abort);
    sleepers.delete(wake);
  }
  return value;
}

function run({ args, cwd, env, copy }) {
  const stdin = new Stdin();
  const timers = [];
  const restoreGlobals = snapshotGlobals();
  const restore = () => {
    stdin.removeAllListeners();
    timers.forEach(clearTimeout);
    restoreGlobals();
    process.exitCode = undefined;
    process.chdir("/");
  };
  current = { stdin, timers, restore, sleepers: new Set(), isStopping: false };

  for (const name of Object.keys(process.env)) delete process.env[name];
  Object.assign(process.env, env);
  process.chdir(cwd);
  process.argv = [process.execPath, entry, ...args];
  for (const [name, value] of Object.entries({ stdin, stdout: output("stdout"), stderr: output("stderr") })) {
    Object.defineProperty(process, name, { value, configurable: true });
  }
  process.channel.unref();

  void programNamed(copy).runCli(process.argv);
}

function programNamed(name) {
  const program =
    copies.get(name) ?? evaluate({ setTimeout: recorded(setTimeout), setInterval: recorded(setInterval) });
  copies.delete(name);
  copies.set(name, program);
  if (copies.size > MAX_COPIES) copies.delete(copies.keys().next().value);
  return program;
}

/** A timer that does not keep the process alive must not fire during a later command. */
function recorded(setTimer) {
  return (...args) => {
    const timer = setTimer(...args);
    current?.timers.push(timer);
    return timer;
  };
}

/** Like a pipe, it gives nothing until it is read, and keeps the process alive only while it is being read. */
class Stdin extends Readable {
  #arrived = [];
  #isWanted = false;

  constructor() {
    super();
    for (const event of ["pause", "end", "close"]) this.on(event, () => process.channel.unref());
  }

  /** Null is the end. */
  receive(chunk) {
    this.#arrived.push(chunk);
    this.#deliver();
  }

  _read() {
    this.#isWanted = true;
    process.channel.ref();
    setImmediate(() => this.#deliver());
  }

  #deliver() {
    if (!this.#isWanted || this.#arrived.length === 0) return;
    this.#isWanted = false;
    process.channel.unref();
    this.push(this.#arrived.shift());
  }
}

function output(name) {
  return new Writable({ write: (chunk, _, done) => process.send({ output: { name, chunk } }, done) });
}

/** Returns a function that removes the listeners added since, and the globals by which copies would share zod's settings. */
function snapshotGlobals() {
  const listeners = new Set(process.eventNames().flatMap((event) => process.rawListeners(event)));
  return () => {
    for (const event of process.eventNames()) {
      for (const listener of process.rawListeners(event)) if (!listeners.has(listener)) process.off(event, listener);
    }
    for (const name of Object.keys(globalThis)) if (name.startsWith("__zod")) delete globalThis[name];
  };
}
