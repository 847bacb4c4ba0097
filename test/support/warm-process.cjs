// Runs one command of the built Palyra after another, for `warm-pool.ts`. That saves starting Node, compiling the bundle
// and loading its modules, which is most of a command's time.
const { readFileSync } = require("node:fs");
const { createRequire } = require("node:module");
const path = require("node:path");
const { Readable, Writable } = require("node:stream");
const { compileFunction } = require("node:vm");

const EXIT_AFTER_MS = 1000;
const MAX_COPIES = 8;
const [, , entry] = process.argv;
const file = path.join(entry, "../program.js");
const scope = ["module", "require", "__filename", "__dirname", "setTimeout", "setInterval"];
const evaluate = compileFunction(readFileSync(file, "utf8"), scope, { filename: file });
const exit = process.exit.bind(process);

/** Copies of the program by name, each with modules of its own. The one that was used longest ago is first. */
const copies = new Map();
/** The command that is running: its `stdin`, and `restore`, which takes back what it did to this process. */
let current;

process.on("message", ({ start, input, stop }) => {
  if (start) run(start);
  else if (!stop) current?.stdin.receive(input);
  else if (current && !process.emit("SIGTERM", "SIGTERM")) exit();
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
});

// If the command has left something running, the process really exits.
process.exit = (code = process.exitCode) => {
  process.exitCode = code;
  current.stdin.destroy();
  current.timers.push(setTimeout(exit, EXIT_AFTER_MS).unref());
};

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
  current = { stdin, timers, restore };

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
  const program = copies.get(name) ?? load();
  copies.delete(name);
  copies.set(name, program);
  if (copies.size > MAX_COPIES) copies.delete(copies.keys().next().value);
  return program;
}

function load() {
  const loaded = { exports: {} };
  evaluate(loaded, createRequire(file), file, path.dirname(file), recorded(setTimeout), recorded(setInterval));
  return loaded.exports;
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
