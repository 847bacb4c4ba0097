import type { AuthorizingRun } from "../approvals/clerk.ts";
import type { Services } from "../services.ts";
import type { Clearance, Reservation } from "./charge.ts";
import type { BudgetGuard } from "./guard.ts";
import { openEntry, type Payer } from "./ledger.ts";

/** A run's `reserve`. The code for budgets loads only once there is one, which may be in mid-run. */
export function reserverFor(
  services: Services,
  run: AuthorizingRun & Payer,
): (request: Reservation) => Promise<Clearance> {
  let guard: Promise<BudgetGuard> | undefined;
  return async (request) => {
    const message = run.charter && (await import("./caps.ts")).capReached(services.store, run.runId, run.charter);
    if (message) return { outcome: "refused", message };
    if (services.store.get("SELECT 1 FROM budgets")) {
      guard ??= import("./guard.ts").then(({ BudgetGuard }) => new BudgetGuard(services, run));
      return (await guard).reserve(request);
    }
    openEntry(services, run, request);
    return { outcome: "granted", warnings: [] };
  };
}
