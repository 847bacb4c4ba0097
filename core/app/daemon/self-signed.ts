import "reflect-metadata";
import { isIP } from "node:net";
import { ExtendedKeyUsage, ExtendedKeyUsageExtension, SubjectAlternativeNameExtension } from "@peculiar/x509";
import { sign, signerOf, YEAR_MS } from "../../features/remote/certificate.ts";
import { newKeyPair } from "../../features/remote/key-pair.ts";

const NAME = "CN=Palyra gateway";

/** A certificate and its key, as PEM. It is no authority, so whoever trusts it trusts nothing else by that. */
export async function selfSigned(hosts: string[], now: number): Promise<{ cert: string; key: string }> {
  const { publicKey, privateKey } = newKeyPair();
  const extensions = [
    new ExtendedKeyUsageExtension([ExtendedKeyUsage.serverAuth]),
    new SubjectAlternativeNameExtension(hosts.map((value) => ({ type: isIP(value) ? "ip" : "dns", value }))),
  ];
  const subject = { name: NAME, publicKey, lifetimeMs: 10 * YEAR_MS, extensions };
  return { cert: await sign(await signerOf(NAME, privateKey), subject, now), key: privateKey };
}
