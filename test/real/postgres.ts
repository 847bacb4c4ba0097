import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import pg from "pg";
import { seeder } from "../features/archive/seed.ts";
import { afterTest } from "../support/cleanup.ts";
import { palyraHome } from "../support/home.ts";
import { until } from "../support/until.ts";
import { freePort } from "./local-server.ts";

/** It has all that a URL would need escaped. */
export const PASSWORD = "s3cr/et@p#w?d";
const NOBODY = { uid: 65_534, gid: 65_534 };

/** A Postgres on loopback, in a folder of its own. It is slow to make, so a file's tests share one. */
export async function postgresServer() {
  const root = mkdtempSync(join(tmpdir(), "palyra-postgres-"));
  // Postgres refuses to run as root.
  const asUser = { cwd: root, ...(process.getuid() === 0 && NOBODY) };
  if (asUser.uid) chownSync(root, asUser.uid, asUser.gid);
  writeFileSync(join(root, "password"), PASSWORD, { mode: 0o644 });
  const init = ["-D", "data", "-U", "palyra", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--locale=C"];
  execFileSync("initdb", [...init, "--no-sync"], asUser);
  const port = await freePort();
  let running;
  let databases = 0;

  async function connect(database) {
    const client = new pg.Client({ host: "127.0.0.1", port, user: "palyra", password: PASSWORD, database });
    await client.on("error", () => {}).connect();
    return client;
  }

  /** The rows, each as an array. */
  async function query(database, text, values) {
    const client = await connect(database);
    return (await client.query({ text, values, rowMode: "array" }).finally(() => client.end())).rows;
  }

  async function start(...more) {
    const settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", ...more].flatMap((one) => ["-c", one]);
    const child = spawn("postgres", ["-D", "data", "-p", port, ...settings], {
      ...asUser,
      stdio: ["ignore", "ignore", "pipe"],
    });
    running = { child, closed: once(child, "close") };
    let log = "";
    child.stderr.on("data", (data) => (log += data));
    await until(() => {
      if (child.exitCode !== null) throw new Error(`postgres ended early:\n${log}`);
      return query("postgres", "SELECT 1").catch(() => false);
    });
  }

  async function stop() {
    running.child.kill("SIGINT");
    await running.closed;
  }

  await start();
  return {
    port,
    root,
    asUser,
    start,
    stop,
    async remove() {
      await stop();
      rmSync(root, { recursive: true });
    },
    /** A new, empty database. */
    async database(options = "") {
      const name = `archive_${++databases}`;
      await query("postgres", `CREATE DATABASE ${name} ${options}`);
      return {
        name,
        address: `palyra@127.0.0.1:${port}/${name}`,
        dsn: `postgres://palyra:${PASSWORD}@127.0.0.1:${port}/${name}`,
        rows: (text, ...values) => query(name, text, values),
        count: async (from) => Number((await query(name, `SELECT count(*) FROM ${from}`))[0][0]),
        /** Takes a lock, and keeps it until the function that it returns is called. */
        async hold(lock) {
          const client = await connect(name);
          afterTest(() => client.end());
          await client.query(`BEGIN; ${lock}`);
          return () => client.query("ROLLBACK");
        },
      };
    },
  };
}

/** For a `describe`: one server for its tests, and `setUp` for a user whose environment names a new database on it. */
export function withArchive() {
  const shared = {
    setUp: async (options = {}) => {
      const db = options.db ?? (await shared.postgres.database());
      const user = await palyraHome({ ...options, env: { PALYRA_POSTGRES_DSN: db.dsn, ...options.env } });
      async function json(...args) {
        const result = await user.cli([...args, "--json"]);
        assert.equal(result.stderr, "");
        return result.json();
      }
      return { ...user, db, json, seed: seeder(user) };
    },
  };
  before(async () => (shared.postgres = await postgresServer()));
  after(() => shared.postgres?.remove());
  return shared;
}
