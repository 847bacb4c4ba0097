import type { Runner } from "../agent/loop/runner.ts";
import type { McpSessions } from "../agent/mcp/sessions.ts";
import type { Clock } from "../base/clock.ts";
import { resolvePaths } from "../base/state-paths.ts";
import { writesFinished } from "../base/writes-in-progress.ts";
import type { FeatureEngine } from "../features/engine.ts";
import type { Scheduler } from "../features/routines/scheduler.ts";
import { loadSettings } from "../platform/config/load-settings.ts";
import type { OperationContext } from "../platform/operation.ts";
import type { Services } from "../platform/services.ts";
import { migrate } from "../platform/store/migrate.ts";
import { Owners } from "../platform/store/owners.ts";
import { Store } from "../platform/store/store.ts";
import type { Caller } from "../schema/caller.ts";
import type { ProtocolAdapters } from "../schema/protocol-adapters.ts";
import { migrations } from "./migrations.ts";

/** What all of a process's callers share. The store opens, and the agent loop loads, on first use. */
export class Engine implements FeatureEngine {
  readonly adapters: ProtocolAdapters | undefined;
  readonly #env: NodeJS.ProcessEnv;
  readonly #clock: Clock;
  #openedServices: Services | undefined;
  #loadedRunner: Promise<Runner> | undefined;
  #loadedScheduler: Promise<Scheduler> | undefined;
  #loadedMcp: Promise<McpSessions> | undefined;

  constructor(env: NodeJS.ProcessEnv, clock: Clock, adapters?: ProtocolAdapters) {
    this.adapters = adapters;
    this.#env = env;
    this.#clock = clock;
  }

  services(): Services {
    if (this.#openedServices) return this.#openedServices;
    const paths = resolvePaths(this.#env);
    const store = new Store(paths.stateRoot);
    migrate(store, migrations);
    return (this.#openedServices = {
      store,
      paths,
      owners: new Owners(paths.stateRoot),
      clock: this.#clock,
      env: this.#env,
      settings: () => loadSettings(paths.configFile),
    });
  }

  contextOf(caller: Caller): OperationContext {
    return {
      ...this.services(),
      caller,
      notify: caller.notify,
      adapters: this.adapters,
      scheduler: () => this.scheduler(),
    };
  }

  runner(): Promise<Runner> {
    const services = this.services();
    return (this.#loadedRunner ??= Promise.all([
      import("../agent/loop/runner.ts"),
      import("./local-host.ts"),
      this.mcp(),
    ]).then(([{ Runner }, { localHost }, mcp]) => new Runner(services, mcp, (run) => localHost(this, run))));
  }

  mcp(): Promise<McpSessions> {
    const services = this.services();
    return (this.#loadedMcp ??= import("../agent/mcp/sessions.ts").then(
      ({ McpSessions }) => new McpSessions(services),
    ));
  }

  scheduler(): Promise<Scheduler> {
    return (this.#loadedScheduler ??= import("../features/routines/scheduler.ts").then(
      ({ Scheduler }) => new Scheduler(this),
    ));
  }

  /** The sessions that may have background commands, a sandbox or MCP servers in this process. */
  async sessionsWithPrograms(): Promise<Set<string>> {
    const [runner, mcp] = [await this.#loadedRunner, await this.#loadedMcp];
    return new Set([...(runner?.sessionsWithPrograms ?? []), ...(mcp?.sessionIds ?? [])]);
  }

  async endProgramsOf(sessionId: string): Promise<void> {
    const [runner, mcp] = [await this.#loadedRunner, await this.#loadedMcp];
    // Together, so that a run that starts meanwhile keeps the servers that it opens.
    await Promise.all([runner?.endPrograms(sessionId), mcp?.close(sessionId)]);
  }

  async interruptRuns(): Promise<void> {
    await (await this.#loadedScheduler)?.close();
    await (await this.#loadedRunner)?.interruptAll();
  }

  async close(): Promise<void> {
    await this.interruptRuns();
    await (await this.#loadedRunner)?.endPrograms();
    await (await this.#loadedMcp)?.closeAll();
    // An operation, such as an undo, belongs to no run.
    await writesFinished();
    this.#openedServices?.owners.release();
    this.#openedServices?.store.close();
  }
}
