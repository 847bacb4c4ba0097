import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { Store } from "../../core/platform/store/store.ts";
import { say } from "../app/serving.ts";
import { clockAt } from "../features/routines/home.ts";
import { afterTest } from "../support/cleanup.ts";
import { folder } from "../support/folder.ts";
import { gatewayOf, updatesUntil } from "../support/gateway.ts";
import { DEFAULTS } from "../../core/features/routines/routine.ts";
import { palyraHome } from "../support/home.ts";
import { answerTo } from "./fixtures/readings.ts";

/** Where a migration has put a table's rows, without what it added to them. */
const MIGRATED = {
  events: "(SELECT seq, session_id, run_id, ordinal, type, at, json_remove(data, '$.thread') AS data FROM events)",
  deltas: "stream_deltas",
};

const FIXTURES = join(import.meta.dirname, "fixtures");
const VERSIONS = readdirSync(FIXTURES).filter((name) => /^\d/.test(name));
assert.ok(VERSIONS.includes("0.1.0"));

/** `actual` without the fields that a later version has added to `expected`. */
function asKnownTo(expected, actual) {
  if (Array.isArray(actual)) return actual.map((item, index) => asKnownTo(expected?.[index], item));
  if (![expected, actual].every((value) => typeof value === "object" && value !== null)) return actual;
  return Object.fromEntries(Object.keys(expected).map((name) => [name, asKnownTo(expected[name], actual[name])]));
}

function assertHolds(actual, expected, what) {
  assert.deepEqual({ [what]: asKnownTo(expected, actual) }, { [what]: expected });
}

/** In 0.1.0 a routine's `allow` also let a command leave the sandbox. That now has a spelling of its own. */
function withSandboxGrant(key, value) {
  // The audit's `input` is what was saved then, and never changes.
  const isRoutine = key !== "input" && value?.instructions !== undefined && value.allow?.[0] === "npm test";
  return isRoutine ? { ...value, allow: ["unsandboxed:npm test"] } : value;
}

/** A budget's day is the local one, and the fixtures are written in UTC. */
function useUtc() {
  const { TZ } = process.env;
  process.env.TZ = "UTC";
  afterTest(() => (TZ === undefined ? delete process.env.TZ : (process.env.TZ = TZ)));
}

function storeAt(stateRoot) {
  const store = new Store(stateRoot);
  afterTest(() => store.close());
  return store;
}

/** Without the search indexes, which are derived. */
function tablesOf(store) {
  const sql =
    "SELECT name FROM pragma_table_list WHERE type = 'table' AND name NOT LIKE 'sqlite%' AND name <> 'format'";
  return store.all(sql).map(({ name }) => name);
}

/** The audit is left as it is, since its hashes cover the paths. */
function relocate(store, from, to) {
  for (const table of tablesOf(store).filter((name) => name !== "audit")) {
    for (const { name } of store.all("SELECT name FROM pragma_table_info(?) WHERE type = 'TEXT'", table)) {
      store.run(`UPDATE ${table} SET "${name}" = replace("${name}", ?1, ?2) WHERE instr("${name}", ?1)`, from, to);
    }
  }
}

