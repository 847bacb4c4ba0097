import { setTimeout } from "node:timers/promises";
import { count } from "./text.ts";

export const DAY_MS = 86_400_000;

export interface Clock {
  /** Milliseconds since the epoch. */
  now(): number;
  /** Rejects as soon as `signal` aborts. */
  sleep(ms: number, signal?: AbortSignal): Promise<void>;
}

export const systemClock: Clock = {
  now: () => Date.now(),
  sleep: (ms, signal) => setTimeout(ms, undefined, { signal }),
};

/** Sleeps, and returns early without an error when `signal` aborts. */
export function pause(ms: number, signal: AbortSignal, clock = systemClock): Promise<void> {
  return clock.sleep(ms, signal).catch(() => {});
}

/** The wait before a retry: `firstMs`, doubled for each earlier retry. */
export function backoff(firstMs: number, retries: number, longestMs = Infinity): number {
  return Math.min(firstMs * 2 ** retries, longestMs);
}

/** RFC 3339 in UTC: the form of every stored and printed time. It sorts as text. */
export function timestamp(clock: Clock): string {
  return new Date(clock.now()).toISOString();
}

export const UNIT_MS = { week: 604_800_000, day: 86_400_000, hour: 3_600_000, minute: 60_000, second: 1000 };

export function describeSpan(ms: number): string {
  const [unit, size] = Object.entries(UNIT_MS).find(([, unitMs]) => ms % unitMs === 0) ?? ["millisecond", 1];
  return count(ms / size, unit);
}
