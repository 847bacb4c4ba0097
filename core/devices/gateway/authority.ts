import "reflect-metadata";
import { createPrivateKey, randomBytes, webcrypto, X509Certificate } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import {
  BasicConstraintsExtension,
  ExtendedKeyUsage,
  ExtendedKeyUsageExtension,
  type Extension,
  KeyUsageFlags,
  KeyUsagesExtension,
  SubjectAlternativeNameExtension,
  X509CertificateGenerator,
} from "@peculiar/x509";
import type { Clock } from "../../clock.ts";
import { replaceFile } from "../../config/replace-file.ts";
import { PalyraError, toFailure } from "../../errors.ts";
import { fingerprintOf, newKeyPair, readPublicKey } from "../keys.ts";
import { SERVER_NAME } from "../protocol.ts";

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const DAY_MS = 24 * 60 * 60 * 1000;
export const DEVICE_LIFETIME_MS = 365 * DAY_MS;
const OWN_LIFETIME_MS = 30 * DEVICE_LIFETIME_MS;

interface Signer {
  name: string;
  key: webcrypto.CryptoKey;
  clock: Clock;
}

interface Subject {
  name: string;
  /** PEM. */
  publicKey: string;
  lifetimeMs: number;
  extensions: Extension[];
}

/** The certificate authority that a gateway and its nodes know each other by. Nothing else trusts it. */
export class Authority {
  /** PEM. */
  readonly certificate: string;
  readonly fingerprint: string;
  readonly #signer: Signer;

  private constructor(certificate: string, signer: Signer) {
    this.certificate = certificate;
    this.fingerprint = fingerprintOf(certificate);
    this.#signer = signer;
  }

  /** Makes it if `file` is not there. Its key and certificate share that file, so a crash cannot part them. */
  static async open(file: string, clock: Clock): Promise<Authority> {
    if (!existsSync(file)) replaceFile(file, await newAuthority(clock), 0o600);
    try {
      const pem = readFileSync(file, "utf8");
      const certificate = new X509Certificate(pem);
      return new Authority(certificate.toString(), { name: certificate.subject, key: await signingKey(pem), clock });
    } catch (error) {
      const wayOut = "Restore it, or delete it and pair every device again.";
      throw new PalyraError("precondition", `Cannot read ${file}: ${toFailure(error).message}. ${wayOut}`);
    }
  }

  /** For one listener's life. The chain holds the authority, which a node that pairs has only the fingerprint of. */
  async serverIdentity(): Promise<{ cert: string; key: string }> {
    const { publicKey, privateKey } = newKeyPair();
    const extensions = [
      ...leafFor(ExtendedKeyUsage.serverAuth),
      new SubjectAlternativeNameExtension([{ type: "dns", value: SERVER_NAME }]),
    ];
    const subject = { name: `CN=${SERVER_NAME}`, publicKey, lifetimeMs: OWN_LIFETIME_MS, extensions };
    return { cert: (await sign(this.#signer, subject)) + this.certificate, key: privateKey };
  }

  /** It is for a client only, so one node cannot pose to another as their gateway. */
  issue(deviceId: string, publicKey: string): Promise<string> {
    const extensions = leafFor(ExtendedKeyUsage.clientAuth);
    return sign(this.#signer, { name: `CN=${deviceId}`, publicKey, lifetimeMs: DEVICE_LIFETIME_MS, extensions });
  }
}

/** What a device's certificate says. */
export function readCertificate(certificate: string | Buffer): { id: string; fingerprint: string; expiresAt: string } {
  const { subject, validTo } = new X509Certificate(certificate);
  const expiresAt = new Date(validTo).toISOString();
  return { id: subject.replace(/^CN=/, ""), fingerprint: fingerprintOf(certificate), expiresAt };
}

async function newAuthority(clock: Clock): Promise<string> {
  const { publicKey, privateKey } = newKeyPair();
  // Under a name that gateways shared, another's certificate would look like a forged one of ours.
  const name = `CN=Palyra devices ${randomBytes(8).toString("hex")}`;
  const extensions = [
    new BasicConstraintsExtension(true, 0, true),
    new KeyUsagesExtension(KeyUsageFlags.keyCertSign, true),
  ];
  const signer = { name, key: await signingKey(privateKey), clock };
  return (await sign(signer, { name, publicKey, lifetimeMs: OWN_LIFETIME_MS, extensions })) + privateKey;
}

function leafFor(usage: ExtendedKeyUsage): Extension[] {
  return [
    new BasicConstraintsExtension(false, undefined, true),
    new KeyUsagesExtension(KeyUsageFlags.digitalSignature, true),
    new ExtendedKeyUsageExtension([usage]),
  ];
}

function signingKey(pem: string): Promise<webcrypto.CryptoKey> {
  const der = createPrivateKey(pem).export({ type: "pkcs8", format: "der" });
  return webcrypto.subtle.importKey("pkcs8", der, ALGORITHM, false, ["sign"]);
}

async function sign(signer: Signer, { name, publicKey, lifetimeMs, extensions }: Subject): Promise<string> {
  const now = signer.clock.now();
  const certificate = await X509CertificateGenerator.create({
    subject: name,
    issuer: signer.name,
    publicKey: new Uint8Array(readPublicKey(publicKey)),
    signingKey: signer.key,
    signingAlgorithm: ALGORITHM,
    // The other end's clock may be behind.
    notBefore: new Date(now - DAY_MS),
    notAfter: new Date(now + lifetimeMs),
    extensions,
  });
  return `${certificate.toString("pem")}\n`;
}
