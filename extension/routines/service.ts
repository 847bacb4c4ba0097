import { execFile } from "node:child_process";
import { EventEmitter } from "node:events";
import { existsSync, readdirSync } from "node:fs";
import { cp, mkdir, mkdtemp, rename, rm } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, dirname, join } from "node:path";
import { type Installation, launchOf } from "../agent/launch.ts";

export interface Installed {
  file: string;
  /** What routines will lack in the service. */
  problems: string[];
}

/**
 * The gateway as a service of the system. An update of the extension deletes the folder of the bundled agent, so the
 * service runs a copy. Each version has its own, since a running gateway loads its parts as it needs them.
 */
export class SchedulerService extends EventEmitter<{ changed: [] }> {
  readonly #installation: () => Installation;
  readonly #copies: string;
  readonly #version: string;

  constructor(installation: () => Installation, copies: string, version: string) {
    super();
    this.#installation = installation;
    this.#copies = copies;
    this.#version = version;
  }

  /** Whether another version of the extension installed it. */
  get isStale(): boolean {
    return this.#otherCopies().length > 0;
  }

  async install(): Promise<Installed> {
    const installation = this.#installation();
    const bundledAgent = installation.override.trim() ? "" : await this.#copy(installation.bundledAgent);
    const installed = JSON.parse(await gateway({ ...installation, bundledAgent }, "install")) as Installed;
    await this.#remove(this.#otherCopies());
    return installed;
  }

  async uninstall(): Promise<void> {
    await gateway(this.#installation(), "uninstall");
    await this.#remove([this.#copies]);
  }

  async #copy(agent: string): Promise<string> {
    const folder = join(this.#copies, this.#version);
    if (!existsSync(folder)) {
      // Renamed once it is whole, so that a copy that was cut short is never run.
      await mkdir(this.#copies, { recursive: true });
      const unfinished = await mkdtemp(join(this.#copies, "unfinished-"));
      await cp(dirname(agent), unfinished, { recursive: true });
      await rename(unfinished, folder);
    }
    return join(folder, basename(agent));
  }

  #otherCopies(): string[] {
    const names = existsSync(this.#copies) ? readdirSync(this.#copies) : [];
    return names.filter((name) => name !== this.#version).map((name) => join(this.#copies, name));
  }

  async #remove(folders: string[]): Promise<void> {
    for (const folder of folders) await rm(folder, { recursive: true, force: true });
    this.emit("changed");
  }
}

function gateway(installation: Installation, verb: string): Promise<string> {
  const { command, args, env } = launchOf(installation, ["gateway", verb, "--json"]);
  return new Promise((resolve, reject) => {
    execFile(command, args, { cwd: homedir(), env, windowsHide: true }, (error, stdout, stderr) => {
      if (error) reject(new Error(/^palyra: ([^]*)/m.exec(stderr)?.[1]?.trim() ?? error.message));
      else resolve(stdout);
    });
  });
}
