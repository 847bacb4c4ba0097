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

/** A code block that `text` cannot break out of. */
export function fenced(text: string, language = ""): string {
  const longestRun = (text.match(/`{3,}/g) ?? []).reduce((longest, run) => Math.max(longest, run.length), 2);
  const fence = "`".repeat(longestRun + 1);
  return `${fence}${language}\n${text.replace(/\n$/, "")}\n${fence}`;
}

/** Control characters other than tab and newline, and the marks that reorder text. */
const UNPRINTABLE = /[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/gu;

/** Text that cannot drive the terminal or hide part of itself: whatever could is shown as an escape. */
export function printable(text: string): string {
  const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replaceAll("\r\n", "\n").replace(UNPRINTABLE, escape);
}

/** An `excerpt` that is `printable`. */
export function oneLine(text: string, maxLength: number): string {
  return excerpt(printable(startOf(text, maxLength * 2)), maxLength);
}

/** Parses `value` if it is JSON text, and else returns it as it is. */
export function parseIfJson(value: unknown): unknown {
  try {
    return typeof value === "string" ? JSON.parse(value) : value;
  } catch {
    return value;
  }
}

export function formatCount(count: number): string {
  return Math.round(count).toLocaleString("en-US");
}

export function counted(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function isText(content: Buffer): boolean {
  return !content.includes(0);
}

// `slice` counts UTF-16 units, so it can split an emoji. The half that remains is shown as U+FFFD.

/** The start of `text`: at most `length` units, in whole characters. */
export function startOf(text: string, length: number): string {
  return text.slice(0, isInsideCharacter(text, length) ? length - 1 : length).toWellFormed();
}

/** The end of `text`: at most `length` units, in whole characters. */
export function endOf(text: string, length: number): string {
  const from = Math.max(0, text.length - length);
  return text.slice(isInsideCharacter(text, from) ? from + 1 : from).toWellFormed();
}

function isInsideCharacter(text: string, index: number): boolean {
  return (text.codePointAt(index - 1) ?? 0) > 0xffff;
}
