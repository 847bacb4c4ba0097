import { type ChildProcess, execFile, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { type EventEmitter, once } from "node:events";
import { rm } from "node:fs/promises";
import type { Duplex, Readable, Writable } from "node:stream";
import { setImmediate } from "node:timers/promises";
import { endOf } from "../text.ts";
import { Timeout } from "../timeout.ts";
import { foundOnPath, systemProgram } from "./windows.ts";

export interface ChildOptions {
  cwd: string;
  env: NodeJS.ProcessEnv;
  signal: AbortSignal;
  /** A folder to remove once the program has ended, even if Palyra has been killed. Not on Windows. */
  scratch?: string;
  /** Whether it gets a pipe to read from. */
  stdin?: boolean;
  /** Open files that it gets, numbered from `FIRST_DESCRIPTOR`. Not on Windows. */
  descriptors?: number[];
  /**
   * Nothing can outlive its process group, since it has a process namespace of its own or starts no daemon. That saves
   * a search of every process on the machine, which takes longer than most git commands.
   */
  isContained?: boolean;
}

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
  /** Whether it was still running when the `signal` of its options aborted. */
  stopped: boolean;
}

export interface Child {
  /** Null unless it was asked for. */
  stdin: Writable | null;
  stdout: Readable;
  stderr: Readable;
  /** Resolves when the program has ended, or `signal` has ended it, and nothing that it started is left. */
  ended: Promise<Exit>;
}

export const FIRST_DESCRIPTOR = 4;

/** Time to remove a lock file or flush output, between SIGTERM and SIGKILL. */
const GRACE_MS = 500;

/**
 * Runs the program beside a guard that waits on fd 3, and so also acts when Palyra is killed. The guard ends the
 * process group, and first, where there is a /proc, whatever left the group but still carries the tag in `$0`.
 * `$1` is the scratch folder, and `$2` is set if that search is needless.
 */
const GUARD = `(
  trap '' TERM
  read -r _ <&3
  [ -n "$2" ] || for found in $(grep -lsF "$0=1" /proc/[0-9]*/environ); do found=\${found#/proc/}; kill -KILL "\${found%/environ}"; done
  [ -z "$1" ] || { chmod -R u+rwx "$1"; rm -rf "$1"; }
  kill -KILL 0
) >/dev/null 2>&1 &
shift 2
export "$0=1"
exec 3<&- "$@"`;

/** The one way to start a program. It never gets our stdin, which under ACP is the protocol. */
export function startChild(command: string, args: string[], options: ChildOptions): Child {
  options.signal.throwIfAborted();
  const { cwd, env, scratch, descriptors = [], isContained } = options;
  const stdin = options.stdin ? "pipe" : "ignore";
  const tag = `PALYRA_CHILD_${randomBytes(8).toString("hex")}`;
  const child =
    process.platform === "win32"
      ? spawn(...foundOnPath([command, args], env), { cwd, env, stdio: [stdin, "pipe", "pipe"], windowsHide: true })
      : spawn("/bin/sh", ["-c", GUARD, tag, scratch ?? "", isContained ? "1" : "", command, ...args], {
          cwd,
          env,
          stdio: [stdin, "pipe", "pipe", "pipe", ...descriptors],
          detached: true,
        });
  return {
    stdin: child.stdin,
    stdout: child.stdout as Readable,
    stderr: child.stderr as Readable,
    ended: supervise(child, options.signal).then(async (exit) => {
      await removeRest(scratch);
      return exit;
    }),
  };
}

export function describeExit({ code, signal }: Exit): string {
  return signal ? `Ended by ${signal}.` : `Exit code ${code}.`;
}

async function supervise(child: ChildProcess, signal: AbortSignal): Promise<Exit> {
  const exited = emitted(child, "exit");
  const outputEnded = emitted(child.stdout, "close");
  const allClosed = emitted(child, "close");
  await once(child, "exit", { signal }).catch((error: unknown) => {
    if (!signal.aborted) throw error;
  });
  // After a suspension, a timer fires before the news that the program ended meanwhile is read.
  if (signal.aborted) await setImmediate();

  const stopped = child.exitCode === null && child.signalCode === null;
  signalTree(child, "SIGTERM");
  await withinGrace(Promise.all([exited, outputEnded]));
  // The guard holds the other end, so everything has closed only once it has done its work.
  (child.stdio[3] as Duplex | undefined)?.resume().end();
  if (!(await withinGrace(allClosed))) {
    signalTree(child, "SIGKILL");
    for (const stream of child.stdio) stream?.destroy();
  }
  return { code: child.exitCode, signal: child.signalCode, stopped };
}

/** The guard is cut short if a large folder takes it longer than the grace time. */
async function removeRest(scratch: string | undefined): Promise<void> {
  if (scratch) await rm(scratch, { recursive: true, force: true }).catch(() => {});
}

function signalTree({ pid, exitCode }: ChildProcess, signal: NodeJS.Signals): void {
  if (pid === undefined) return;
  if (process.platform === "win32") {
    const taskkill = systemProgram(process.env, "taskkill.exe");
    if (exitCode === null) execFile(taskkill, ["/pid", String(pid), "/t", "/f"], { windowsHide: true }, () => {});
    return;
  }
  try {
    process.kill(-pid, signal);
  } catch {
    // The group is gone already.
  }
}

function emitted(emitter: EventEmitter | null, event: string): Promise<void> {
  return new Promise((resolve) => emitter?.once(event, resolve));
}

function withinGrace(work: Promise<unknown>): Promise<boolean> {
  return new Promise((resolve) => {
    const grace = new Timeout(GRACE_MS, () => resolve(false));
    void work.then(() => {
      grace.stop();
      resolve(true);
    });
  });
}

export interface Finished extends Exit {
  stdout: string;
  /** Both streams, as they came. */
  output: string;
}

/** Runs a program to its end, and keeps the last `kept` characters that it printed. It throws if `signal` ended it. */
export async function runProgram(
  command: string,
  args: string[],
  options: ChildOptions,
  kept = 1024 * 1024,
): Promise<Finished> {
  const child = startChild(command, args, options);
  const printed = { stdout: "", output: "" };
  const keep = (name: keyof typeof printed) => (text: string) => {
    printed[name] = endOf(printed[name] + text, kept);
  };
  child.stdout.setEncoding("utf8").on("data", keep("stdout")).on("data", keep("output"));
  child.stderr.setEncoding("utf8").on("data", keep("output"));
  const exit = await child.ended;
  if (exit.stopped) options.signal.throwIfAborted();
  return { ...exit, ...printed };
}
