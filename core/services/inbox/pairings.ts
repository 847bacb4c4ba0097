import { runningListener } from "../../platform/gateway-listener.ts";
import type { Services } from "../../platform/services.ts";
import { closeApproval } from "./inbox.ts";

export const PENDING = "SELECT id FROM approvals WHERE resolution IS NULL AND subject_type = 'device_pairing'";

/** A request lives in the connection that brought it, so it ends with its gateway. */
export function interruptPairings(services: Services, ids = services.store.all<{ id: string }>(PENDING)): void {
  for (const { id } of ids) closeApproval(services, id, "interrupted", "The gateway stopped.");
}

export function closeOrphanedPairings(services: Services): void {
  const pending = services.store.all<{ id: string }>(PENDING);
  if (pending.length > 0 && !runningListener(services)) interruptPairings(services, pending);
}
