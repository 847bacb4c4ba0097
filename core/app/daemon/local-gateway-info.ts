import { existsSync, readFileSync } from "node:fs";
import { systemClock } from "../../base/clock.ts";
import { resolvePaths } from "../../base/state-paths.ts";
import { runningListener, tokenFileOf, workerTokenFileOf } from "../../platform/gateway-listener.ts";
import type { Listener } from "../../schema/records/listener.ts";
import { Engine } from "../engine.ts";

/** What a client can learn of a gateway that runs on its own state root. */
export class LocalGatewayInfo {
  readonly #url: string;
  readonly #env: NodeJS.ProcessEnv;
  readonly #engine: Engine;

  constructor(url: string, env: NodeJS.ProcessEnv) {
    this.#url = url;
    this.#env = env;
    this.#engine = new Engine(env, systemClock);
  }

  /** Ask anew for each call: once the gateway has gone, anybody may listen on its port. */
  token(kind: "client" | "worker" = "client"): string | undefined {
    const fileOf = kind === "worker" ? workerTokenFileOf : tokenFileOf;
    // With it, the agent's own shell could answer the agent's approvals.
    const listener = this.#env.PALYRA_AGENT ? undefined : this.#listener();
    return listener && readFileSync(fileOf(resolvePaths(this.#env)), "utf8").trim();
  }

  certificateFile(): string | undefined {
    return this.#listener()?.certificate_file ?? undefined;
  }

  close(): Promise<void> {
    return this.#engine.close();
  }

  #listener(): Listener | undefined {
    // A machine that is only a client needs no store.
    if (!existsSync(tokenFileOf(resolvePaths(this.#env)))) return undefined;
    const listener = runningListener(this.#engine.services());
    return listener?.grpc_url === this.#url ? listener : undefined;
  }
}
