import type { Server } from "node:net";
import type { Destination } from "../../base/http/address.ts";
import type { Child } from "../../base/processes/child.ts";
import type { Launch } from "./launch.ts";

/** What the operating system gives a session's sandbox. */
export interface Backend {
  /** The port of Palyra's proxy, as commands see it. */
  proxyPort: number;
  /** Settles once the sandbox and its folder are gone. */
  ended: Promise<unknown>;
  start(launch: Launch): Child;
  /** Makes the servers inside reachable from the host's loopback. Gives the host's port for each port inside. */
  forwardPorts(): Promise<Map<number, number>>;
  /** Makes these servers on the host's loopback, and no others, reachable at the same addresses inside. */
  relayToHost(services: Destination[]): Promise<void>;
}

export interface BackendOptions {
  /** The session's folder, which exists. The backend removes it at its end, even if Palyra is killed. */
  folder: string;
  privateFolder: string;
  proxy: Server;
  /** With a PATH that finds nothing in the workspace. */
  env: NodeJS.ProcessEnv;
  /** Ends the sandbox. */
  signal: AbortSignal;
}
