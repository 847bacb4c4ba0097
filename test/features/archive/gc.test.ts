import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import { withServer } from "../../app/serving.ts";
import { afterTest } from "../../support/cleanup.ts";
import { palyraHome } from "../../support/home.ts";
import { until } from "../../support/until.ts";
import { seeder } from "./seed.ts";

const GC = ["runs", "gc", "--older-than", "0s"];

/** The DSN of a server that does `onConnection` in place of being Postgres. */
async function notPostgres(onConnection) {
  const server = createServer((socket) => onConnection(socket.on("error", () => {}).resume()));
  await once(server.listen(0, "127.0.0.1"), "listening");
  afterTest(() => void server.close());
  return `postgres://me:hunter2@127.0.0.1:${server.address().port}/runs`;
}

describe("runs gc and the archive", () => {
  it("deletes nothing while the archive cannot be asked, unless it is turned off", async () => {
    const dsn = await notPostgres((socket) => socket.destroy());
    const user = await palyraHome({ format: null, config: `archive.postgres_dsn = "${dsn}"` });
    seeder(user).run();
    const { code, stderr } = await user.cli(GC);
    assert.equal(code, 4);
    assert.match(stderr, /^palyra: Nothing was deleted\. Cannot reach Postgres at me@127\.0\.0\.1:\d+\/runs: /);
    assert.equal((await user.cli([...GC, "--postgres-dsn", " OFF"])).stdout, "Deleted 1 session with 1 run.\n");
  });

  it("holds back in a shell with no DSN, once a gateway has one, whose stop a silent server does not hang", async () => {
    let connected = false;
    const dsn = await notPostgres(() => (connected = true));
    const user = await withServer({ format: null, args: ["--postgres-dsn", `${dsn}?connect_timeout=3600`] });
    seeder(user).run();
    await until(() => connected);
    const { code, stderr } = await user.cli(GC);
    assert.equal(code, 7);
    assert.match(stderr, /Nothing was deleted: this store is archived to me@127/);
    user.served.child.kill("SIGTERM");
    assert.deepEqual(await user.served.child.exited, [0, null]);
  });

  it("loads no Postgres driver where there is no archive", async () => {
    const user = await palyraHome({ format: null });
    seeder(user).run();
    user.home.write("probe.cjs", 'process.on("exit", () => console.error(Object.keys(require.cache).join("\\n")));');
    const env = { NODE_OPTIONS: `--require ${user.home.path("probe.cjs")}` };
    const dsn = await notPostgres((socket) => socket.destroy());
    assert.match((await user.cli([...GC, "--postgres-dsn", dsn], { env })).stderr, /postgres\.js/);
    const { stdout, stderr } = await user.cli(GC, { env });
    assert.equal(stdout, "Deleted 1 session with 1 run.\n");
    assert.doesNotMatch(stderr, /postgres\.js/);
  });

  it("leaves a branch that still continues, and a patch that can still be undone", async () => {
    const { cli, server, project, env } = await palyraHome({ files: { "a.txt": "old\n" } });
    server.script({ calls: [{ name: "edit_file", input: { path: "a.txt", old_text: "old", new_text: "new" } }] });
    server.script({ text: "Edited." }, { text: "Later." }, { text: "Last." });
    const say = (key, prompt) =>
      cli(["agent", "run", "--mode", "accept-edits", "--session-key", key, "--prompt", prompt]);
    await say("first", "Edit it.");
    await cli(["sessions", "branch", "first", "--key", "second"]);
    await say("second", "Go on.");
    const { store } = seeder({ env, project });
    store.exec(`UPDATE sessions SET updated_at = '2020' WHERE key = 'first';
      UPDATE runs SET finished_at = '2020' WHERE session_id = (SELECT id FROM sessions WHERE key = 'first')`);

    assert.equal((await cli(["runs", "gc"])).stdout, "Deleted 1 session with 1 run.\n");
    assert.equal((await say("second", "And on.")).stdout, "Last.\n");
    assert.match(JSON.stringify(server.requests.at(-1).body), /Edit it\..*Edited\..*Later\..*And on\./);
    assert.equal((await cli(["approvals", "verify"])).code, 0);
    await cli(["patch", "undo"]);
    assert.equal(project.read("a.txt"), "old\n");
  });
});
