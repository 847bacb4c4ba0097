import assert from "node:assert/strict";
import { migrations } from "../../../core/app/migrations.ts";
import { migrate } from "../../../core/platform/store/migrate.ts";
import { Store } from "../../../core/platform/store/store.ts";
import { afterTest } from "../../support/cleanup.ts";
import { folder } from "../../support/folder.ts";
import { palyraHome } from "../../support/home.ts";

function storeAt(stateRoot) {
  const store = new Store(stateRoot);
  afterTest(() => store.close());
  return store;
}

describe("the store", () => {
  const first = { sql: "CREATE TABLE notes (text TEXT)" };
  const second = { sql: "ALTER TABLE notes ADD COLUMN author TEXT" };

  it("has a sync reach the drive itself, which on macOS takes a call of its own", () => {
    assert.equal(storeAt(folder().root).get("PRAGMA fullfsync").fullfsync, 1);
  });

  it("says what may be holding its write lock, and how to free it", () => {
    const { root } = folder();
    const [holder, waiter] = [storeAt(root), storeAt(root)];
    holder.exec("BEGIN IMMEDIATE");
    waiter.exec("PRAGMA busy_timeout = 0");
    const message = /palyra\.db: database is locked\. .*write lock.*suspended.*Resume it \(fg\) or end it/;
    assert.throws(() => waiter.transaction(() => {}), { message });
  });

  it("migrates forward with its rows, and stays open to the older version", () => {
    const store = storeAt(folder().root);
    migrate(store, [first]);
    store.run("INSERT INTO notes VALUES ('kept')");
    migrate(store, [first, second]);
    migrate(store, [first]);
    assert.deepEqual({ ...store.get("SELECT * FROM notes") }, { text: "kept", author: null });
  });

  it("keeps the sessions of the first format, and takes routines from then on", async () => {
    const { cli, env, project } = await palyraHome({ format: null });
    const store = storeAt(env.PALYRA_STATE_ROOT);
    migrate(store, migrations.slice(0, 1));
    const sql = `INSERT INTO sessions (id, project, cwd, title, mode, created_at, updated_at)
      VALUES ('s', ?1, ?1, 'Kept', 'ask', ?2, ?2)`;
    store.run(sql, project.root, "2026-01-01T00:00:00.000Z");
    assert.equal((await cli(["routines", "upsert", "--name", "job", "--prompt", "Work."])).code, 0);
    const [{ title, routine_id }] = (await cli(["sessions", "list", "--json"])).json().items;
    assert.deepEqual([title, routine_id], ["Kept", null]);
  });

  it("applies none of the migrations when one fails", () => {
    const store = storeAt(folder().root);
    migrate(store, [first]);
    assert.throws(() => migrate(store, [first, second, { sql: "NONSENSE" }]), /syntax error/);
    assert.equal(store.get("SELECT version FROM format").version, 1);
  });

  it("refuses a version that a migration has left behind", () => {
    const store = storeAt(folder().root);
    migrate(store, [first, { ...second, minCompatible: 2 }]);
    assert.throws(() => migrate(store, [first]), { kind: "unsupported", message: /newer Palyra/ });
  });

  it("is created once when eight processes start together", async () => {
    const { cli } = await palyraHome({ format: null, newStore: true, env: { PALYRA_MODEL: "deterministic" } });
    const results = await Promise.all(Array.from({ length: 8 }, () => cli(["agent", "run", "--prompt", "hi"])));
    assert.deepEqual(
      results.map((result) => result.stderr),
      Array(8).fill(""),
    );
    assert.equal((await cli(["sessions", "list", "--json"])).json().items.length, 8);
  });

  it("refuses only the session that holds an event of a newer version", async () => {
    const { session, home } = await palyraHome({ format: null });
    const client = await session();
    const sql = "INSERT INTO events (session_id, type, at, data) VALUES (?, 'future', '', '{\"type\":\"future\"}')";
    storeAt(home.path("state")).run(sql, client.sessionId);
    await assert.rejects(client.prompt("hi"), { message: /newer Palyra/ });
    await assert.rejects(client.load(client.sessionId), { message: /newer Palyra/ });
    await client.newSession();
    assert.deepEqual(await client.prompt("hi"), { stopReason: "end_turn" });
  });

  it("says what to do about a damaged file, and leaves it alone", async () => {
    const { cli, home } = await palyraHome({ format: null });
    home.write("state/palyra.db", "not a database ".repeat(100));
    const { code, stderr } = await cli(["sessions", "list"]);
    assert.match(stderr, /palyra\.db.*damaged: move it aside/);
    assert.deepEqual([code, home.read("state/palyra.db")], [1, "not a database ".repeat(100)]);
  });

  it("fails the prompt while it cannot be written, shows nothing unstored, and recovers", async () => {
    const { session, server, home } = await palyraHome();
    const client = await session();
    const store = storeAt(home.path("state"));
    const refuse = (table) =>
      `CREATE TRIGGER full_${table} BEFORE INSERT ON ${table} BEGIN SELECT RAISE(FAIL, 'disk is full'); END;`;
    server.script(() => (store.exec(refuse("events") + refuse("stream_deltas")), { text: "Unstored." }), {
      text: "Stored.",
    });
    await assert.rejects(client.prompt("One."), { message: /disk is full/ });
    assert.equal(client.text(), "");

    store.exec("DROP TRIGGER full_events; DROP TRIGGER full_stream_deltas");
    assert.deepEqual(await client.prompt("Two."), { stopReason: "end_turn" });
    assert.match(client.text(), /disk is full[^]*Stored\.$/);
  });
});
