import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { appendEvent } from "../../core/services/sessions/journal.ts";
import { finishRun } from "../../core/services/sessions/runs/finish.ts";
import { answered, asked } from "../features/archive/seed.ts";
import { API_KEY } from "../support/model-server/index.ts";
import { until } from "../support/until.ts";
import { withArchive } from "./postgres.ts";

const GC = ["runs", "gc", "--older-than", "0s"];
const MANUAL = readFileSync(new URL("../../docs/archive.md", import.meta.url), "utf8");
const WAITING = "pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";

const priced = (usd) => `[providers.seed]
kind = "openai-compatible"
base_url = "http://127.0.0.1:1/v1"
api_key_env = "NOT_SET"
models.model = { input_usd_per_mtok = ${usd}, output_usd_per_mtok = ${usd * 10} }`;

describe("the archive, in Postgres", () => {
  const archive = withArchive();
  const { setUp } = archive;

  it("holds a real conversation and all its usage, in the tables that the manual describes", async () => {
    const { cli, json, db, server } = await setUp({
      files: { "a.txt": `key ${API_KEY}` },
      env: { OPENAI_API_KEY: API_KEY },
    });
    const read = (path) => ({ calls: [{ name: "read_file", input: { path } }] });
    server.script({ status: 500, headers: { "retry-after-ms": "1" } }, read("a.txt"), read("none.txt"));
    server.script({ calls: [{ name: "delegate", input: { title: "Look", task: "Look." } }] }, { text: "Looked." });
    server.script({ thinking: "Hm.", text: ["It's ", "done."] });
    await cli(["agent", "run", "--session-key", "k", "--prompt", "Read '); DROP TABLE runs; --"]);

    const { stdout } = await cli(["db", "archive"]);
    assert.match(stdout, /^Copied 1 run, \d+ events and 6 model requests to palyra@127\.0\.0\.1:\d+\/archive_\d+\.\n$/);
    assert.equal((await cli(["db", "archive"])).stdout, `The archive at ${db.address} has every finished run.\n`);
    const said = await db.rows("SELECT role, subagent, tool, status, text FROM palyra.messages ORDER BY seq");
    assert.deepEqual(
      said.map((row) => row.slice(0, 4)),
      [
        ["user", false, null, null],
        ["tool", false, "read_file", "completed"],
        ["tool", false, "read_file", "failed"],
        ["assistant", true, null, null],
        ["tool", false, "delegate", "completed"],
        ["assistant", false, null, null],
      ],
    );
    assert.deepEqual([said[0][4], said[5][4]], ["Read '); DROP TABLE runs; --", "It's done."]);
    assert.match(said[1][4], /key \[masked secret\]/);
    const { events } = await json("sessions", "export", "k");
    const archived = await db.rows("SELECT seq::int, run_id, at, data FROM palyra.events ORDER BY seq");
    assert.deepEqual(
      archived.map(([seq, run_id, at, data]) => ({ ...data, seq, run_id, at: at.toJSON() })),
      events,
    );
    const { total } = await json("usage");
    const conversations = await db.rows(
      "SELECT key, runs::int, input_tokens::int, output_tokens::int FROM palyra.conversations",
    );
    assert.deepEqual(conversations, [["k", 1, total.input_tokens, total.output_tokens]]);

    const [failures, costs] = await Promise.all(
      [...MANUAL.matchAll(/```sql\n(.*?)```/gs)].map(([, sql]) => db.rows(sql)),
    );
    assert.deepEqual([failures, costs.map(([, requests]) => requests)], [[["read_file", "1"]], ["6"]]);
    const origin = ["host", "binding", "project", "routine_id", "routine"];
    for (const table of ["conversations", "messages", "usage", "costs"]) {
      const section = MANUAL.split("\n### ").find((text) => text.startsWith(`\`${table}\``));
      const documented = section.match(/(?<=^\| (`\w+`, )*`)\w+/gm).concat(table === "messages" ? [] : origin);
      const columns = await db.rows(
        "SELECT column_name::text FROM information_schema.columns WHERE table_name = $1",
        table,
      );
      assert.deepEqual(columns.flat().sort(), documented.sort());
    }
  });

  it("marks the messages of explorers, and not those of a call that ran beside them", async () => {
    const { cli, db, server } = await setUp();
    const explore = (task) => ({ name: "delegate", input: { task, agent: "explore" } });
    const calls = [explore("A"), { name: "list_files", input: {} }, explore("B")];
    server.script({ calls }, { text: "Report." }, { text: "Report." }, { text: "Done." });
    await cli(["agent", "run", "--prompt", "Go."]);
    await cli(["db", "archive"]);
    assert.deepEqual(await db.rows("SELECT text FROM palyra.messages WHERE subagent"), [["Report."], ["Report."]]);
  });

  it("names the routine that a run and its cost belong to", async () => {
    const { cli, json, db, server, project } = await setUp();
    server.script({ text: "Done." });
    await cli(["routines", "upsert", "--name", "Night Job", "--prompt", "Work."]);
    await cli(["routines", "run-now", "night job"]);
    await json("db", "archive");
    for (const table of ["conversations", "costs"]) {
      assert.deepEqual(await db.rows(`SELECT routine, project FROM palyra.${table}`), [["Night Job", project.root]]);
    }
  });

  it("takes NUL and lone surrogates, leaves a running run for later, and adds what follows a finished one", async () => {
    const { json, db, seed } = await setUp({ format: null });
    const proposed = { type: "tool.proposed", call_id: "c", name: "x", title: "", input: { "\ud800": "\\u0000" } };
    const first = seed.run([asked("a\0b"), proposed, { type: "from.the.future" }]);
    const { sessionId } = first;
    appendEvent(seed.services, { sessionId, runId: null }, { type: "session.reset" });
    const second = seed.run(undefined, { sessionId, status: null });
    assert.equal((await json("db", "archive")).runs, 1);
    assert.equal(await db.count("palyra.usage"), 0);
    assert.deepEqual(await db.rows("SELECT text FROM palyra.messages WHERE role = 'user'"), [["a\ufffdb"]]);
    assert.deepEqual(await db.rows("SELECT data -> 'input' FROM palyra.events WHERE type = 'tool.proposed'"), [
      [{ "\ufffd": "\\u0000" }],
    ]);

    finishRun(seed.services, second, { status: "done" });
    await json("db", "archive");
    appendEvent(seed.services, first, answered("Late."));
    appendEvent(seed.services, { sessionId, runId: null }, { type: "session.reset" });
    assert.equal((await json(...GC)).unarchived_sessions, 1);
    const { runs, events } = await json("db", "archive");
    assert.deepEqual([runs, events], [2, 2]);
    const resets = await db.rows("SELECT run_id FROM palyra.events WHERE type = 'session.reset' ORDER BY seq");
    assert.deepEqual(resets.flat(), [first.runId, second.runId]);
    assert.equal(await db.count("palyra.events"), seed.store.get("SELECT count(*) AS n FROM events").n);
    assert.equal(await db.count("palyra.messages WHERE text = 'Late.'"), 1);
  });

  it("copies each run once when two stores and two archivers of each start on an empty database", async () => {
    const one = await setUp({ format: null });
    const two = await setUp({ format: null, db: one.db, env: { PALYRA_PROJECT: "shop", PALYRA_ENVIRONMENT: "prod" } });
    await two.json("store", "binding", "set", "--project", "shop", "--environment", "prod");
    for (let index = 0; index < 450; index++) [one, two].forEach(({ seed }) => seed.run());
    const copied = await Promise.all([one, one, two, two].map(({ json }) => json("db", "archive")));
    const sum = (field) => copied.reduce((total, result) => total + result[field], 0);
    assert.deepEqual([sum("runs"), sum("events"), sum("requests")], [900, 3600, 900]);
    assert.deepEqual(
      await one.db.rows("SELECT binding, sum(known_cost_usd)::float8 FROM palyra.costs GROUP BY 1 ORDER BY 1"),
      [
        ["shop/prod", 4.5],
        [null, 4.5],
      ],
    );
    assert.equal((await one.json("reproject")).messages, 1800);
  });

  it("leaves no part of a run after a kill, and copies one that is larger than the heap", async () => {
    const { cli, json, start, db, seed } = await setUp({ format: null });
    await json("db", "migrate");
    seed.run();
    const release = await db.hold("LOCK palyra.messages");
    const child = start(["db", "archive"]);
    await until(() => db.count(WAITING));
    child.kill("SIGKILL");
    await child.exited;
    await release();
    assert.deepEqual([await db.count("palyra.events"), (await json("db", "check")).pending_runs], [0, 1]);

    seed.run(Array(300).fill({ type: "context", text: "0123456789".repeat(25_000) }));
    const { stdout } = await cli(["db", "archive"], { env: { NODE_OPTIONS: "--max-old-space-size=48" } });
    assert.match(stdout, /^Copied 2 runs, 306 events/);
  });

  it("leaves out a session that is deleted in mid-copy, but not what it cost", async () => {
    const { json, db, seed } = await setUp({ format: null });
    await json("db", "migrate");
    const [{ sessionId }] = [seed.run(), seed.run()];
    const release = await db.hold("LOCK palyra.sessions");
    const copying = json("db", "archive");
    await until(() => db.count(WAITING));
    await json("sessions", "delete", sessionId);
    await release();
    assert.equal((await copying).runs, 1);
    assert.deepEqual([await db.count("palyra.conversations"), await db.count("palyra.usage")], [1, 2]);
  });

  it("keeps a run's true end, and not that of a backup made while it ran", async () => {
    const { cli, json, db, seed, home } = await setUp({ format: null });
    const run = seed.run([asked("Hi.")], { status: null });
    await json("store", "backup", home.path("copy/palyra.db"));
    finishRun(seed.services, run, { status: "done" });
    for (const [root, status] of [
      ["copy", "interrupted"],
      ["state", "done"],
      ["copy", "done"],
    ]) {
      await cli(["db", "archive", "--state-root", home.path(root)]);
      const ends = "SELECT status, data ->> 'status' FROM palyra.runs, palyra.events WHERE type = 'run.finished'";
      assert.deepEqual(await db.rows(ends), [[status, status]]);
    }
  });

  it("goes on past a run that Postgres refuses, which gc then keeps", async () => {
    const { cli, json, db, seed } = await setUp({ format: null });
    await json("db", "migrate");
    await db.rows("ALTER TABLE palyra.messages ADD CONSTRAINT polite CHECK (text <> 'Rude.')");
    const [, { runId }] = [seed.run(), seed.run([asked("Rude.")]), seed.run()];
    const { code, stdout, stderr } = await cli(["db", "archive"]);
    assert.deepEqual([code, stdout.slice(0, 13)], [7, "Copied 2 runs"]);
    assert.match(stderr, new RegExp(`1 run could not be archived: ${runId.slice(0, 8)}\\..*"polite"`));
    const kept = "Kept 1 session still to be archived. Run: palyra db archive";
    assert.equal((await cli(GC)).stdout, `Deleted 2 sessions with 2 runs.\n${kept}\n`);
  });

  it("has gc believe only the rows of the database that it is given", async () => {
    const { cli, json, db, seed } = await setUp({ format: null });
    const [{ runId }] = [seed.run(), seed.run()];
    const wouldDelete = async (...more) => (await json(...GC, "--dry-run", ...more)).sessions;
    await json("db", "archive");
    assert.equal(await wouldDelete(), 2);
    assert.equal(await wouldDelete("--postgres-dsn", (await archive.postgres.database()).dsn), 0);
    assert.equal((await cli(GC, { env: { PALYRA_POSTGRES_DSN: "" } })).code, 7);
    await db.rows("DELETE FROM palyra.events WHERE run_id = $1 AND type = 'user.message'", runId);
    assert.equal(await wouldDelete(), 1);
    await db.rows("TRUNCATE palyra.sessions CASCADE");
    assert.equal((await json(...GC)).unarchived_sessions, 2);
    await json("db", "archive");
    assert.deepEqual([(await json(...GC)).sessions, await db.count("palyra.events")], [2, 8]);
  });

  it("reprojects one run or all at new prices, on a machine with neither the runs nor a key", async () => {
    const { json, db, seed } = await setUp({ format: null });
    const [{ runId }] = [seed.run(), seed.run()];
    for (const model of ["gone/model", "anthropic/claude-3-haiku-20240307"]) seed.run(undefined, { model });
    await json("db", "archive");
    const other = await setUp({ format: null, db, config: priced(100) });
    const costs = async () => (await db.rows("SELECT cost_usd::float8 FROM palyra.usage ORDER BY model, 1")).flat();

    const one = await other.cli(["reproject", "--run-id", ` ${runId.slice(0, 8).toUpperCase()}`]);
    assert.equal(one.stdout, "Rebuilt 1 run: 2 messages and 1 model request.\nKnown cost: $0.20, was $0.01.\n");
    assert.deepEqual(await costs(), [0.01, 0.01, 0.01, 0.2]);
    await db.rows("TRUNCATE palyra.messages, palyra.usage");
    assert.deepEqual((await other.json("reproject")).unpriced_models, ["gone/model"]);
    assert.deepEqual([await costs(), await db.count("palyra.messages")], [[0.000375, 0.01, 0.2, 0.2], 8]);
    assert.equal(await db.count("palyra.usage WHERE recorded_cost_usd = 0.01"), 4);
    for (const none of ["", "%", "zz"]) assert.equal((await other.cli(["reproject", "--run-id", none])).code, 8);
  });
});