for (const version of VERSIONS) {
  const path = (name) => join(FIXTURES, version, name);
  const unzipped = (name) => gunzipSync(readFileSync(path(name)));
  const parse = (json) => JSON.parse(json, version === "0.1.0" ? withSandboxGrant : undefined);
  const expected = parse(unzipped("expected.json.gz").toString());

  /** A user who has that store, on the day when it was written. */
  async function heir(options = { format: null }) {
    const user = await palyraHome(options);
    user.home.write("state/palyra.db", unzipped("palyra.db.gz"));
    return { ...user, open: () => gatewayOf(user, { clock: clockAt(expected.at) }) };
  }

  describe(`what Palyra ${version} wrote`, () => {
    it("is a store that gives the answers that it gave then", async () => {
      useUtc();
      const gateway = (await heir()).open();
      for (const reading of expected.readings) {
        assertHolds(
          await answerTo(gateway, reading),
          reading.output,
          `${reading.name} ${JSON.stringify(reading.input)}`,
        );
      }
    });

    it("is a store that keeps every row, and migrates to the schema of a new one", async () => {
      const [user, newcomer] = [await heir(), await palyraHome({ format: null })];
      const original = storeAt(folder({ "palyra.db": unzipped("palyra.db.gz") }).root);
      for (const { cli } of [user, newcomer]) assert.equal((await cli(["store", "info"])).stderr, "");
      const [migrated, fresh] = [user, newcomer].map(({ env }) => storeAt(env.PALYRA_STATE_ROOT));

      for (const table of tablesOf(original)) {
        const { columns } = original.get(
          `SELECT group_concat('"' || name || '"') AS columns FROM pragma_table_info(?)`,
          table,
        );
        const rowsIn = (source, store) => store.all(`SELECT ${columns} FROM ${source} ORDER BY ${columns}`);
        assert.deepEqual({ [table]: rowsIn(MIGRATED[table] ?? table, migrated) }, { [table]: rowsIn(table, original) });
      }
      const schemaOf = (store) =>
        store
          .all("SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL ORDER BY name")
          .map(({ sql }) => sql.replace(/--.*/g, "").replace(/\s+/g, " "));
      assert.deepEqual(schemaOf(migrated), schemaOf(fresh));
    });

    it("is a store in which a session goes on, a run is undone and a routine's patch is applied", async () => {
      const { env, project, server, open } = await heir({
        files: { "a.txt": "two\n", "made.txt": "made\n" },
        // The store has a budget in dollars.
        config: "providers.openai.models.test-model = { input_usd_per_mtok = 1, output_usd_per_mtok = 4 }",
      });
      relocate(storeAt(env.PALYRA_STATE_ROOT), expected.project, project.root);
      const gateway = open();

      server.script({ text: "Still here." });
      const { cursor } = await gateway.startRun({
        session_id: expected.session,
        prompt: say("Again."),
        approval_wait_ms: 0,
      });
      assert.equal((await updatesUntil(gateway, expected.session, cursor)).at(-1).status, "done");
      assert.match(JSON.stringify(server.requests[0].messages), /数えて 🙂.*Keep it\..*Counted up\..*Again\./);

      await gateway.call("patches.undo_run", { run_id: expected.run });
      await gateway.call("executions.apply", { id: expected.execution });
      assert.deepEqual(
        [project.read("a.txt"), project.has("made.txt"), project.read("report.txt")],
        ["one\n", false, "All green.\n"],
      );
      assert.equal((await gateway.call("approvals.verify", {})).ok, true);
    });

    it("is a config that means what it meant", async () => {
      const { cli } = await palyraHome({ format: null, config: readFileSync(path("config.toml"), "utf8") });
      assertHolds((await cli(["config", "show", "--json"])).json().settings, expected.settings, "settings");
    });

    it("is a routine export that gives the same routines", async () => {
      const { cli } = await palyraHome({ format: null });
      assert.equal((await cli(["routines", "import", "--file", path("routines.json")])).code, 0);
      const exported = parse(readFileSync(path("routines.json"), "utf8"));
      const byName = (routines) => Object.fromEntries(routines.map((routine) => [routine.name, routine]));
      const imported = (await cli(["routines", "list", "--json"])).json().items;
      // An export leaves out what was the default, and so gets today's.
      const { approval_wait_ms } = DEFAULTS;
      const routines = expected.routines.map((routine) => ({
        ...routine,
        approval_wait_ms: byName(exported.routines)[routine.name].approval_wait_ms ?? approval_wait_ms,
      }));
      assertHolds(byName(imported), byName(routines), "routines");
      assertHolds(byName((await cli(["routines", "export"])).json().routines), byName(exported.routines), "export");
    });

    it("is a case that replays to its end", async () => {
      const { cli } = await palyraHome({ format: null });
      assertHolds((await cli(["case", "run", path("case.json"), "--json"])).json(), expected.replay, "replay");
    });
  });
}
