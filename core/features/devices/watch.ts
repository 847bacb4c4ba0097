import type { Services } from "../../platform/services.ts";

/** The topic of `Store.changes` for devices, their calls and the pairing codes. */
export const DEVICES = "devices";

/** Neither an owner's death nor the time writes anything to the store. */
const RECHECK_MS = 1000;

/** Asks `probe` at each change, until it has an answer. Gives undefined if `signal` aborts first. */
export async function watchUntil<Answer>(
  { store }: Services,
  probe: () => Answer | undefined | false,
  signal: AbortSignal,
): Promise<Answer | undefined> {
  const changes = store.changes.subscribe(DEVICES);
  const rechecks = setInterval(() => changes.mark(), RECHECK_MS);
  try {
    while (!signal.aborted) {
      const answer = probe();
      if (answer) return answer;
      await changes.next(signal);
    }
    return undefined;
  } finally {
    clearInterval(rechecks);
    changes.close();
  }
}
