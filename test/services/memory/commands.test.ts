import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { gatewayOf } from "../../support/gateway.ts";
import { notebook } from "./notebook.ts";

describe("palyra memory", () => {
  it("ingests, finds and deletes a note", async () => {
    const { cli, all } = await notebook();
    const [, id] = /^Remembered note (\w{8}) for /.exec(
      (await cli(["memory", "ingest", "Never pass --no-verify"])).stdout,
    );
    const found = await cli(["memory", "search", "--no-verify"]);
    assert.match(found.stdout, new RegExp(`^${id}  workspace  score 0\\.\\d\\d  .*\n  Never pass --no-verify\n$`));
    assert.equal((await cli(["memory", "delete", id])).stdout, `Deleted ${id}.\n`);
    assert.deepEqual(await all(), []);
  });

  it("replaces a file's passages, however its lines end", async () => {
    const { cli, project, all } = await notebook([], { files: { "guide.md": "# Build\nmake\n\n# Port\n80\n" } });
    await cli(["memory", "ingest", "--file", "guide.md"]);
    writeFileSync(project.path("guide.md"), "\ufeff# Build\r\nmake\r\n\r\n# Port\r\n443\r\n");
    assert.match((await cli(["memory", "ingest", "--file", "./guide.md"])).stdout, /2 notes .*: 1 new, 1 removed/);
    assert.deepEqual(await all(), ["# Port\n443", "# Build\nmake"]);
  });

  it("names the cause when a file is not UTF-8", async () => {
    const { cli } = await notebook();
    const { code, stderr } = await cli(["memory", "ingest", "--file", "-"], { stdin: Buffer.from("note", "utf16le") });
    assert.equal(code, 2);
    assert.match(stderr, /binary or UTF-16/);
  });

  it("purges only with --yes, and only the workspace's notes", async () => {
    const { cli, add, all } = await notebook(["one", "two"]);
    await add("mine", { scope: "user" });
    const { code, stderr } = await cli(["memory", "purge"]);
    assert.equal(code, 7);
    assert.match(stderr, /would erase 2 notes/);
    assert.equal((await cli(["memory", "purge", "--yes", "--json"])).json().deleted, 2);
    assert.deepEqual(await all(), ["mine"]);
  });

  it("stores a note once, and without a key", async () => {
    const key = "sk-ant-0123456789";
    const { add, call } = await notebook([`The key is ${key}`], { env: { ANTHROPIC_API_KEY: key } });
    await add("  The key is [key]\r\n");
    assert.equal((await call("status")).notes.workspace, 1);
  });

  it("refuses changes from the agent's shell, and everything to a caller that is not local", async () => {
    const user = await notebook([], { env: { PALYRA_AGENT: "1" } });
    await assert.rejects(user.add("planted", { scope: "user" }), /agent's own shell/);
    await assert.rejects(user.call("purge"), /agent's own shell/);
    await assert.rejects(gatewayOf(user, { access: "operator" }).call("memory.list", {}), /needs local access/);
  });
});
