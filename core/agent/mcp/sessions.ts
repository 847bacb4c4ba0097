import { isDeepStrictEqual } from "node:util";
import { toFailure } from "../../base/errors.ts";
import type { Services } from "../../platform/services.ts";
import type { ServerSpecs } from "../../schema/settings/mcp.ts";
import { getSession, projectOfSession } from "../../services/sessions/sessions.ts";
import { Server } from "./server.ts";
import { serversFor, type Sources } from "./sources.ts";

/** The servers of one session. */
export class SessionServers {
  all: Server[] = [];
  /** Set once a client has attached. */
  fromClient: ServerSpecs | undefined;
  isInRun = false;
  /** When the newest of them was first started. */
  startedAt = 0;
  readonly #services: Services;
  #notice: string | undefined;
  #told: string[] = [];
  #closing: Promise<unknown> | undefined;

  constructor(services: Services) {
    this.#services = services;
  }

  /** Whether there are servers, or will be once the user has followed a notice. */
  get areExpected(): boolean {
    return this.all.length > 0 || this.#notice !== undefined;
  }

  /** Makes what runs match the settings and the trust of this moment, and gives failed servers another try. */
  refresh(cwd: string, project = cwd): void {
    const { entries, notice } = this.#sources(project);
    const before = this.all;
    this.#notice = notice;
    this.all = entries.map(
      (entry) =>
        before.find((server) => isDeepStrictEqual(server.entry, entry)) ?? new Server(this.#services, entry, cwd),
    );
    if (this.all.some((server) => !before.includes(server))) this.startedAt = this.#services.clock.now();
    this.#close(before.filter((server) => !this.all.includes(server)));
    for (const server of this.all) server.start();
  }

  /** The problems that have come up since the last call, and `more` if it is new. */
  news(more?: string): string[] {
    const problems = [this.#notice, more, ...this.all.map((server) => server.problem)];
    const told = this.#told;
    this.#told = problems.filter((problem) => problem !== undefined);
    return this.#told.filter((problem) => !told.includes(problem));
  }

  async close(): Promise<void> {
    this.#close(this.all.splice(0));
    await this.#closing;
  }

  #sources(cwd: string): Sources {
    try {
      return serversFor(this.#services, cwd, this.fromClient);
    } catch (error) {
      // Broken settings must not keep a session from being opened and read.
      return { entries: [], notice: toFailure(error).message };
    }
  }

  #close(servers: Server[]): void {
    if (servers.length > 0) this.#closing = Promise.allSettled([this.#closing, ...servers.map((one) => one.close())]);
  }
}

/** The MCP servers that this process runs, by session. Nothing of the protocol loads until there is one. */
export class McpSessions {
  readonly #services: Services;
  readonly #sessions = new Map<string, SessionServers>();
  #isClosed = false;

  constructor(services: Services) {
    this.#services = services;
  }

  /**
   * A client attaches with `fromClient`. A run opens without it, and those that the client last gave stay.
   * Servers that no client holds last until another session opens, or a script's sessions would each leave theirs.
   * A gateway's client cannot attach, and holds them by watching the session.
   */
  open(sessionId: string, fromClient?: ServerSpecs): SessionServers {
    const { store } = this.#services;
    const { id, cwd, routine_id } = getSession(store, sessionId);
    for (const [otherId, other] of this.#sessions) {
      const isHeld = other.fromClient !== undefined || other.isInRun || store.changes.hasReaders(otherId);
      if (otherId !== id && !isHeld) void this.close(otherId);
    }
    const servers = this.#sessions.get(id) ?? new SessionServers(this.#services);
    this.#sessions.set(id, servers);
    if (fromClient) servers.fromClient = fromClient;
    else servers.isInRun = true;
    // A server that started now would keep the process from ending.
    if (!this.#isClosed) servers.refresh(cwd, routine_id === null ? cwd : projectOfSession(store, id));
    return servers;
  }

  get sessionIds(): string[] {
    return [...this.#sessions.keys()];
  }

  async close(sessionId: string): Promise<void> {
    const servers = this.#sessions.get(sessionId);
    this.#sessions.delete(sessionId);
    await servers?.close();
  }

  async closeAll(): Promise<void> {
    this.#isClosed = true;
    await Promise.all(this.sessionIds.map((id) => this.close(id)));
  }
}
