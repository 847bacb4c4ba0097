import type { AgentContext, ClientCapabilities, SessionUpdate } from "@agentclientprotocol/sdk";
import type { Gateway } from "../../core/app/gateway.ts";

/** The two ends of one connection. */
export interface Peers {
  gateway: Gateway;
  client: AgentContext;
  capabilities: ClientCapabilities;
  /** Aborts when the connection ends. */
  closed: AbortSignal;
}

export function sendUpdate({ client }: Peers, sessionId: string, update: SessionUpdate): Promise<void> {
  return client.notify("session/update", { sessionId, update });
}
