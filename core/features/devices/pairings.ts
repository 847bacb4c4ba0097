import { randomBytes } from "node:crypto";
import * as z from "zod";
import { PalyraError } from "../../base/errors.ts";
import type { Services } from "../../platform/services.ts";
import { resolveId, type Store } from "../../platform/store/store.ts";
import { Approval } from "../../schema/approval.ts";
import { getApproval, openApproval, PAIRINGS, PENDING } from "../../services/inbox/inbox.ts";

const NAMED_CAPABILITIES = 12;
/** The input of a `device_pairing` approval. */
const Applicant = z.object({
  name: z.string(),
  address: z.string(),
  capabilities: z.array(z.string()),
  /** The node shows it too, which tells its request from that of someone who saw the code. */
  check_code: z.string(),
});
type Applicant = z.infer<typeof Applicant>;

/** A request to be paired. It is an approval, and has that one's id, as the device will. */
export const Pairing = Approval.pick({
  id: true,
  status: true,
  requested_at: true,
  expires_at: true,
  decided_at: true,
  principal: true,
  reason: true,
}).extend(Applicant.shape);
export type Pairing = z.infer<typeof Pairing>;

export function toPairing(approval: Approval): Pairing {
  return Pairing.parse({ ...approval, ...Applicant.parse(approval.input) });
}

export function openPairing(services: Services, asking: Omit<Applicant, "check_code">, waitMs: number): Pairing {
  const check_code = randomBytes(3).toString("hex").toUpperCase().replace(/^.../, "$&-");
  const { name, address, capabilities } = asking;
  const unnamed = capabilities.length - NAMED_CAPABILITIES;
  const offered = capabilities.slice(0, NAMED_CAPABILITIES).join(", ") + (unnamed > 0 ? ` and ${unnamed} more` : "");
  const id = openApproval(
    services,
    {
      subject_type: "device_pairing",
      summary: `Pair the device "${name}" (check code ${check_code})`,
      cause: `Allow it only if your node shows ${check_code}. "${name}" asks from ${address}, and offers ${offered}.`,
      offers: { allow: [], deny: [] },
      session_id: "",
      run_id: "",
      call_id: "",
      cwd: "",
      tool: "pairing",
      input: { ...asking, check_code },
      plan: { type: "pairing", device: name },
    },
    waitMs,
  );
  return toPairing(getApproval(services.store, id));
}

export function pendingPairingNamed(store: Store, name: string): string | undefined {
  return store.get<{ id: string }>(`${PENDING} AND request ->> '$.input.name' = ? COLLATE NOCASE`, name)?.id;
}

/** `typed` is the name of a device that waits, or the start of a request's id. */
export function findPairing(store: Store, typed: string): string {
  try {
    return pendingPairingNamed(store, typed.trim()) ?? resolveId(store, `(${PAIRINGS})`, "pairing request", typed);
  } catch (error) {
    if (!(error instanceof PalyraError)) throw error;
    throw new PalyraError(error.kind, `${error.message} palyra pairing list shows those that wait.`);
  }
}
