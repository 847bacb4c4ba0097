import { getHeapStatistics } from "node:v8";
import { PalyraError } from "../../../base/errors.ts";
import type { Bytes } from "./lines.ts";

/** However short a line is, matching and comparing it can take up to half of this. */
const HEAP_BYTES_PER_LINE = 1024;

/** The most lines of one patch or file that this process has the memory for. */
export const MOST_LINES = Math.floor(getHeapStatistics().heap_size_limit / HEAP_BYTES_PER_LINE);

export function hasTooManyLines(content: Bytes | Buffer): boolean {
  if (content.length <= MOST_LINES) return false;
  let lines = 0;
  for (let end = content.indexOf("\n"); end >= 0 && lines <= MOST_LINES; end = content.indexOf("\n", end + 1)) lines++;
  return lines > MOST_LINES;
}

export function assertFewEnoughLines(content: Bytes, subject: string): void {
  if (hasTooManyLines(content)) throw overLimit(subject, "lines");
}

export function overLimit(subject: string, unit: "lines" | "matches"): PalyraError {
  const limit = `the limit of ${MOST_LINES} ${unit}, which is one for each KiB of Node's heap`;
  return new PalyraError(
    "invalid",
    `${subject} is over ${limit}. To raise it, set NODE_OPTIONS=--max-old-space-size=MIB.`,
  );
}
