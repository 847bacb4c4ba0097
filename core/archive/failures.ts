import { errorCode, type ErrorKind, PalyraError, toFailure } from "../errors.ts";

/** Postgres will not take these very rows. Others may still go in. */
export class RowsRefused extends PalyraError {}

/** By the start of an SQLSTATE. The first that fits counts. */
const REMEDIES: [state: RegExp, kind: ErrorKind, wayOut: string][] = [
  [/^28/, "auth", "Check the user and the password in the DSN, and the server's pg_hba.conf."],
  [/^3D/, "not_found", "Create it, as with createdb, or correct the DSN."],
  [
    /^42501/,
    "denied",
    "The user needs to read and write the schema palyra, and to migrate it, CREATE on the database.",
  ],
  [/^25006/, "precondition", "Name the primary server in the DSN."],
  [/^(42P01|42703|3F)/, "precondition", "Part of the schema palyra is missing. Restore it from a backup."],
  [/^(08|53300|57)/, "connectivity", "Try again when the server is ready."],
  [/^53/, "precondition", "Free some of the server's disk or memory."],
];

/** Bad data, a constraint, or a limit such as that on the size of a value. */
const ABOUT_ROWS = /^(22|23|54)/;

export function explain(error: unknown, address: string): PalyraError {
  if (error instanceof PalyraError) return error;
  // Where a name has several addresses, Node's error has only a code.
  const cause = (toFailure(error).message || errorCode(error) || "no answer").replace(/\.$/, "");
  const state = error instanceof Error && "severity" in error ? errorCode(error) : undefined;
  if (state === undefined) {
    const wayOut = /ssl|tls|certificate/i.test(cause)
      ? "Check sslmode and sslrootcert in the DSN."
      : "Check that it is running, and the host and port in the DSN.";
    return new PalyraError("connectivity", `Cannot reach Postgres at ${address}: ${cause}. ${wayOut}`);
  }
  const said = `Postgres at ${address} says: ${cause}.`;
  if (ABOUT_ROWS.test(state)) return new RowsRefused("precondition", said);
  const [, kind = "internal", wayOut = `Its error code is ${state}.`] =
    REMEDIES.find(([start]) => start.test(state)) ?? [];
  return new PalyraError(kind, `${said} ${wayOut}`);
}
