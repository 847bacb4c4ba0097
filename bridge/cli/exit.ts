import { errorCode, type ErrorKind, toFailure } from "../../core/base/errors.ts";
import { printable } from "../../core/base/text.ts";
import { writesFinished } from "../../core/base/writes-in-progress.ts";

export const EXIT_CODES: Record<ErrorKind, number> = {
  internal: 1,
  invalid: 2,
  auth: 3,
  connectivity: 4,
  unsupported: 5,
  denied: 6,
  precondition: 7,
  not_found: 8,
};

/** What a shell reports for a program that SIGPIPE ended. */
const BROKEN_PIPE = 141;

/** Ends the process when its output cannot be written: quietly if the reader has gone, as `head` does. */
export function exitWhenOutputFails(): void {
  process.stderr.on("error", () => {});
  process.stdout.on("error", (error) => {
    const isBrokenPipe = errorCode(error) === "EPIPE";
    if (!isBrokenPipe) reportFailure(error);
    const code = isBrokenPipe ? BROKEN_PIPE : process.exitCode;
    void writesFinished().then(() => process.exit(code));
  });
}

export function reportFailure(error: unknown): void {
  const { kind, message } = toFailure(error);
  process.stderr.write(`palyra: ${printable(message)}\n`);
  process.exitCode = EXIT_CODES[kind];
}
