import { resolve } from "node:path";
import type { AgentApp, AgentConnection, AnyMessage, ClientConnection, Stream } from "@agentclientprotocol/sdk";
import * as z from "zod";
import type { Gateway } from "../../core/app/gateway.ts";
import { acpAgent } from "../acp/agent.ts";
import { claimStdio } from "../acp/stdio.ts";
import type { AgentOptions } from "../cli/agent/turn.ts";
import { onTermination } from "../signals.ts";
import { isCall, notACall } from "./call.ts";
import { fromEarlyV1 } from "./early-v1.ts";
import { servePreV1 } from "./pre-v1/serve.ts";

const PreV1Greeting = z.object({ params: z.object({ protocolVersion: z.string() }) });

/** Serves one client of ACP 0.0.x or of early v1, as its first call shows, until it goes or the process must end. */
export async function serveOlderAcp(gateway: Gateway, options: AgentOptions): Promise<void> {
  if (options.model) await gateway.call("models.status", { model: options.model });
  const connection = await connectOlderClient(acpAgent(gateway, options), claimStdio(), resolve(options.cwd ?? "."));
  if (!connection) return;
  onTermination(() => connection.close());
  await connection.closed;
}

/** Undefined if the client goes before it has said anything. */
export async function connectOlderClient(
  agent: AgentApp,
  { readable, writable }: Stream,
  cwd: string,
): Promise<AgentConnection | ClientConnection | undefined> {
  const messages = readable.values();
  const first = await firstCall(messages, writable);
  if (!first) return undefined;

  const stream = { writable, readable: ReadableStream.from(startingWith(first, messages)) };
  return PreV1Greeting.safeParse(first).success ? servePreV1(agent, stream, cwd) : agent.connect(fromEarlyV1(stream));
}

/** What is no call says nothing of the dialect, so it is refused and must not settle that. */
async function firstCall(
  messages: AsyncIterator<AnyMessage>,
  writable: Stream["writable"],
): Promise<AnyMessage | undefined> {
  const writer = writable.getWriter();
  try {
    for (let next = await messages.next(); !next.done; next = await messages.next()) {
      if (isCall(next.value)) return next.value;
      await writer.write(notACall());
    }
    return undefined;
  } finally {
    writer.releaseLock();
  }
}

async function* startingWith(first: AnyMessage, rest: AsyncIterable<AnyMessage>): AsyncGenerator<AnyMessage> {
  yield first;
  yield* rest;
}
