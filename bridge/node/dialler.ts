import { X509Certificate } from "node:crypto";
import { addAbortListener, once } from "node:events";
import { connect } from "node:tls";
import { WebSocket } from "ws";
import { errorCode, PalyraError, toFailure } from "../../core/base/errors.ts";
import { splitAddress } from "../../core/base/hosts.ts";
import {
  type Dialler,
  fingerprintOf,
  isRefusal,
  MAX_MESSAGE_BYTES,
  type NodeMessage,
  refusal,
  SERVER_NAME,
} from "../../core/features/devices/index.ts";
import { lineOver, NO_PONGS } from "./line.ts";

const HANDSHAKE_MS = 10_000;
const TLS = { servername: SERVER_NAME, minVersion: "TLSv1.3" } as const;

/** The ways in which TLS says that our authority does not vouch for a server. A wrong clock is not among them. */
const FOREIGN = new Set([
  "CERT_SIGNATURE_FAILURE",
  "DEPTH_ZERO_SELF_SIGNED_CERT",
  "ERR_TLS_CERT_ALTNAME_INVALID",
  "INVALID_PURPOSE",
  "SELF_SIGNED_CERT_IN_CHAIN",
  "UNABLE_TO_GET_ISSUER_CERT_LOCALLY",
  "UNABLE_TO_VERIFY_LEAF_SIGNATURE",
]);

export const dialler: Dialler = {
  async authorityAt(address, fingerprint, signal) {
    // Trusts nothing yet. The connection that carries the code is verified against what this one finds.
    const socket = connect({ ...splitAddress(address), ...TLS, rejectUnauthorized: false });
    socket.setTimeout(HANDSHAKE_MS, () => socket.destroy(new Error("it did not answer")));
    try {
      await once(socket, "secureConnect", { signal });
      const issuer: Buffer | undefined = socket.getPeerCertificate(true).issuerCertificate?.raw;
      if (issuer && fingerprintOf(issuer) === fingerprint) return new X509Certificate(issuer).toString();
      const wayOut = "The code was not sent. Check the URL and the address.";
      throw refusal(`The gateway at ${address} has a foreign CA, not the one in the pairing URL. ${wayOut}`);
    } catch (error) {
      throw explained(error, address);
    } finally {
      socket.destroy();
    }
  },

  async dial(purpose, { address, ca, cert, key }, signal) {
    const options = { ...TLS, ca, cert, key, maxPayload: MAX_MESSAGE_BYTES, handshakeTimeout: HANDSHAKE_MS };
    // Said outright, or NODE_TLS_REJECT_UNAUTHORIZED could turn the pin off.
    const socket = new WebSocket(`wss://${address}/${purpose}`, { ...options, ...NO_PONGS, rejectUnauthorized: true });
    const line = lineOver<NodeMessage>(socket);
    const stopping = addAbortListener(signal, () => socket.terminate());
    socket.once("close", () => stopping[Symbol.dispose]());
    await once(socket, "open").catch((error: unknown) => Promise.reject(explained(error, address)));
    return line;
  },
};

function explained(error: unknown, address: string): PalyraError {
  if (isRefusal(error)) return error;
  const code = errorCode(error);
  if (FOREIGN.has(code ?? "")) {
    const wayOut = "Check the address, or pair again.";
    return refusal(`The gateway at ${address} has a foreign CA, not the one that this node trusts. ${wayOut}`);
  }
  const wayOut = "Check that it is running, and that its --host can be reached from here.";
  return new PalyraError(
    "connectivity",
    `Cannot reach the gateway at ${address}: ${code ?? toFailure(error).message}. ${wayOut}`,
  );
}
