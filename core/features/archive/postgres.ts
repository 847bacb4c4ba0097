import { addAbortListener } from "node:events";
import { readFileSync } from "node:fs";
import { Socket } from "node:net";
import type { ConnectionOptions } from "node:tls";
import type { Client, QueryResult } from "pg";
import { PalyraError, toFailure } from "../../base/errors.ts";
import { isThisMachine } from "../../base/hosts.ts";
import { addressOf, type Dsn } from "./dsn.ts";
import { explain } from "./failures.ts";

const CONNECT_SECONDS = 10;
/** Long, since a statement may wait for another store's largest run. */
const ANSWER_MS = 300_000;
const FAREWELL_MS = 1000;

/** "palyra" in ASCII. */
const WRITERS_LOCK = 0x70_61_6c_79_72_61;

/**
 * Settings are local to the transaction, so that they also hold behind a pooler. A writer that has gone without a word
 * must not keep the lock, and a commit must outlast a crash of the server, since `runs gc` relies on it. Every
 * statement goes by a key, but until a new table is analyzed, the planner would scan all of it for each page.
 */
const BEGIN = `BEGIN ISOLATION LEVEL READ COMMITTED;
  SET LOCAL idle_in_transaction_session_timeout = '60s';
  SET LOCAL enable_seqscan = off;
  SET LOCAL jit = off;
  SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';
  SELECT pg_advisory_xact_lock(${WRITERS_LOCK})`;

/** One connection. All that it throws is explained. */
export class Postgres {
  readonly address: string;
  readonly #client: Client;

  constructor(client: Client, address: string) {
    this.#client = client;
    this.address = address;
  }

  async all<Row>(sql: string, ...values: unknown[]): Promise<Row[]> {
    return (await this.#query(sql, values)).rows as Row[];
  }

  /** For a query that always has one row. */
  async one<Row>(sql: string, ...values: unknown[]): Promise<Row> {
    return (await this.all<Row>(sql, ...values))[0] as Row;
  }

  /** Returns how many rows changed. Without values, `sql` may be a script. */
  async run(sql: string, ...values: unknown[]): Promise<number> {
    return (await this.#query(sql, values)).rowCount ?? 0;
  }

  /** A transaction in which no other Palyra writes to the archive. */
  async writing<Result>(work: () => Promise<Result>): Promise<Result> {
    await this.run(BEGIN);
    try {
      const result = await work();
      await this.run("COMMIT");
      return result;
    } catch (error) {
      // A connection that is lost has rolled back by itself.
      if (toFailure(error).kind !== "connectivity") await this.run("ROLLBACK");
      throw error;
    }
  }

  async #query(sql: string, values: unknown[]): Promise<QueryResult> {
    try {
      return await this.#client.query(sql, values);
    } catch (error) {
      throw explain(error, this.address);
    }
  }
}

/** `signal` cuts the connection, so that whatever waits on it fails. */
export async function withPostgres<Result>(
  dsn: Dsn,
  work: (postgres: Postgres) => Promise<Result>,
  signal = new AbortController().signal,
): Promise<Result> {
  const { client, close } = await connect(dsn, tlsChoices(dsn), signal);
  try {
    return await work(new Postgres(client, addressOf(dsn)));
  } finally {
    await close();
  }
}

async function connect(
  dsn: Dsn,
  [ssl, ...fallbacks]: (ConnectionOptions | false)[],
  signal: AbortSignal,
): Promise<{ client: Client; close: () => Promise<void> }> {
  const { Client } = await import("pg");
  signal.throwIfAborted();
  const address = addressOf(dsn);
  const socket = new Socket();
  const client = new Client({
    stream: () => socket,
    host: dsn.host,
    port: dsn.port,
    database: dsn.dbname,
    user: dsn.user,
    password: () => dsn.password ?? Promise.reject(noPassword(address)),
    ssl,
    enableChannelBinding: dsn.channel_binding !== "disable",
    options: dsn.options,
    application_name: dsn.application_name ?? "palyra",
    connectionTimeoutMillis: (dsn.connect_timeout ?? CONNECT_SECONDS) * 1000,
    query_timeout: ANSWER_MS,
  });
  // Unheard, a lost connection would end the process. The next query fails all the same.
  client.on("error", () => {});
  const onAbort = addAbortListener(signal, () => socket.destroy());
  const close = async (): Promise<void> => {
    const impatience = setTimeout(() => socket.destroy(), FAREWELL_MS);
    await client.end();
    clearTimeout(impatience);
    onAbort[Symbol.dispose]();
  };
  try {
    await client.connect();
    return { client, close };
  } catch (error) {
    socket.destroy();
    onAbort[Symbol.dispose]();
    const declinesTls = toFailure(error).message.includes("does not support SSL");
    if (declinesTls && fallbacks.length > 0) return connect(dsn, fallbacks, signal);
    throw explain(error, address);
  }
}

function noPassword(address: string): PalyraError {
  return new PalyraError("auth", `Postgres at ${address} wants a password. Put it in the DSN, or set PGPASSWORD.`);
}

/** What to try in turn while the server declines TLS. The modes mean what they do to psql, which in `pg` they do not. */
function tlsChoices(dsn: Dsn): (ConnectionOptions | false)[] {
  const { sslrootcert, host = "localhost" } = dsn;
  // With psql's default, whoever is on the way to a server could pose as it, and get the password and the transcripts.
  const sslmode = dsn.sslmode ?? (isThisMachine(host) ? "prefer" : "verify-full");
  if (sslmode === "disable" || host.startsWith("/")) return [false];
  const options = {
    ca: sslrootcert === "system" ? undefined : readTlsFile(dsn, "sslrootcert"),
    cert: readTlsFile(dsn, "sslcert"),
    key: readTlsFile(dsn, "sslkey"),
  };
  // Anybody can get a certificate from a public authority, so with those only the name proves something.
  if (sslmode === "verify-full" || sslrootcert === "system" || (sslmode === "verify-ca" && !options.ca)) {
    return [{ ...options, host }];
  }
  const lenient = { ...options, rejectUnauthorized: options.ca !== undefined, checkServerIdentity: () => undefined };
  return sslmode === "allow" || sslmode === "prefer" ? [lenient, false] : [lenient];
}

function readTlsFile(dsn: Dsn, name: "sslrootcert" | "sslcert" | "sslkey"): Buffer | undefined {
  try {
    return dsn[name] === undefined ? undefined : readFileSync(dsn[name]);
  } catch (cause) {
    throw new PalyraError("invalid", `Cannot read the DSN's ${name}: ${toFailure(cause).message}`);
  }
}
