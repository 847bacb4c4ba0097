import "reflect-metadata";
import { randomBytes, X509Certificate } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import {
  BasicConstraintsExtension,
  ExtendedKeyUsage,
  ExtendedKeyUsageExtension,
  type Extension,
  KeyUsageFlags,
  KeyUsagesExtension,
  SubjectAlternativeNameExtension,
} from "@peculiar/x509";
import type { Clock } from "../../../base/clock.ts";
import { PalyraError, toFailure } from "../../../base/errors.ts";
import { replaceFile } from "../../../base/whole-files.ts";
import { sign, type Signer, signerOf, YEAR_MS } from "../../remote/certificate.ts";
import { newKeyPair } from "../../remote/key-pair.ts";
import { assertPublicKey, fingerprintOf } from "../keys.ts";
import { SERVER_NAME } from "../protocol.ts";

export const DEVICE_LIFETIME_MS = YEAR_MS;
const OWN_LIFETIME_MS = 30 * YEAR_MS;

/** The certificate authority that a gateway and its nodes know each other by. Nothing else trusts it. */
export class Authority {
  /** PEM. */
  readonly certificate: string;
  readonly fingerprint: string;
  readonly #signer: Signer;
  readonly #clock: Clock;

  private constructor(certificate: string, signer: Signer, clock: Clock) {
    this.certificate = certificate;
    this.fingerprint = fingerprintOf(certificate);
    this.#signer = signer;
    this.#clock = clock;
  }

  /** Makes it if `file` is not there. Its key and certificate share that file, so a crash cannot part them. */
  static async open(file: string, clock: Clock): Promise<Authority> {
    if (!existsSync(file)) replaceFile(file, await newAuthority(clock), 0o600);
    try {
      const pem = readFileSync(file, "utf8");
      const certificate = new X509Certificate(pem);
      return new Authority(certificate.toString(), await signerOf(certificate.subject, pem), clock);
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
    return { cert: (await sign(this.#signer, subject, this.#clock.now())) + this.certificate, key: privateKey };
  }

  /** It is for a client only, so one node cannot pose to another as their gateway. */
  async issue(deviceId: string, publicKey: string): Promise<string> {
    assertPublicKey(publicKey);
    const extensions = leafFor(ExtendedKeyUsage.clientAuth);
    const subject = { name: `CN=${deviceId}`, publicKey, lifetimeMs: DEVICE_LIFETIME_MS, extensions };
    return sign(this.#signer, subject, this.#clock.now());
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
  const subject = { name, publicKey, lifetimeMs: OWN_LIFETIME_MS, extensions };
  return (await sign(await signerOf(name, privateKey), subject, clock.now())) + privateKey;
}

function leafFor(usage: ExtendedKeyUsage): Extension[] {
  return [
    new BasicConstraintsExtension(false, undefined, true),
    new KeyUsagesExtension(KeyUsageFlags.digitalSignature, true),
    new ExtendedKeyUsageExtension([usage]),
  ];
}
