import { SocketModeClient } from "@slack/socket-mode";
import type { WebClientOptions } from "@slack/web-api";
import { PalyraError } from "../../../core/base/errors.ts";
import type { Call } from "../call.ts";

interface Envelope {
  body: unknown;
  ack(): Promise<void>;
}

export interface SocketOptions {
  appToken: string;
  clientOptions: WebClientOptions;
  call: Call;
  signal: AbortSignal;
  connected(): void;
  /** Its envelope is acknowledged once this has returned. */
  receive(payload: unknown): void;
}

/** Holds one Socket Mode connection, and throws why it ended. */
export async function holdSocket(options: SocketOptions): Promise<void> {
  const { appToken, clientOptions, call, signal } = options;
  // The library's own reconnection ends in an unhandled rejection when the network is down.
  const client = new SocketModeClient({
    appToken,
    clientOptions,
    logger: clientOptions.logger,
    autoReconnectEnabled: false,
  });
  let stop = (): void => undefined;
  try {
    await new Promise<void>((resolve, reject) => {
      const orFail = (step: () => void): void => {
        try {
          step();
        } catch (error) {
          reject(error);
        }
      };
      stop = resolve;
      signal.addEventListener("abort", stop);
      client.on("connected", () => orFail(() => options.connected()));
      client.on("disconnected", () => reject(new PalyraError("connectivity", "The connection to Slack closed.")));
      client.on("slack_event", (envelope: Envelope) =>
        orFail(() => {
          options.receive(envelope.body);
          envelope.ack().catch(reject);
        }),
      );
      call(() => client.start()).catch(reject);
    });
  } finally {
    signal.removeEventListener("abort", stop);
    client.removeAllListeners("slack_event");
    await client.disconnect();
  }
}
