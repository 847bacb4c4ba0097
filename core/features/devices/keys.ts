import { createPublicKey, X509Certificate } from "node:crypto";
import { CURVE } from "../remote/key-pair.ts";
import { refusal } from "./protocol.ts";

/** A node chooses its key, so one of another kind, which could be weak, is refused. */
export function assertPublicKey(pem: string): void {
  try {
    if (createPublicKey(pem).asymmetricKeyDetails?.namedCurve === CURVE) return;
  } catch {
    // It is no key at all, and gets the same answer.
  }
  throw refusal("The node's public key is not a P-256 key.");
}

/** SHA-256, in hex. */
export function fingerprintOf(certificate: string | Buffer): string {
  return new X509Certificate(certificate).fingerprint256.replaceAll(":", "").toLowerCase();
}
