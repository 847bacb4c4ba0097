import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { Store } from "../../../core/platform/store/store.ts";
import { say, textOf } from "../../app/serving.ts";
import { gatewayOf, updatesUntil } from "../../support/gateway.ts";
import { palyraHome } from "../../support/home.ts";

async function run(gateway, { project, server }, reply, isLast) {
  const { id } = await gateway.call("sessions.open", { cwd: project.root });
  server.script(reply);
  const { cursor } = await gateway.startRun({ session_id: id, prompt: say("Go.") });
  await updatesUntil(gateway, id, cursor, isLast);
  return id;
}

describe("store backup", () => {
  it("copies a store in mid-write, to a private file that opens, and overwrites nothing", async () => {
    const user = await palyraHome();
    const words = Array.from({ length: 20_000 }, (_, index) => `${index} `);
    const id = await run(gatewayOf(user), user, { text: words, paceMs: 2 }, ({ type }) => type === "delta");
    const copy = user.home.path("copy/palyra.db");
    assert.equal((await user.cli(["store", "backup", copy])).stderr, "");
    assert.equal(statSync(copy).mode & 0o777, 0o600);
    assert.equal((await user.cli(["store", "backup", user.home.path("copy")])).code, 7);

    const restored = gatewayOf({ env: { ...user.env, PALYRA_STATE_ROOT: user.home.path("copy") } });
    const updates = await updatesUntil(restored, id, { seq: 0, offset: 0 });
    assert.ok(textOf(updates).length > 0 && words.join("").startsWith(textOf(updates)));
    assert.deepEqual([updates.at(-1).status, (await restored.call("store.info", {})).counts.runs], ["interrupted", 1]);
  });
});

describe("store binding", () => {
  const SHOP = ["--project", "Shop", "--environment", "prod"];

  it("keeps off a process of another environment, or of none", async () => {
    const { cli, home } = await palyraHome({ format: null });
    await cli(["store", "binding", "set", ...SHOP]);
    const listAs = (PALYRA_ENVIRONMENT) =>
      cli(["sessions", "list"], { env: { PALYRA_PROJECT: "shop", PALYRA_ENVIRONMENT } });
    assert.deepEqual([(await listAs("PROD ")).code, (await listAs("dev")).code], [0, 7]);
    assert.match((await cli(["gateway", "run", "--port", "0", "--http-port", "0"])).stderr, /this process names none/);
    home.write("config/config.toml", 'store = { project = "shop", environment = "prod" }');
    assert.match((await cli(["store", "info"])).stdout, /Bound to the project shop, environment prod/);

    assert.equal((await cli(["store", "binding", "set", ...SHOP.with(3, "dev")])).code, 7);
    assert.equal((await cli(["store", "binding", "clear", "--malformed"])).code, 7);
    assert.equal((await cli(["store", "binding", "clear", ...SHOP])).stdout, "Not bound.\n");
  });

  it("refuses everybody while it is malformed, until that is cleared", async () => {
    const { cli, env } = await palyraHome({ format: null });
    await cli(["store", "binding", "set", ...SHOP]);
    const store = new Store(env.PALYRA_STATE_ROOT);
    store.run("UPDATE store_binding SET project = ''");
    store.close();
    assert.match((await cli(["sessions", "list"])).stderr, /malformed/);
    await cli(["store", "binding", "clear", "--malformed"]);
    assert.equal((await cli(["sessions", "list"])).code, 0);
  });
});

describe("runs gc", () => {
  it("deletes old sessions whole, and spares a running one, the audit and the ledger", async () => {
    const user = await palyraHome();
    const past = gatewayOf(user, { clock: { now: () => Date.now() - 40 * 86_400_000 } });
    await run(past, user, { text: "Old." });
    await run(past, user, { text: "Still", hang: true }, ({ type }) => type === "delta");
    await run(gatewayOf(user), user, { text: "New." });
    const said = async (query) => (await past.call("runs.list", { query })).items.length;
    assert.equal((await user.cli(["runs", "gc", "--dry-run"])).stdout, "Would delete 1 session with 1 run.\n");
    assert.equal(await said("old"), 1);
    await user.cli(["runs", "gc", "--older-than", "30d"]);
    assert.deepEqual([await said("old"), await said("go")], [0, 2]);
    assert.equal((await past.call("usage.report", {})).total.requests, 3);
  });
});
