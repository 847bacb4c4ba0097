import type { Gateway } from "../../core/app/gateway.ts";
import type { SessionOptions } from "../binding.ts";
import { onTermination } from "../signals.ts";
import { acpAgent, type Locally } from "./agent.ts";
import { claimStdio } from "./stdio.ts";

/** Serves one client, until it closes stdin or the process is asked to end. */
export async function serveAcp(gateway: Gateway, flags: SessionOptions, locally: Locally): Promise<void> {
  const connection = acpAgent(gateway, flags, locally).connect(claimStdio());
  onTermination(() => connection.close());
  await connection.closed;
}
