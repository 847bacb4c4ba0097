import { createHmac, randomBytes } from "node:crypto";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Destination } from "../../base/http/address.ts";
import { realLocation } from "../../base/paths.ts";
import type { Child } from "../../base/processes/child.ts";
import { sha256 } from "../../base/sha256.ts";
import type { Services } from "../../platform/services.ts";
import type { Settings } from "../../schema/settings/settings.ts";
import type { SavedGit } from "../../schema/workspace/git-change.ts";
import type { SessionFolders } from "../policy/place.ts";
import type { PolicyRule } from "../policy/policy.ts";
import { type ConnectionGate, Connections } from "./connections.ts";
import type { OpenSandbox } from "./open-sandbox.ts";
import { listenersOf } from "./sockets.ts";

/** Keeps other users from guessing a session's folder, which still has one name for as long as this process lives. */
const SALT = randomBytes(16);

const CONNECTION_FAILURE = /refused|(?:n't|not|failed to|unable to) (?:connect|reach)/i;
/** As in `127.0.0.1:5432`, `localhost port 5432` and `host='localhost', port=5432`. */
const LOCAL_PORT = /(?:localhost|127\.0\.0\.1|::1)\D{1,12}(\d{4,5})\b/gi;
/** Nothing in the sandbox may listen on a lower one. */
const FIRST_RELAYED_PORT = 1024;

export interface SandboxedCommand extends SessionFolders {
  command: string;
  background?: boolean;
  services: Services;
  settings: Settings;
  /** The user's own checkout, which is not `cwd` where that is a routine's clone. */
  project: string;
  /** The `read`, `edit` and `secret` rules in force. */
  rules: PolicyRule[];
  /** A check has caches apart from the model's, which could hold whatever makes it pass. */
  isCheck?: boolean;
  /** Without one, the command reaches no host. */
  gate?: ConnectionGate;
  env: NodeJS.ProcessEnv;
  signal: AbortSignal;
}

export interface CommandProcess extends Child {
  /** What the sandbox has to say about the command. It is complete once the command has `ended`. */
  notes?: string[];
  /** Takes the output of a command that has failed, and may add to its notes. */
  reviewFailure?: (output: string) => Promise<void>;
  /** What the command changed in git. It is complete once the command has `ended`. */
  savedGit?: SavedGit[];
}

/** A session's sandbox, whose commands share a network and a temporary folder. It starts when it is first used. */
export class Sandbox {
  /** `$TMPDIR` for its commands, at the same path on the host. It exists while the sandbox is open, unless it is kept. */
  readonly temporaryFolder: string;
  readonly connections = new Connections();
  /** The ports that Palyra has opened on the host for servers inside. */
  readonly #forwards = new Set<number>();
  /** Removed with the sandbox, even if Palyra is killed. */
  readonly #folder: string;
  readonly #keptFolder: string | undefined;
  #opened: Promise<OpenSandbox> | undefined;

  /** A `keptFolder` serves as `$TMPDIR`, and outlives the sandbox. The folder that holds it must be the caller's own. */
  constructor(sessionId: string, keptFolder?: string) {
    const name = createHmac("sha256", SALT).update(sessionId).digest("hex").slice(0, 12);
    this.#folder = join(realLocation(tmpdir()), `palyra-${name}`);
    this.#keptFolder = keptFolder;
    this.temporaryFolder = keptFolder ?? join(this.#folder, "tmp");
  }

  /** For a subagent that works in a clone of its own. */
  forSubagent(callId: string): Sandbox {
    const kept = this.#keptFolder && `${this.#keptFolder}-${sha256(callId).slice(0, 8)}`;
    return new Sandbox(`${this.#folder} ${callId}`, kept);
  }

  get isOpen(): boolean {
    return this.#opened !== undefined;
  }

  open(services: Services, cwd: string): Promise<OpenSandbox> {
    if (this.#opened) return this.#opened;
    const opened = import("./open-sandbox.ts").then(({ openSandbox }) =>
      openSandbox(services, cwd, this.#folder, this.temporaryFolder),
    );
    // After a failure, or if somebody kills it, the next command starts it again.
    const forget = (): void => {
      if (this.#opened === opened) this.#opened = undefined;
    };
    opened.then(({ ended }) => ended).then(forget, forget);
    return (this.#opened = opened);
  }

  async start(command: SandboxedCommand): Promise<CommandProcess> {
    return (await this.open(command.services, command.cwd)).start(command);
  }

  /** Opens a port on the host for each server inside. Gives the host's port for each port inside. */
  async forwardPorts(): Promise<Map<number, number>> {
    const ports = (await (await this.#opened)?.forwardPorts()) ?? new Map<number, number>();
    for (const port of ports.values()) this.#forwards.add(port);
    return ports;
  }

  async describeServers(): Promise<string[]> {
    const ports = [...(await this.forwardPorts())];
    return ports.map(([inside, host]) => `Port ${inside} of the sandbox is open at http://127.0.0.1:${host}/`);
  }

  /**
   * The user's own servers, such as a database, that a command has failed to reach. Only its output shows that, since
   * a connection to localhost does not pass the proxy.
   */
  async hostServersMissedIn(output: string): Promise<Destination[]> {
    if (!CONNECTION_FAILURE.test(output)) return [];
    const named = new Set(Array.from(output.matchAll(LOCAL_PORT), ([, port]) => Number(port)));
    const inside = await this.forwardPorts();
    const onHost = new Set(listenersOf(process.pid).map(({ port }) => port));
    return [...named]
      .filter(
        (port) => port >= FIRST_RELAYED_PORT && onHost.has(port) && !inside.has(port) && !this.#forwards.has(port),
      )
      .map((port) => ({ hostname: "localhost", port }));
  }

  async close(): Promise<void> {
    const opened = await this.#opened?.catch(() => undefined);
    await opened?.close();
  }
}
