import { systemClock } from "../../base/clock.ts";
import { PalyraError } from "../../base/errors.ts";
import type { GatewayTransport } from "../../features/routines/workers/worker/gateway-rpc.ts";
import { Worker, type WorkerOptions } from "../../features/routines/workers/worker/worker.ts";
import { runningListener } from "../../platform/gateway-listener.ts";
import { Engine } from "../engine.ts";

/** The engine of `palyra worker`. */
export class WorkerHost {
  readonly #engine: Engine;

  constructor(env: NodeJS.ProcessEnv) {
    this.#engine = new Engine(env, systemClock);
  }

  /** The gateway that is named, or else the one that runs on this state root. */
  gatewayUrl(flag: string | undefined): string {
    const services = this.#engine.services();
    const named = flag ?? (services.env.PALYRA_GATEWAY?.trim() || services.settings().gateway.url);
    const url = named ?? runningListener(services)?.grpc_url;
    if (url) return url;
    throw new PalyraError("invalid", "No gateway runs on this state root. Name one with --gateway.");
  }

  createWorker(transport: GatewayTransport, options: WorkerOptions): Worker {
    return new Worker(this.#engine.services(), transport, options);
  }

  close(): Promise<void> {
    return this.#engine.close();
  }
}
