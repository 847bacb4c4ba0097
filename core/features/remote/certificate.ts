import "reflect-metadata";
import { createPrivateKey, createPublicKey, webcrypto } from "node:crypto";
import { type Extension, X509CertificateGenerator } from "@peculiar/x509";
import { DAY_MS } from "../../base/clock.ts";

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
export const YEAR_MS = 365 * DAY_MS;

export interface Signer {
  name: string;
  key: webcrypto.CryptoKey;
}

export interface Subject {
  name: string;
  /** PEM. */
  publicKey: string;
  lifetimeMs: number;
  extensions: Extension[];
}

export async function signerOf(name: string, privateKey: string): Promise<Signer> {
  const der = createPrivateKey(privateKey).export({ type: "pkcs8", format: "der" });
  return { name, key: await webcrypto.subtle.importKey("pkcs8", der, ALGORITHM, false, ["sign"]) };
}

/** Returns the certificate as PEM. */
export async function sign(signer: Signer, subject: Subject, now: number): Promise<string> {
  const { name, publicKey, lifetimeMs, extensions } = subject;
  const certificate = await X509CertificateGenerator.create({
    subject: name,
    issuer: signer.name,
    publicKey: new Uint8Array(createPublicKey(publicKey).export({ type: "spki", format: "der" })),
    signingKey: signer.key,
    signingAlgorithm: ALGORITHM,
    // The other end's clock may be behind.
    notBefore: new Date(now - DAY_MS),
    notAfter: new Date(now + lifetimeMs),
    extensions,
  });
  return `${certificate.toString("pem")}\n`;
}
