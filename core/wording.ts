import { startOf } from "./cut.ts";

const MOST_NAMED = 5;

export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? "" : "s"}`;
}

/** "a, b, c, d, e and 7 more". */
export function someOf(names: string[], most = MOST_NAMED): string {
  const named = names.slice(0, most).join(", ");
  return names.length > most ? `${named} and ${names.length - most} more` : named;
}

/** The start of `text`, on one line. */
export function excerpt(text: string, length: number): string {
  const line = startOf(text.trimStart(), length * 4)
    .replace(/\s+/g, " ")
    .trim();
  return (line.length > length ? `${startOf(line, length - 1)}…` : line).toWellFormed();
}

/** To the cent, but never so coarsely that a small cost reads as nothing. */
export function formatUsd(usd: number): string {
  const finer = usd < 1 ? ({ maximumSignificantDigits: 3, roundingPriority: "morePrecision" } as const) : {};
  const digits = usd.toLocaleString("en-US", { maximumFractionDigits: 2, ...finer });
  const [whole, fraction = ""] = digits.split(".");
  return `$${whole}.${fraction.padEnd(2, "0")}`;
}
