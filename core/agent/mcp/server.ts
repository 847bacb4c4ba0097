import type { Tool } from "@modelcontextprotocol/client";
import { PalyraError, toFailure } from "../../base/errors.ts";
import type { Services } from "../../platform/services.ts";
import type { Connection } from "./connection.ts";
import type { ServerEntry } from "./sources.ts";

/** One of a session's servers. It starts in the background, and again when it is wanted after it has failed. */
export class Server {
  readonly entry: ServerEntry;
  /** Set while it starts. It never rejects. */
  starting: Promise<void> | undefined;
  readonly #services: Services;
  readonly #cwd: string;
  readonly #stop = new AbortController();
  #connection: Connection | undefined;
  #failure: string | undefined;

  constructor(services: Services, entry: ServerEntry, cwd: string) {
    this.entry = entry;
    this.#services = services;
    this.#cwd = cwd;
  }

  /** Those that it last had. */
  get tools(): Tool[] {
    return this.#connection?.tools ?? [];
  }

  /** What keeps it from being used, as the user and the model are told. */
  get problem(): string | undefined {
    const subject = `The MCP server "${this.entry.name}"`;
    if (this.#failure) return `${subject} did not start. ${this.#failure}`;
    if (!this.#connection) return `${subject} has not answered yet. Its tools can be used once it does.`;
    return this.#connection.lost && `${subject} has stopped. ${this.#connection.lost}`;
  }

  /** Does nothing to one that is starting or working. */
  start(): void {
    if (this.starting || !this.problem || this.#stop.signal.aborted) return;
    this.starting = this.#connect()
      .catch((error: unknown) => void (this.#failure = toFailure(error).message))
      .finally(() => (this.starting = undefined));
  }

  /** Throws its problem, if it has one. */
  working(): Connection {
    if (this.#connection && !this.problem) return this.#connection;
    throw new PalyraError("connectivity", `${this.problem} Nothing was sent to it.`);
  }

  async close(): Promise<void> {
    this.#stop.abort();
    await this.starting;
    await this.#connection?.close();
  }

  async #connect(): Promise<void> {
    await this.#connection?.close();
    const { Connection } = await import("./connection.ts");
    this.#connection = await Connection.open(this.#services, this.entry, this.#cwd, this.#stop.signal);
    this.#failure = undefined;
  }
}
