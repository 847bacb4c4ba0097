import { createPublicKey, generateKeyPairSync, X509Certificate } from "node:crypto";
import { refusal } from "./protocol.ts";

const CURVE = "prime256v1";

/** Both are PEM. */
export interface KeyPair {
  publicKey: string;
  privateKey: string;
}

export function newKeyPair(): KeyPair {
  return generateKeyPairSync("ec", {
    namedCurve: CURVE,
    publicKeyEncoding: { type: "spki", format: "pem" },
    privateKeyEncoding: { type: "pkcs8", format: "pem" },
  });
}

/** As DER. A node chooses its key, so one of another kind, which could be weak, is refused. */
export function readPublicKey(pem: string): Buffer {
  try {
    const key = createPublicKey(pem);
    if (key.asymmetricKeyDetails?.namedCurve === CURVE) return key.export({ type: "spki", format: "der" });
  } catch {
    // It is no key at all, and gets the same answer.
  }
  throw refusal("The node's public key is not a P-256 key.");
}

/** SHA-256, in hex. */
export function fingerprintOf(certificate: string | Buffer): string {
  return new X509Certificate(certificate).fingerprint256.replaceAll(":", "").toLowerCase();
}
