import assert from "node:assert/strict";
import { parseDsn, shownDsn } from "../../../core/features/archive/dsn.ts";
import { toJsonb } from "../../../core/features/archive/rows.ts";
import { palyraHome } from "../../support/home.ts";

describe("a Postgres DSN", () => {
  const me = { user: "me", host: "db", dbname: "runs" };
  const read = {
    " PostgreSQL://me:p%40ss@db:6432/runs?sslmode=Verify_Full\n": {
      ...me,
      password: "p@ss",
      port: 6432,
      sslmode: "verify-full",
    },
    "postgres://me:12/a@b#c?d:100%@db/runs": { ...me, password: "12/a@b#c?d:100%" },
    "postgres://db/runs?user=me&password=a@b=c": { ...me, password: "a@b=c" },
    "postgres://[::1]:5433": { host: "::1", port: 5433 },
    "postgres:///runs?host=/var/run/postgresql": { dbname: "runs", host: "/var/run/postgresql" },
    "host = db  dbname=runs user=me password='it\\'s a b'": { ...me, password: "it's a b" },
  };
  for (const [text, dsn] of Object.entries(read)) {
    it(`is read from ${text.trim()}`, () => assert.deepEqual(parseDsn(text, "It"), dsn));
  }

  const refused = {
    "mysql://me:hunter2@db/runs": /It is not a Postgres DSN/,
    "postgres://me:hunter2/runs": /It is not a Postgres DSN/,
    "host=db password=two hunter2": /It is not a Postgres DSN/,
    "host=db password=two hunter2=x": /a parameter that Palyra does not know/,
    "postgres://db?sslmode=hunter2": /invalid sslmode\. Use one of disable/,
    "postgres://me:hunter2@db:99999": /invalid port/,
  };
  for (const [text, message] of Object.entries(refused)) {
    it(`is refused, and not quoted, as ${text}`, () => {
      assert.throws(() => parseDsn(text, "It"), { kind: "invalid", message });
      assert.throws(
        () => parseDsn(text, "It"),
        (error) => !error.message.includes("hunter2"),
      );
      assert.equal(shownDsn(text), "[hidden]");
    });
  }

  it("keeps its password from listings, mistyped commands, the agent's commands and their output", async () => {
    const dsn = "postgres://me:hun/ter2@127.0.0.1/runs";
    const { cli, server } = await palyraHome({
      config: `archive.postgres_dsn = "${dsn}"\napprovals.enable_full_access = true`,
      env: { PALYRA_POSTGRES_DSN: `${dsn}2` },
      files: { "notes.txt": dsn },
    });
    const shown = (await cli(["config", "show", "--json"])).json().settings.archive;
    assert.deepEqual(shown, { postgres_dsn: "postgres://me:[hidden]@127.0.0.1:5432/runs" });
    assert.match((await cli(["runs", "list", `--postgres-dsn=${dsn}`])).stderr, /option '--postgres-dsn=\[hidden\]'/);
    assert.match((await cli(["db", dsn])).stderr, /command 'postgres:\/\/\[hidden\]'/);

    const command = 'echo "dsn=${PALYRA_POSTGRES_DSN-unset}"; cat notes.txt';
    server.script({ calls: [{ name: "shell", input: { command } }] }, { text: "Done." });
    const { stdout } = await cli(["agent", "run", "--mode", "full-access", "--ndjson", "--prompt", "Go."]);
    assert.match(stdout, /dsn=unset\\n\[masked secret\]/);
  });

  it("stops a gateway from starting if it cannot be read", async () => {
    const { cli } = await palyraHome({ format: null });
    const { code, stderr } = await cli(["gateway", "run", "--port", "0", "--http-port", "0", "--postgres-dsn", "runs"]);
    assert.deepEqual([code, /is not a Postgres DSN/.test(stderr)], [2, true]);
  });

  it("is needed by the archive's commands, which the agent's shell may not use", async () => {
    const { cli } = await palyraHome({ format: null });
    const { code, stderr } = await cli(["db", "archive"]);
    assert.deepEqual([code, /No archive is configured\. Give --postgres-dsn/.test(stderr)], [2, true]);
    assert.equal((await cli(["db", "archive"], { env: { PALYRA_AGENT: "1" } })).code, 6);
  });
});

describe("JSON for Postgres", () => {
  it("replaces NUL and lone surrogates, in keys too, and nothing that only looks like them", () => {
    const value = { "\ud83d": "a\0b\udc00 😀 \\u0000 \\\0" };
    assert.deepEqual(JSON.parse(toJsonb(value)), { "\ufffd": "a\ufffdb\ufffd 😀 \\u0000 \\\ufffd" });
  });
});
