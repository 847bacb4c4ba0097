import { addAbortListener } from "node:events";
import { credentials, type Metadata } from "@grpc/grpc-js";
import { pause } from "../../core/base/clock.ts";
import type { PalyraError } from "../../core/base/errors.ts";
import type { GatewayTransport } from "../../core/features/routines/index.ts";
import { type AskRequest, WorkerServiceClient } from "../../proto/generated/palyra/v1/worker.ts";
import { type Connection, ConnectionLost } from "../grpc/client/connection.ts";

const RETRY_MS = 250;

/** It gives up at once only on a gateway that it has never reached, which is more likely a wrong address. */
export function uplinkOver(connection: Connection, onLoss: (error: PalyraError) => void): GatewayTransport {
  const client = new WorkerServiceClient("", credentials.createInsecure(), {
    channelOverride: connection.client.getChannel(),
  });
  const send = (request: AskRequest, headers: Metadata, signal: AbortSignal): Promise<string> =>
    new Promise((resolve, reject) => {
      const call = client.ask(request, headers, (error, response) => {
        aborting[Symbol.dispose]();
        if (error) reject(connection.explain(error));
        else resolve(response.output_json);
      });
      const aborting = addAbortListener(signal, () => call.cancel());
    });

  return async ({ input, ...rest }, signal) => {
    const request = { ...rest, input_json: JSON.stringify(input) };
    for (;;) {
      signal.throwIfAborted();
      try {
        const output = await send(request, await connection.ready(), signal);
        return output ? (JSON.parse(output) as unknown) : undefined;
      } catch (error) {
        signal.throwIfAborted();
        if (!(error instanceof ConnectionLost && connection.hasEverConnected)) throw error;
        onLoss(error);
        await pause(RETRY_MS, signal);
      }
    }
  };
}
