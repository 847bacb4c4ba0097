import { isIPv6 } from "node:net";
import { PalyraError } from "../../base/errors.ts";

/** All that a node needs to find a gateway, know it, and be heard by it. */
export interface Invitation {
  /** `host:port`. */
  address: string;
  code: string;
  /** The SHA-256 of the gateway's authority, in hex. */
  fingerprint: string;
}

export function addressOf(host: string, port: number): string {
  return `${isIPv6(host) ? `[${host}]` : host}:${port}`;
}

/** Undefined for anything but `host:port`. */
export function splitAddress(address: string): { host: string; port: number } | undefined {
  const url = URL.parse(`palyra://${address}`);
  if (!url?.port || url.href !== `palyra://${url.host}`) return undefined;
  return { host: url.hostname.replace(/^\[(.*)\]$/, "$1"), port: Number(url.port) };
}

export function pairingUrl({ address, code, fingerprint }: Invitation): string {
  return `palyra://${address}/${code}/${fingerprint}`;
}

export function parsePairingUrl(typed: string): Invitation {
  const parts = /^palyra:\/\/([^/]+)\/(\w{1,100})\/([\da-f]{64})\/?$/.exec(typed.trim().toLowerCase());
  const [, address, code, fingerprint] = parts ?? [];
  if (address && code && fingerprint && splitAddress(address)) return { address, code, fingerprint };
  const form = "palyra://HOST:PORT/CODE/FINGERPRINT";
  throw new PalyraError("invalid", `--pair takes the whole URL that palyra pairing code prints: ${form}.`);
}
