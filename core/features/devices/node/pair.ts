import { PalyraError } from "../../../base/errors.ts";
import { newKeyPair } from "../../remote/key-pair.ts";
import type { Invitation } from "../pairing-url.ts";
import { GatewayMessage, type NodeLine, type NodeMessage, receive, refusal } from "../protocol.ts";
import type { Report } from "./gateway-link.ts";
import type { Identity } from "./identity.ts";

/** How a node reaches a gateway. Each throws a refusal if the gateway is another than the one meant. */
export interface Dialler {
  /** The authority with that fingerprint, as PEM. Nothing is sent to the gateway. */
  authorityAt(address: string, fingerprint: string, signal: AbortSignal): Promise<string>;
  /** The line ends when `signal` aborts. */
  dial(
    purpose: "pair" | "connect",
    to: Pick<Identity, "address" | "ca"> & Partial<Identity>,
    signal: AbortSignal,
  ): Promise<NodeLine<NodeMessage>>;
}

export interface Application extends Invitation {
  name: string;
  capabilities: string[];
}

/** Asks to be paired, and waits for the answer. The private key never leaves this machine. */
export async function pair(
  application: Application,
  dialler: Dialler,
  report: Report,
  signal: AbortSignal,
): Promise<Identity> {
  const { address, fingerprint, code, name, capabilities } = application;
  // First, so that an impostor never hears the code.
  const ca = await dialler.authorityAt(address, fingerprint, signal);
  const { publicKey, privateKey } = newKeyPair();
  const line = await dialler.dial("pair", { address, ca }, signal);
  try {
    line.send({ type: "pair", code, name, capabilities, public_key: publicKey });
    for (;;) {
      const message = await receive(line, GatewayMessage);
      if (!message) break;
      if (message.type === "refused") throw refusal(message.reason);
      if (message.type === "certificate") return { name, address, ca, cert: message.certificate, key: privateKey };
      if (message.type === "waiting")
        report({ event: "waiting", id: message.id, name, check_code: message.check_code });
    }
  } finally {
    line.close();
  }
  const wayOut = "Get a new code with palyra pairing code, and try again.";
  throw new PalyraError("connectivity", `The connection to the gateway ended before the pairing did. ${wayOut}`);
}
