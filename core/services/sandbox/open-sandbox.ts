import { mkdirSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { cloneAt } from "../../base/clone-record.ts";
import { toFailure } from "../../base/errors.ts";
import { Mutex } from "../../base/mutex.ts";
import { displayPath, realLocation, withSafePath } from "../../base/paths.ts";
import { commandEnvironment } from "../../platform/environment.ts";
import type { Services } from "../../platform/services.ts";
import { placeOf } from "../policy/place.ts";
import type { PolicyRule } from "../policy/policy.ts";
import { shown } from "../shell/inspection.ts";
import { copyDependencies, withClonePaths } from "../workspace/clones/dependencies.ts";
import { lookAt } from "../workspace/disk.ts";
import { needsCopy } from "./clone.ts";
import { chooseFiles } from "./files.ts";
import { SandboxGit } from "./git/sandbox-git.ts";
import { SandboxGuards } from "./guards/guards.ts";
import type { AfterCommand, Backend, Launch } from "./launch.ts";
import { PathRules } from "./path-rules.ts";
import { SandboxProxy } from "./proxy.ts";
import type { CommandProcess, SandboxedCommand } from "./sandbox.ts";
import { Survey } from "./survey.ts";
import { provideCaches } from "./toolchains/caches.ts";
import { redirectSettings } from "./toolchains/toolchains.ts";
import { View, type ViewEntry } from "./view.ts";

export async function openSandbox(
  services: Services,
  cwd: string,
  folder: string,
  temporaryFolder: string,
): Promise<OpenSandbox> {
  const env = withSafePath(await commandEnvironment(services.env, services.settings()), cwd);
  const open =
    process.platform === "darwin"
      ? (await import("./macos.ts")).openMacSandbox
      : (await import("./linux.ts")).openLinuxSandbox;
  const privateFolder = join(folder, "private");
  for (const each of [folder, privateFolder]) mkdirSync(each, { mode: 0o700 });
  if (!lookAt(temporaryFolder)) mkdirSync(temporaryFolder, { mode: 0o700 });
  const proxy = new SandboxProxy();
  const closer = new AbortController();
  try {
    const backend = await open({ folder, privateFolder, proxy: proxy.server, env, signal: closer.signal });
    return new OpenSandbox(backend, proxy, closer, { privateFolder, temporaryFolder });
  } catch (error) {
    closer.abort();
    proxy.close();
    rmSync(folder, { recursive: true, force: true });
    throw error;
  }
}

interface Running {
  command: string;
  /** Only for a background command. */
  protection?: Protection;
  stopper: AbortController;
  notes: string[];
}

/** A sandbox that is running. Each command gets a new view of the disk, under the rules and files of that moment. */
export class OpenSandbox {
  readonly ended: Promise<unknown>;
  readonly #backend: Backend;
  readonly #proxy: SandboxProxy;
  readonly #closer: AbortController;
  readonly #folders: { privateFolder: string; temporaryFolder: string };
  readonly #survey = new Survey();
  readonly #guards = new SandboxGuards();
  readonly #git = new SandboxGit();
  readonly #running = new Map<Promise<unknown>, Running>();
  readonly #starting = new Mutex();
  #rules: PathRules | undefined;

  constructor(
    backend: Backend,
    proxy: SandboxProxy,
    closer: AbortController,
    folders: { privateFolder: string; temporaryFolder: string },
  ) {
    this.#backend = backend;
    this.#proxy = proxy;
    this.#closer = closer;
    this.#folders = folders;
    this.ended = backend.ended.finally(() => {
      closer.abort();
      proxy.close();
    });
  }

  /** Commands may run together, but they start one at a time, as each view depends on the commands that are running. */
  start(command: SandboxedCommand): Promise<CommandProcess> {
    return this.#starting.run(() => this.#start(command));
  }

  async #start(command: SandboxedCommand): Promise<CommandProcess> {
    await copyDependencies(command, command.cwd, (each) => needsCopy(each, command.command, command.rules));
    const stopper = new AbortController();
    const launch = this.#launchOf({ ...command, signal: AbortSignal.any([command.signal, stopper.signal]) });
    const afterwards: AfterCommand[] = [];
    const notes: string[] = [];
    const finish = async (): Promise<void> => {
      this.#survey.refresh();
      for (const after of afterwards.toReversed()) {
        notes.push(...(await after().catch((error: unknown) => [toFailure(error).message])));
      }
    };
    try {
      this.#survey.refresh();
      await this.#guards.checkRunning();
      chooseFiles(launch);
      afterwards.push(await this.#guards.prepare(launch, command.rules));
      const protection = command.background ? new Protection(launch) : undefined;
      notes.push(...(await this.#stopUnprotected(launch)));
      afterwards.push(await this.#git.prepare(launch));
      redirectSettings(launch);
      await provideCaches(launch);
      launch.view.set(this.#folders.temporaryFolder, "write");
      if (command.gate) {
        await this.#backend.relayToHost(await command.gate.localServices());
        afterwards.push(this.#proxy.prepare(launch, this.#backend.proxyPort, command.gate));
      }
      const child = this.#backend.start(launch);
      const ended = child.ended.finally(finish).finally(() => this.#running.delete(ended));
      this.#running.set(ended, { command: command.command, protection, stopper, notes });
      const reviewFailure = async (output: string): Promise<void> =>
        void notes.push(...this.#git.explainFailure(output));
      return { ...child, ended, notes, savedGit: launch.savedGit, reviewFailure };
    } catch (error) {
      await finish();
      throw error;
    }
  }

  forwardPorts(): Promise<Map<number, number>> {
    return this.#backend.forwardPorts();
  }

  async close(): Promise<void> {
    this.#closer.abort();
    await Promise.allSettled([this.ended, ...this.#running.keys()]);
    this.#git.close();
  }

  /** A background command must not be a way round what `launch` is kept from, as a server of files would be. */
  async #stopUnprotected(launch: Launch): Promise<string[]> {
    const said: string[] = [];
    for (const [ended, { command, protection, stopper, notes }] of this.#running) {
      const gap = protection?.gapUnder(launch);
      if (gap === undefined) continue;
      stopper.abort();
      await Promise.allSettled([ended]);
      const cause = `it could still reach ${shown(displayPath(launch.place.root, gap))}, which is now hidden or read-only`;
      said.push(
        `The background command ${shown(command)} was stopped, since ${cause}. Start it again if it is needed.`,
      );
      said.push(...notes.splice(0));
    }
    return said;
  }

  #launchOf(request: SandboxedCommand): Launch {
    const { command, services, settings } = request;
    const { privateFolder, temporaryFolder } = this.#folders;
    const place = placeOf(services, request, settings);
    return {
      command,
      services,
      settings,
      place,
      roots: [place.root, ...place.others],
      project: realLocation(request.project),
      isCheck: request.isCheck,
      clone: cloneAt(place.root),
      rules: this.#rulesFor(request.rules, place.root),
      survey: this.#survey,
      privateFolder,
      view: new View(),
      savedGit: [],
      env: { ...withClonePaths(request.env, place.root), TMPDIR: temporaryFolder, XDG_RUNTIME_DIR: undefined },
      signal: AbortSignal.any([request.signal, this.#closer.signal]),
    };
  }

  /** The survey keeps its results for as long as the same rules ask for them. */
  #rulesFor(rules: PolicyRule[], root: string): PathRules {
    if (this.#rules?.key !== PathRules.keyOf(rules, root)) this.#rules = new PathRules(rules, root);
    return this.#rules;
  }
}

const OPENNESS = { hidden: 0, read: 1, write: 2 };

/** What a command was kept from when it started. Its mounts cannot be changed later, but the disk and the rules can. */
class Protection {
  readonly #view = new View();
  readonly #rules: PathRules;
  /** The file that each mount was put on. A mount falls off when its file is replaced, as many editors do to save. */
  readonly #identities = new Map<string, string | undefined>();

  constructor({ view, rules }: Launch) {
    this.#rules = rules;
    for (const { path, access, source } of view.entries()) {
      this.#view.set(path, access, source);
      this.#identities.set(path, identityOf(path));
    }
  }

  /** A path that `later` hides or locks, and that this command can still read or write. */
  gapUnder({ view, rules }: Launch): string | undefined {
    const wasAllowed = (path: string): boolean =>
      this.#rules.covers("allow", "secret", path) && rules.isSecret(path) && !rules.covers("deny", "read", path);
    const gaps = view.entries().filter((entry) => opennessOf(entry) < this.#opennessAt(entry.path));
    // The guards check a new repository for as long as the command runs.
    return gaps.find(({ path }) => basename(path) !== ".git" && !wasAllowed(path))?.path;
  }

  #opennessAt(path: string): number {
    let entry = this.#view.entryAt(path);
    while (entry && identityOf(entry.path) !== this.#identities.get(entry.path)) {
      entry = this.#view.entryAbove(entry.path);
    }
    return entry ? opennessOf(entry) : OPENNESS.hidden;
  }
}

/** A file that is replaced by a copy is as good as hidden. */
function opennessOf({ access, source }: ViewEntry): number {
  return OPENNESS[source === undefined ? access : "hidden"];
}

/** An inode's number alone is soon used again. */
function identityOf(path: string): string | undefined {
  const stats = lookAt(path);
  return stats ? `${stats.ino} ${stats.birthtimeMs}` : undefined;
}
