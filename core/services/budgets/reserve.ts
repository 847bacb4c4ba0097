import type { Services } from "../../platform/services.ts";
import type { Store } from "../../platform/store/store.ts";
import { formatAmount } from "../../schema/records/usage.ts";
import type { RunContext, RunPolicy } from "../../schema/run-policy.ts";
import { type Clearance, openEntry, type Payer, type Reservation } from "../usage/ledger.ts";
import { spendOfSession } from "../usage/spend.ts";
import type { BudgetGuard } from "./guard.ts";

/** A run's `reserve`. The code for budgets loads only once there is one, which may be in mid-run. */
export function reserverFor(services: Services, run: RunContext & Payer): (request: Reservation) => Promise<Clearance> {
  let guard: Promise<BudgetGuard> | undefined;
  return async (request) => {
    const message = run.runPolicy && capReached(services.store, run.sessionId, run.runPolicy);
    if (message) return { outcome: "refused", message };
    // A run that is resumed may have a question open about a budget that has been deleted.
    if (run.isResumed || services.store.get("SELECT 1 FROM budgets")) {
      guard ??= import("./guard.ts").then(({ BudgetGuard }) => new BudgetGuard(services, run));
      return (await guard).reserve(request);
    }
    openEntry(services, run, request);
    return { outcome: "granted", warnings: [] };
  };
}

/** Says which cap an execution has reached, over all its rounds. Where the price is unknown, the cap on tokens still holds. */
function capReached(store: Store, sessionId: string, runPolicy: RunPolicy): string | undefined {
  for (const metric of ["usd", "tokens"] as const) {
    const cap = runPolicy[`max_${metric}`];
    if (spendOfSession(store, metric, sessionId).spent < cap) continue;
    return `Over budget. The run reached its cap of ${formatAmount(metric, cap)}. To raise it, give --max-${metric}.`;
  }
  return undefined;
}
