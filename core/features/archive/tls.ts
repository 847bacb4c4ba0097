import { readFileSync } from "node:fs";
import type { ConnectionOptions } from "node:tls";
import { PalyraError, toFailure } from "../../base/errors.ts";
import { isThisMachine } from "../../base/loopback.ts";
import type { Dsn } from "./dsn.ts";

/** What to try in turn while the server declines TLS. The modes mean what they do to psql, which in `pg` they do not. */
export function tlsChoices(dsn: Dsn): (ConnectionOptions | false)[] {
  const { sslrootcert, host = "localhost" } = dsn;
  // With psql's default, whoever is on the way to a server could pose as it, and get the password and the transcripts.
  const sslmode = dsn.sslmode ?? (isThisMachine(host) ? "prefer" : "verify-full");
  if (sslmode === "disable" || host.startsWith("/")) return [false];
  const options = {
    ca: sslrootcert === "system" ? undefined : read(dsn, "sslrootcert"),
    cert: read(dsn, "sslcert"),
    key: read(dsn, "sslkey"),
  };
  // Anybody can get a certificate from a public authority, so with those only the name proves something.
  if (sslmode === "verify-full" || sslrootcert === "system" || (sslmode === "verify-ca" && !options.ca)) {
    return [{ ...options, host }];
  }
  const lenient = { ...options, rejectUnauthorized: options.ca !== undefined, checkServerIdentity: () => undefined };
  return sslmode === "allow" || sslmode === "prefer" ? [lenient, false] : [lenient];
}

function read(dsn: Dsn, name: "sslrootcert" | "sslcert" | "sslkey"): Buffer | undefined {
  try {
    return dsn[name] === undefined ? undefined : readFileSync(dsn[name]);
  } catch (cause) {
    throw new PalyraError("invalid", `Cannot read the DSN's ${name}: ${toFailure(cause).message}`);
  }
}
