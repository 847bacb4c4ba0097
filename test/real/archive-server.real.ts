import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import dns from "node:dns";
import { join } from "node:path";
import { mock } from "node:test";
import { parseDsn } from "../../core/features/archive/dsn.ts";
import { migrateArchive } from "../../core/features/archive/migrate.ts";
import { withPostgres } from "../../core/features/archive/postgres.ts";
import { archiveMigrations } from "../../core/features/archive/schema.ts";
import { listening } from "../app/serving.ts";
import { afterTest } from "../support/cleanup.ts";
import { until } from "../support/until.ts";
import { PASSWORD, withArchive } from "./postgres.ts";

describe("the archive's server", () => {
  const archive = withArchive();
  const { setUp } = archive;

  it("upgrades with its rows, all or nothing, and turns away a version that it has left behind", async () => {
    const { cli, json, db, seed } = await setUp({ format: null });
    const unmigrated = await cli(["db", "check"]);
    assert.deepEqual([unmigrated.code, /Run: palyra db migrate/.test(unmigrated.stderr)], [7, true]);
    assert.equal((await cli(["db", "migrate"])).stdout, `Created the archive at ${db.address} (schema 1).\n`);
    seed.run();
    await json("db", "archive");

    const migrate = (...more) =>
      withPostgres(parseDsn(db.dsn, ""), (postgres) => migrateArchive(postgres, [...archiveMigrations, ...more]));
    const added = { sql: "ALTER TABLE palyra.runs ADD COLUMN team text NOT NULL DEFAULT 'none'" };
    await assert.rejects(migrate(added, { sql: "NONSENSE" }), /syntax error/);
    assert.deepEqual(await migrate(added), { from: 1, to: 2 });
    seed.run();
    await json("db", "archive");
    assert.equal(await db.count("palyra.runs WHERE team = 'none'"), 2);

    await migrate(added, { sql: "SELECT 1", minCompatible: 3 });
    const commands = [["db", "archive"], ["reproject"], ["runs", "gc", "--older-than", "0s"]];
    for (const { code, stderr } of await Promise.all(commands.map((command) => cli(command)))) {
      assert.deepEqual([code, /newer Palyra \(schema 3; this one knows 1\)/.test(stderr)], [5, true]);
    }
  });

  it("is written by a user that may create nothing, and says what else is wrong without the password", async () => {
    const { cli, json, db, seed } = await setUp({ format: null });
    await db.rows("CREATE USER writer PASSWORD 'writer s3cr'");
    const writer = `host=127.0.0.1 port=${archive.postgres.port} dbname=${db.name} user=writer`;
    const latin = await archive.postgres.database("ENCODING 'LATIN1' TEMPLATE template0");
    const mistakes = [
      [`${writer} password='writer s3cr'`, 6, /permission denied.*CREATE on the database/],
      [writer, 3, /wants a password/],
      [db.dsn.replace(PASSWORD, `${PASSWORD}x`), 3, /password authentication failed/],
      [`${db.dsn}_none`, 8, /does not exist\. Create it/],
      [`${db.dsn}?sslmode=require`, 4, /does not support SSL/],
      [latin.dsn, 5, /is in LATIN1/],
    ];
    for (const [dsn, code, message] of mistakes) {
      const result = await cli(["db", "migrate", "--postgres-dsn", dsn]);
      assert.match(result.stderr, message);
      assert.deepEqual([result.code, result.stderr.includes("s3cr")], [code, false]);
    }

    await json("db", "migrate");
    await db.rows("GRANT USAGE ON SCHEMA palyra TO writer");
    await db.rows("GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA palyra TO writer");
    seed.run();
    const { stdout } = await cli(["db", "archive", "--postgres-dsn", writer], { env: { PGPASSWORD: "writer s3cr" } });
    assert.match(stdout, /^Copied 1 run/);
  });

  it("is kept up to date by a gateway, through an outage and a loss of its rows", async () => {
    const user = await setUp({ env: { PALYRA_POSTGRES_DSN: "" } });
    const { cli, json, db, seed, server } = user;
    await json("gateway", "workspaces", "add", ".");
    const { log, child, grpc_url } = await listening(user, ["gateway", "run", "--port", "0", "--http-port", "0"]);
    const logged = (event) => until(() => log.find((line) => JSON.parse(line).event === event), event);
    const holds = (runs) => until(async () => (await db.count("palyra.runs").catch(() => 0)) === runs, `${runs} runs`);
    seed.run();
    await cli(["routines", "secrets", "set", "PALYRA_POSTGRES_DSN"], { stdin: db.dsn });
    await holds(1);
    assert.match(
      (await cli(["db", "check"])).stdout,
      /1 run\.\nIt has every finished run of this store\.\nThe gateway archives/,
    );

    await archive.postgres.stop();
    try {
      server.script({ text: "Still here." });
      assert.equal((await cli(["agent", "run", "--gateway", grpc_url, "--prompt", "Hi."])).stdout, "Still here.\n");
      assert.match(await logged("archive.failed"), /Cannot reach Postgres at palyra@127.*ECONNREFUSED/);
      const { code, stderr } = await cli(["db", "check"]);
      assert.deepEqual([code, /The gateway has failed to archive since/.test(stderr)], [4, true]);
    } finally {
      await archive.postgres.start();
    }
    await logged("archive.recovered");
    assert.deepEqual([await db.count("palyra.runs"), (await json("db", "check")).gateway.problem], [2, null]);

    await db.rows("DROP SCHEMA palyra CASCADE");
    seed.run();
    await holds(3);
    seed.run();
    child.kill("SIGTERM");
    assert.deepEqual(await child.exited, [0, null]);
    assert.deepEqual([await db.count("palyra.runs"), await db.count("palyra.usage")], [4, 4]);
    assert.equal((await json("db", "check")).gateway, null);
    assert.doesNotMatch(log.join("\n"), /s3cr/);
  });

  /** Starts the server again, with a self-signed certificate for `name`. Returns that certificate's file. */
  async function restartWithTls(name) {
    const { root, asUser, stop, start } = archive.postgres;
    const key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "data/server.key"];
    const names = ["-subj", "/CN=archive", "-addext", `subjectAltName=${name}`];
    execFileSync("openssl", ["req", "-x509", ...key, ...names, "-out", "data/server.crt"], {
      ...asUser,
      stdio: "pipe",
    });
    await stop();
    await start("ssl=on");
    return join(root, "data/server.crt");
  }

  const encrypted = (text) =>
    withPostgres(parseDsn(text, ""), async (postgres) => {
      return (await postgres.one("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()")).ssl;
    });

  it("must prove its name if it is on another machine, unless the DSN says otherwise", async () => {
    // Every name leads to the test's own server.
    const { lookup } = dns;
    const resolver = mock.method(dns, "lookup", (_, ...rest) => lookup("127.0.0.1", ...rest));
    afterTest(() => resolver.mock.restore());
    const { dsn } = await archive.postgres.database();
    const [far, misnamed] = ["db.invalid", "other.invalid"].map((host) => dsn.replace("127.0.0.1", host));
    await assert.rejects(encrypted(far), /does not support SSL.*sslmode=disable/);
    const plain = [`${far}?sslmode=disable`, `${far}?sslmode=prefer`, dsn.replace("127.0.0.1", "LocalHost")];
    assert.deepEqual(await Promise.all(plain.map(encrypted)), [false, false, false]);

    const trust = `?sslrootcert=${await restartWithTls("DNS:db.invalid")}`;
    await assert.rejects(encrypted(far), /self-signed certificate\. To trust .* sslrootcert=FILE/);
    await assert.rejects(encrypted(misnamed + trust), /does not match certificate.*Use a host that/);
    const accepted = [far + trust, `${far}?sslmode=require`, `${misnamed}${trust}&sslmode=verify-ca`];
    assert.deepEqual(await Promise.all(accepted.map(encrypted)), [true, true, true]);
  });

  it("is reached over TLS, verified as far as sslmode asks", async () => {
    const certificate = await restartWithTls("IP:127.0.0.1");
    const { dsn } = await archive.postgres.database();
    const trusting = `${dsn}?sslrootcert=${certificate}`;
    const dsns = [`${dsn}?sslmode=disable`, dsn, `${dsn}?sslmode=require`, `${trusting}&sslmode=verify-full`];
    assert.deepEqual(await Promise.all(dsns.map(encrypted)), [false, true, true, true]);
    await assert.rejects(encrypted(`${dsn}?sslmode=verify-full`), /self-signed certificate.*sslrootcert=FILE/);
    const misnamed = trusting.replace("127.0.0.1", "localhost");
    await assert.rejects(encrypted(`${misnamed}&sslmode=verify-full`), /does not match certificate/);
    assert.equal(await encrypted(`${misnamed}&sslmode=verify-ca`), true);
  });
});
