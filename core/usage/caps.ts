import type { Charter } from "../runs/charter.ts";
import type { Store } from "../store/store.ts";
import { spendOfRun } from "./spend.ts";
import { formatAmount } from "./wording.ts";

/** Says which of its routine's caps a run has reached. Where the price is unknown, the cap on tokens still holds. */
export function capReached(store: Store, runId: string, charter: Charter): string | undefined {
  for (const metric of ["usd", "tokens"] as const) {
    const cap = charter[`max_${metric}`];
    if (spendOfRun(store, metric, runId).spent < cap) continue;
    return `Over budget. The run reached its cap of ${formatAmount(metric, cap)}. To raise it, give --max-${metric}.`;
  }
  return undefined;
}
