import { PalyraError } from "../../../base/errors.ts";
import { newKeyPair } from "../../remote/key-pair.ts";
import type { Invitation } from "../pairing-url.ts";
import { GatewayMessage, receive, refusal } from "../protocol.ts";
import type { Dialler } from "./dialler.ts";
import type { Report } from "./events.ts";
import type { Identity } from "./identity.ts";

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
