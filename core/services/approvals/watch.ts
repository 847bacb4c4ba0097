import type { OperationContext } from "../../platform/operation.ts";
import type { Approval } from "../../schema/approval.ts";
import { changedApprovals, INBOX } from "../inbox/inbox.ts";
import { closeAbandoned } from "./decide.ts";

/** An owner's death writes nothing to the store, so it has to be looked for. */
const RECHECK_MS = 1000;

/** Returns as soon as there is something to tell, or else empty-handed after `waitMs`. */
export async function awaitChanges(
  context: OperationContext,
  after: number | undefined,
  waitMs: number,
): Promise<{ items: Approval[]; next: string }> {
  const deadline = performance.now() + waitMs;
  const changes = context.store.changes.subscribe(INBOX);
  try {
    for (;;) {
      closeAbandoned(context);
      const { items, revision } = changedApprovals(context, after);
      const left = Math.ceil(deadline - performance.now());
      if (items.length > 0 || after === undefined || left <= 0) return { items, next: String(revision) };
      await changes.next(AbortSignal.timeout(Math.min(left, RECHECK_MS)));
      // The store may have been closed since, as when a gateway stops.
      context.caller.signal?.throwIfAborted();
    }
  } finally {
    changes.close();
  }
}
