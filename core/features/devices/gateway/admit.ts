import type { Store } from "../../../platform/store/store.ts";
import { type DeviceRow, deviceRow } from "../devices.ts";
import { refusal } from "../protocol.ts";
import { readCertificate } from "./authority.ts";

const PAIR_AGAIN = "Pair it again: see palyra pairing code.";

/** What TLS found. `problem` is OpenSSL's code for why the authority does not vouch for the certificate. */
export interface Credentials {
  certificate: Buffer | undefined;
  problem: string | undefined;
}

/** A device, with the certificate that it showed. */
export interface Admitted {
  id: string;
  name: string;
  fingerprint: string;
  expiresAt: string;
}

export function admit(store: Store, { certificate, problem }: Credentials): Admitted {
  if (!certificate) throw refusal("The node showed no certificate. Pair it first: see palyra pairing code.");
  if (problem === "CERT_HAS_EXPIRED") throw refusal(`The node's certificate has expired. ${PAIR_AGAIN}`);
  // Not a refusal: the node should keep trying until the gateway's clock is put right.
  if (problem === "CERT_NOT_YET_VALID") throw new Error("A certificate is not valid yet. Check this machine's clock.");
  if (problem) throw refusal(`The node's certificate is from a foreign CA, not from this gateway's. ${PAIR_AGAIN}`);
  const shown = readCertificate(certificate);
  return { ...shown, name: deviceInGoodStanding(store, shown).name };
}

/** Asked again at every change, so that a revocation ends a live connection. */
export function deviceInGoodStanding(store: Store, { id, fingerprint }: Omit<Admitted, "name">): DeviceRow {
  const device = deviceRow(store, id);
  if (!device) throw refusal(`This device was removed from the gateway. ${PAIR_AGAIN}`);
  if (device.revoked_at) throw refusal(`This device's certificate was revoked at ${device.revoked_at}. ${PAIR_AGAIN}`);
  if (fingerprint === device.fingerprint || fingerprint === device.next_fingerprint) return device;
  throw refusal(`This certificate was replaced by a rotation. Run the node that has the new one, or pair it again.`);
}
