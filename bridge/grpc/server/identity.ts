import { existsSync, writeFileSync } from "node:fs";
import { hostname, networkInterfaces } from "node:os";
import { join, resolve } from "node:path";
import { createSecureContext } from "node:tls";
import { PalyraError, toFailure } from "../../../core/base/errors.ts";
import { isLoopback } from "../../../core/base/hosts.ts";
import { readPem } from "../pem.ts";

export interface TlsOptions {
  host: string;
  tls?: boolean;
  tlsCert?: string;
  tlsKey?: string;
}

/** What the gateway proves itself with. `file` is the certificate's. */
export interface Identity {
  file: string;
  cert: Buffer;
  key: Buffer;
}

/** Undefined only on loopback, where TLS is a choice. Its own certificate is made once, and kept in `folder`. */
export async function loadOrCreateIdentity(options: TlsOptions, folder: string): Promise<Identity | undefined> {
  const { host, tls, tlsCert, tlsKey } = options;
  if (tlsCert && tlsKey) return load(resolve(tlsCert), resolve(tlsKey));
  if (tlsCert || tlsKey) throw new PalyraError("invalid", "Give both --tls-cert and --tls-key, or neither.");
  if (!tls && isLoopback(host)) return undefined;

  const [certFile, keyFile] = [join(folder, "certificate.pem"), join(folder, "key.pem")];
  if (!existsSync(certFile) || !existsSync(keyFile)) {
    const { selfSigned } = await import("../../../core/app/daemon/self-signed.ts");
    const { cert, key } = await selfSigned(ownNames(host), Date.now());
    writeFileSync(keyFile, key, { mode: 0o600, flush: true });
    writeFileSync(certFile, cert, { flush: true });
  }
  return load(certFile, keyFile);
}

function load(file: string, keyFile: string): Identity {
  const pair = { cert: readPem(file, "certificate"), key: readPem(keyFile, "private key") };
  try {
    createSecureContext(pair);
  } catch (error) {
    throw new PalyraError(
      "invalid",
      `${file} and ${keyFile} are no certificate and its key: ${toFailure(error).message}`,
    );
  }
  return { file, ...pair };
}

/** For other clients than Palyra's, which check the name too. */
function ownNames(host: string): string[] {
  const addresses = Object.values(networkInterfaces()).flatMap((each = []) => each.map(({ address }) => address));
  return [...new Set(["localhost", hostname(), host, ...addresses])];
}
