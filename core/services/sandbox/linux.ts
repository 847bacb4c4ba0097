import { once } from "node:events";
import { constants, mkdirSync } from "node:fs";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { canAccess, statOf } from "../../base/disk.ts";
import { PalyraError } from "../../base/errors.ts";
import type { Destination } from "../../base/http/address.ts";
import { type Child, type ChildOptions, startChild } from "../../base/processes/child.ts";
import { shellProgram } from "../../base/processes/shell-program.ts";
import { mountable } from "../workspace/clones/dependencies.ts";
import { Overlays } from "../workspace/clones/overlay.ts";
import { stampOf } from "../workspace/disk.ts";
import type { Backend, BackendOptions, Launch } from "./launch.ts";
import { Mounts, TEMPORARY_FOLDERS } from "./mounts.ts";
import { type Listener, listenersOf } from "./sockets.ts";

/** Not a port that development servers choose, and below those that the kernel hands out. */
const PROXY_PORT = 28_128;
const MAX_FORWARDED_PORTS = 16;
const POLL_MS = 2;

/** Each program that the sandbox needs, with the package that has it. */
const PACKAGES = { bwrap: "bubblewrap", socat: "socat", nsenter: "util-linux" };
const INSTALLERS = ["apt install", "dnf install", "pacman -S", "zypper install", "apk add"];
type Programs = Record<keyof typeof PACKAGES, string>;

/** These choose what code a program loads, so the command gets them, but not the programs that confine it. */
const LOADER_VARIABLE = /^(PATH|LD_\w+|GCONV_PATH|LOCPATH)$/;

/**
 * Starts the process that holds the session's network: socat, which passes connections on to Palyra's proxy.
 * Each command then joins that network, with mounts and processes of its own.
 */
export async function openLinuxSandbox(options: BackendOptions): Promise<Backend> {
  const { folder, privateFolder, proxy, signal } = options;
  const programs = findPrograms(options.env);
  const env = { PATH: options.env.PATH };
  const socket = join(privateFolder, "proxy");
  await once(proxy.listen(socket), "listening");
  mkdirSync(join(privateFolder, "tmp"));

  const isolation = "--unshare-user --unshare-net --unshare-pid --cap-drop ALL --dev-bind / / --json-status-fd 1";
  const relay = ["-t", "600", `TCP-LISTEN:${PROXY_PORT},bind=127.0.0.1,fork,backlog=512`, "UNIX-CONNECT:proxy"];
  const args = [...isolation.split(" "), programs.socat, ...relay];
  const holder = startChild(programs.bwrap, args, { cwd: privateFolder, env, signal, scratch: folder });
  const own = { cwd: privateFolder, env, signal };
  const [pid, canBind] = await Promise.all([listeningProcess(holder), canBindDescriptors(programs.bwrap, own)]);
  return new LinuxSandbox(programs, pid, canBind, holder, own);
}

/** The stamp of the last bubblewrap that was found to have `--bind-fd`. Each check of a task opens a sandbox. */
let knownToBind: string | undefined;

async function canBindDescriptors(bwrap: string, options: ChildOptions): Promise<boolean> {
  const stats = statOf(bwrap);
  const stamp = stats && JSON.stringify([bwrap, stampOf(stats)]);
  if (stamp && stamp === knownToBind) return true;
  const help = startChild(bwrap, ["--help"], { ...options, cwd: "/", isContained: true });
  const [usage] = await Promise.all([text(help.stdout), help.ended]);
  const canBind = usage.includes("--bind-fd");
  if (canBind) knownToBind = stamp;
  return canBind;
}

class LinuxSandbox implements Backend {
  readonly proxyPort = PROXY_PORT;
  readonly ended: Promise<unknown>;
  readonly #programs: Programs;
  readonly #pid: number;
  readonly #canBindDescriptors: boolean;
  /** For the programs that last no longer than the sandbox. */
  readonly #options: ChildOptions;
  /** By port: what ends each relay to a server of the host's. */
  readonly #hostRelays = new Map<number, () => Promise<unknown>>();
  readonly #forwards = new Map<number, Promise<number>>();

