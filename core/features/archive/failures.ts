import { errorCode, type ErrorKind, PalyraError, toFailure } from "../../base/errors.ts";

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

/** By the words of a failure to connect. The first that fits counts. */
const TLS_REMEDIES: [words: RegExp, wayOut: string][] = [
  [
    /does not support SSL/,
    "Turn on ssl at the server, or on a network that you trust, put sslmode=disable in the DSN.",
  ],
  [
    /does not match certificate/,
    "Use a host that the certificate names, or put sslmode=verify-ca and sslrootcert=FILE in the DSN.",
  ],
  [
    /self.signed|unable to (verify|get)/,
    "To trust its certificate authority, put sslrootcert=FILE in the DSN, with the path of that authority's PEM file.",
  ],
  [/ssl|tls|certificate/i, "Check the server's certificate, and sslmode and sslrootcert in the DSN."],
];

/** Bad data, a constraint, or a limit such as that on the size of a value. */
const ABOUT_ROWS = /^(22|23|54)/;

export function explain(error: unknown, address: string): PalyraError {
  if (error instanceof PalyraError) return error;
  // Where a name has several addresses, Node's error has only a code.
  const message = toFailure(error).message || errorCode(error) || "no answer";
  // Node's advice to use --use-system-ca is not for Palyra's users.
  const cause = message.replace(/; if the root CA.*|\.$/, "");
  const state = error instanceof Error && "severity" in error ? errorCode(error) : undefined;
  if (state === undefined) {
    const [, wayOut = "Check that it is running, and the host and port in the DSN."] =
      TLS_REMEDIES.find(([words]) => words.test(cause)) ?? [];
    return new PalyraError("connectivity", `Cannot reach Postgres at ${address}: ${cause}. ${wayOut}`);
  }
  const said = `Postgres at ${address} says: ${cause}.`;
  if (ABOUT_ROWS.test(state)) return new RowsRefused("precondition", said);
  const [, kind = "internal", wayOut = `Its error code is ${state}.`] =
    REMEDIES.find(([start]) => start.test(state)) ?? [];
  return new PalyraError(kind, `${said} ${wayOut}`);
}
