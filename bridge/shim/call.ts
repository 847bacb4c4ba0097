import { type AnyMessage, RequestError } from "@agentclientprotocol/sdk";
import * as z from "zod";

// Without `jsonrpc`, which the shim has never asked of a 0.0.x client.
const Call = z.object({ method: z.string(), id: z.union([z.string(), z.number()]).nullish() });

/** Whether it is a request or a notification. The stream passes on any JSON object. */
export function isCall(message: AnyMessage): boolean {
  return Call.safeParse(message).success;
}

/** JSON-RPC's answer to a message whose id cannot be trusted. */
export function notACall(): AnyMessage {
  return { jsonrpc: "2.0", id: null, error: RequestError.invalidRequest().toErrorResponse() };
}
