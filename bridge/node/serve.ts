import { pause } from "../../core/base/clock.ts";
import { toFailure } from "../../core/base/errors.ts";
import type { DeviceHost } from "../../core/features/devices/index.ts";
import type { Log } from "../grpc/server/log.ts";

const RETRY_MS = 2000;

export interface NodeServeOptions {
  host: string;
  /** Without it, the port of the last time. */
  nodePort?: number;
}

/** Listens for nodes from when there is a code or a device. Returns what ends that. */
export function serveNodes(devices: DeviceHost, options: NodeServeOptions, log: Log): () => Promise<void> {
  const stopping = new AbortController();
  devices.recover();
  const served = keepListening(devices, options, log, stopping.signal);
  return () => {
    stopping.abort();
    return served;
  };
}

/** A port that is taken must not cost the gateway its runs, and may come free. */
async function keepListening(
  devices: DeviceHost,
  options: NodeServeOptions,
  log: Log,
  signal: AbortSignal,
): Promise<void> {
  let told = "";
  let isWanted = false;
  while (!signal.aborted) {
    try {
      // For good: a code that met a problem is withdrawn, and the next one must not meet it after it has passed.
      isWanted ||= await devices.untilWanted(signal);
      if (!isWanted) return;
      const { listenForNodes } = await import("./listener.ts");
      await listenForNodes(devices, options, log, signal);
    } catch (error) {
      const { message } = toFailure(error);
      if (message !== told) log("error", "nodes.failed", { message: (told = message) });
      await pause(RETRY_MS, signal);
    }
  }
}
