import { timestamp } from "../../../base/clock.ts";
import type { Services } from "../../../platform/services.ts";
import type { Store } from "../../../platform/store/store.ts";
import type { ApprovalAnswer } from "../../../schema/approval.ts";
import { awaitResolution } from "../../../services/approvals/recorder.ts";
import { appendAudit } from "../../../services/audit/log.ts";
import { closeApproval, interruptPairings } from "../../../services/inbox/inbox.ts";
import { spendCode } from "../codes.ts";
import { assertPublicKey } from "../keys.ts";
import { openPairing, type Pairing, pendingPairingNamed } from "../pairings.ts";
import { type GatewayMessage, type NodeLine, PairRequest, receive, refusal } from "../protocol.ts";
import { type Authority, readCertificate } from "./authority.ts";

const APPROVAL_WAIT_MS = 10 * 60_000;

/** A connection from a node, or from whoever says that it is one. */
export interface Visit {
  line: NodeLine<GatewayMessage>;
  address: string;
  /** Aborts when the gateway stops. */
  stopping: AbortSignal;
}

/** Takes a stranger with a code through an approval to a certificate. */
export async function enrol(services: Services, authority: Authority, visit: Visit): Promise<void> {
  const { line, address } = visit;
  const request = await receive(line, PairRequest);
  if (!request) return;
  const { code, name, capabilities, public_key } = request;
  assertPublicKey(public_key);
  const pairing = spendCode(services, code, () => {
    assertNameIsFree(services.store, name);
    return openPairing(services, { name, address, capabilities }, APPROVAL_WAIT_MS);
  });
  line.send({ type: "waiting", id: pairing.id, check_code: pairing.check_code });

  const resolution = await awaitAnswer(services, pairing, visit);
  if (!resolution) return;
  if (resolution.decision !== "allow") {
    const ending = resolution.decision === "deny" ? "was rejected" : "expired";
    throw refusal([`The pairing request ${ending}.`, resolution.reason].filter(Boolean).join(" "));
  }
  const certificate = await authority.issue(pairing.id, public_key);
  saveDevice(services, pairing, certificate, resolution);
  line.send({ type: "certificate", certificate });
}

/** Undefined if the connection ended first. */
async function awaitAnswer(services: Services, { id }: Pairing, visit: Visit): Promise<ApprovalAnswer | undefined> {
  const left = new AbortController();
  // A node has nothing more to say here, so a message ends the wait as leaving does.
  void visit.line.receive().then(() => left.abort());
  try {
    return await awaitResolution(services, { approvalWaitMs: APPROVAL_WAIT_MS, signal: left.signal }, id);
  } catch (error) {
    if (visit.stopping.aborted) interruptPairings(services, [{ id }]);
    else closeApproval(services, id, "cancelled", "The node disconnected.");
    if (!left.signal.aborted) throw error;
    return undefined;
  }
}

function assertNameIsFree(store: Store, name: string): void {
  const paired = store.get("SELECT 1 FROM devices WHERE name = ? AND revoked_at IS NULL", name);
  if (!paired && !pendingPairingNamed(store, name)) return;
  const wayOut = paired ? `run palyra devices remove ${name}` : `run palyra pairing reject ${name}`;
  throw refusal(`Another device is named "${name}". Choose another --name, or ${wayOut} on the gateway's machine.`);
}

function saveDevice(services: Services, { id, name, address }: Pairing, certificate: string, by: ApprovalAnswer): void {
  const { store, clock } = services;
  const { fingerprint, expiresAt } = readCertificate(certificate);
  store.durably(() => {
    const sql = `INSERT INTO devices (id, name, fingerprint, certificate_expires_at, paired_at, paired_by, address)
      VALUES (?, ?, ?, ?, ?, ?, ?)`;
    store.run(sql, id, name, fingerprint, expiresAt, timestamp(clock), by.principal, address);
    const input = { id, fingerprint, address };
    appendAudit(services, by, { event: "device.paired", subject_type: "device_pairing", subject: name, input });
  });
}
