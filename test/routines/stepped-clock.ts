import { systemClock } from "../../core/clock.ts";

/** Its time moves only by `advance`. Its sleeps are real. */
export function steppedClock() {
  let now = Date.now();
  return { ...systemClock, now: () => now, advance: (ms) => void (now += ms) };
}
