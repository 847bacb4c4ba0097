import { setTimeout as sleep } from "node:timers/promises";

/** Waits for `probe` to return something truthy. The deadline only keeps a failed test from polling for ever. */
export async function until(probe, what = probe.toString()) {
  const start = Date.now();
  for (let waited = 0; waited < 100_000; waited = Date.now() - start) {
    const value = await probe();
    if (value) return value;
    // Less often as the wait goes on, since a probe takes processor time from what it waits for.
    await sleep(Math.min(10 + waited / 10, 100));
  }
  throw new Error(`Gave up waiting for ${what}`);
}
