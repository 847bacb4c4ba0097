import { createInterface } from "node:readline/promises";
import { PalyraError } from "../../core/errors.ts";
import { readInput } from "./read-input.ts";

const MAX_BYTES = 1024 * 1024;

/** Reads what must not show on the screen or in a process list: typed without echo, or else all of stdin. */
export async function readSecret(question: string): Promise<string> {
  if (!process.stdin.isTTY) return readPiped();
  // With no output stream, nothing is echoed.
  const readline = createInterface({ input: process.stdin, terminal: true });
  process.stderr.write(question);
  try {
    return await readline.question("");
  } finally {
    readline.close();
    process.stderr.write("\n");
  }
}

async function readPiped(): Promise<string> {
  const bytes = await readInput("-", MAX_BYTES);
  if (bytes.length > MAX_BYTES)
    throw new PalyraError("invalid", "stdin is over the limit of 1 MiB. Send only the secret.");
  return new TextDecoder().decode(bytes);
}
