import { PalyraError } from "../../base/errors.ts";
import { splitAddress } from "../../base/hosts.ts";

/** All that a node needs to find a gateway, know it, and be heard by it. */
export interface Invitation {
  /** `host:port`. */
  address: string;
  code: string;
  /** The SHA-256 of the gateway's authority, in hex. */
  fingerprint: string;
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