  constructor(programs: Programs, pid: number, canBindDescriptors: boolean, holder: Child, options: ChildOptions) {
    this.#programs = programs;
    this.#pid = pid;
    this.#canBindDescriptors = canBindDescriptors;
    this.#options = options;
    this.ended = holder.ended;
  }

  start({ command, view, env, place, privateFolder, clone, signal }: Launch): Child {
    for (const path of TEMPORARY_FOLDERS.filter((each) => view.accessAt(each) !== "write")) {
      view.set(path, "write", join(privateFolder, "tmp"));
    }
    const variables = Object.entries(env);
    const inner = variables.filter(([name, value]) => LOADER_VARIABLE.test(name) && value !== undefined);
    const outer = {
      ...Object.fromEntries(variables.filter(([name]) => !LOADER_VARIABLE.test(name))),
      ...this.#options.env,
    };
    const dependencies = clone ? mountable(clone) : [];
    const mounts = new Mounts(view, this.#canBindDescriptors);
    const args = [
      ..."--unshare-user --unshare-pid --unshare-ipc --cap-drop ALL".split(" "),
      ...mounts.args,
      ...inner.flatMap(([name, value = ""]) => ["--setenv", name, value]),
      "--chdir",
      place.cwd,
      "--",
      ...shellProgram(env).invocation(command).flat(),
    ];
    try {
      const { descriptors } = mounts;
      const options = { cwd: "/", env: outer, signal, descriptors, isContained: true };
      if (!clone || dependencies.length === 0) return this.#join(this.#programs.bwrap, args, options);
      return this.#joinWith(new Overlays(clone.root, dependencies), args, options);
    } finally {
      mounts.close();
    }
  }

  async forwardPorts(): Promise<Map<number, number>> {
    const forwarded = new Map<number, number>();
    for (const { port } of this.#servers()) {
      if (!this.#forwards.has(port) && forwarded.size < MAX_FORWARDED_PORTS)
        this.#forwards.set(port, this.#forward(port));
      const hostPort = await this.#forwards.get(port);
      if (hostPort) forwarded.set(port, hostPort);
    }
    return forwarded;
  }

  async relayToHost(services: Destination[]): Promise<void> {
    for (const [port, close] of this.#hostRelays) {
      if (services.some((service) => service.port === port)) continue;
      await close();
      this.#hostRelays.delete(port);
    }
    for (const service of services) {
      // A server of the sandbox's own keeps its port.
      const isTaken = this.#hostRelays.has(service.port) || this.#servers().some(({ port }) => port === service.port);
      if (!isTaken) await this.#openHostRelay(service);
    }
  }

  #servers(): Listener[] {
    return listenersOf(this.#pid).filter(({ port }) => port !== PROXY_PORT && !this.#hostRelays.has(port));
  }

  /** socat listens inside, and passes each connection on through a Unix socket that no command can see. */
  async #openHostRelay({ hostname, port }: Destination): Promise<void> {
    const closer = new AbortController();
    const signal = AbortSignal.any([this.#options.signal, closer.signal]);
    const server = createServer({ allowHalfOpen: true }, (inner) => {
      const outer = connect({ host: hostname.replace(/[[\]]/g, ""), port, allowHalfOpen: true });
      inner.on("error", () => outer.destroy()).pipe(outer);
      outer.on("error", () => inner.destroy()).pipe(inner);
    });
    await once(server.listen({ path: join(this.#options.cwd, String(port)), signal }), "listening");
    const listen = hostname.startsWith("[") ? "TCP6-LISTEN" : "TCP4-LISTEN";
    const address = hostname === "localhost" ? "127.0.0.1" : hostname;
    const args = [
      "-t",
      "600",
      `${listen}:${port},bind=${address},fork,reuseaddr,backlog=512`,
      `UNIX-CONNECT:./${port}`,
    ];
    const { stderr, ended } = this.#join(this.#programs.socat, args, { ...this.#options, signal });
    stderr.resume();
    const gone = Promise.allSettled([ended]).then(() => closer.abort());
    this.#hostRelays.set(port, () => {
      closer.abort();
      return gone;
    });
    while (!signal.aborted && !listenersOf(this.#pid).some((inside) => inside.port === port)) await sleep(POLL_MS);
  }

  /** The system chooses the port, so that a command cannot take the place of a service of the user's. */
  async #forward(port: number): Promise<number> {
    const server = createServer({ allowHalfOpen: true }, (socket) => {
      this.#relay(socket, port).catch(() => socket.destroy());
    });
    await once(server.listen({ port: 0, host: "127.0.0.1", signal: this.#options.signal }), "listening");
    return (server.address() as AddressInfo).port;
  }

  async #relay(socket: Socket, port: number): Promise<void> {
    const closed = new AbortController();
    socket.on("error", () => {}).on("close", () => closed.abort());
    const host = this.#servers().find((server) => server.port === port)?.host ?? "127.0.0.1";
    const signal = AbortSignal.any([this.#options.signal, closed.signal]);
    const args = ["-t", "5", "STDIO", `TCP:${host}:${port}`];
    const { stdin, stdout, stderr, ended } = this.#join(this.#programs.socat, args, {
      ...this.#options,
      signal,
      stdin: true,
    });
    stderr.resume();
    if (stdin) socket.pipe(stdin.on("error", () => {}));
    await Promise.all([pipeline(stdout, socket), ended]);
    socket.destroySoon();
  }

  /** Starts bubblewrap where the overlays are mounted, so that it shows them with the clone. */
  #joinWith(overlays: Overlays, args: string[], options: ChildOptions): Child {
    const [program, ...prefix] = overlays.prefix;
    const user = ["--uid", String(process.getuid?.()), "--gid", String(process.getgid?.())];
    const child = this.#join(program, [...prefix, this.#programs.bwrap, ...user, ...args], options);
    return { ...child, ended: child.ended.finally(() => overlays.close()) };
  }

  /** Starts a program in the session's network. */
  #join(program: string, args: string[], options: ChildOptions): Child {
    const namespaces = ["--target", String(this.#pid), "--user", "--net", "--preserve-credentials"];
    return startChild(this.#programs.nsenter, [...namespaces, program, ...args], options);
  }
}

function findPrograms(env: NodeJS.ProcessEnv): Programs {
  const folders = (env.PATH ?? "").split(delimiter).filter(Boolean);
  const find = (name: string): string =>
    folders.map((folder) => join(folder, name)).find((path) => canAccess(path, constants.X_OK)) ?? "";
  const programs = { bwrap: find("bwrap"), socat: find("socat"), nsenter: find("nsenter") };
  const missing = Object.entries(PACKAGES).flatMap(([name, has]) => (programs[name as keyof Programs] ? [] : has));
  if (missing.length === 0) return programs;
  const installer = INSTALLERS.find((command) => find(command.replace(/ .*/, "")));
  const wayOut = installer
    ? `To install that, run: sudo ${installer} ${missing.join(" ")}`
    : "Install that with your system's package manager.";
  throw new PalyraError("unsupported", `It needs ${missing.join(" and ")}. ${wayOut}`);
}

/** The holder's process inside the new namespaces, once commands can reach the proxy. */
async function listeningProcess(holder: Child): Promise<number> {
  let [pid, complaint, hasEnded] = [0, "", false];
  createInterface(holder.stdout).once("line", (status) => (pid = Number(/"child-pid": *(\d+)/.exec(status)?.[1])));
  createInterface(holder.stderr).once("line", (line) => (complaint = line));
  void holder.ended.finally(() => (hasEnded = true)).catch(() => {});
  while (!pid || !listenersOf(pid).some(({ port }) => port === PROXY_PORT)) {
    if (hasEnded) throw new PalyraError("unsupported", complaint || "bubblewrap did not start.");
    await sleep(POLL_MS);
  }
  return pid;
}
