import { runningListener } from "../../platform/gateway-listener.ts";
import type { Services } from "../../platform/services.ts";
import { closeApproval, PENDING_APPROVALS } from "./inbox.ts";

export const PAIRINGS = "SELECT id FROM approvals WHERE subject_type = 'device_pairing'";
export const PENDING = `${PENDING_APPROVALS} AND subject_type = 'device_pairing'`;

/** A request lives in the connection that brought it, so it ends with its gateway. */
export function interruptPairings(services: Services, ids = services.store.all<{ id: string }>(PENDING)): void {
  for (const { id } of ids) closeApproval(services, id, "interrupted", "The gateway stopped.");
}

export function closeOrphanedPairings(services: Services): void {
  const pending = services.store.all<{ id: string }>(PENDING);
  if (pending.length > 0 && !runningListener(services)) interruptPairings(services, pending);
}
