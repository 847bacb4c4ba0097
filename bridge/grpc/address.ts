import { PalyraError } from "../../core/base/errors.ts";
import { addressOf, isLoopback } from "../../core/base/hosts.ts";

const DEFAULT_PORT = 7443;
/** Room for the largest prompt, with images. */
export const MAX_REQUEST_BYTES = 32 * 1024 * 1024;

const USES_TLS = new Map(Object.entries({ http: false, grpc: false, https: true, grpcs: true }));

export interface Address {
  /** A name or an IP address, without brackets. */
  host: string;
  port: number;
  tls: boolean;
}

/** `localhost` becomes an address, since a resolver may send the name elsewhere. */
export function plainHost(typed: string): string {
  const host = typed
    .trim()
    .toLowerCase()
    .replace(/^\[(.*)\]$/, "$1");
  return /^localhost\.?$/.test(host) ? "127.0.0.1" : host;
}

export function hostAndPort({ host, port }: Address): string {
  return addressOf(host, port);
}

export function urlOf(address: Address): string {
  return `${address.tls ? "https" : "http"}://${hostAndPort(address)}`;
}

/** Without a scheme, it means TLS beyond loopback. Without a port, the default one. */
export function parseAddress(typed: string): Address {
  const [, scheme, rest] = /^(?:([a-z]+):\/\/)?(.*?)\/?$/is.exec(typed.trim()) ?? [];
  // Under a scheme that it knows, URL would drop the ports 80 and 443.
  const url = URL.parse(`grpc://${rest}`);
  const hasMore = url && url.href !== `grpc://${url.host}`;
  if (!url?.hostname || hasMore || (scheme && !USES_TLS.has(scheme.toLowerCase()))) {
    const shown = typed.replace(/[^/]*@/, "");
    throw new PalyraError("invalid", `"${shown}" is no gateway address. Write it as https://HOST:PORT, and no more.`);
  }
  const host = plainHost(url.hostname);
  const tls = USES_TLS.get(scheme?.toLowerCase() ?? "") ?? !isLoopback(host);
  const address = { host, port: Number(url.port || DEFAULT_PORT), tls };
  if (tls || isLoopback(host)) return address;
  const wayOut = `Use ${urlOf({ ...address, tls: true })}.`;
  throw new PalyraError(
    "invalid",
    `Beyond loopback a gateway needs TLS, or the token would travel in the clear. ${wayOut}`,
  );
}
