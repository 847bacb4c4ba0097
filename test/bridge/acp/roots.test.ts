import assert from "node:assert/strict";
import { edit, write } from "../../services/workspace/editing.ts";
import { folder } from "../../support/folder.ts";
import { palyraHome } from "../../support/home.ts";
import { runCalls } from "../../support/tool-results.ts";

const text = (words) => [{ type: "text", text: words }];

async function open(user, params, options = {}) {
  const client = await user.acp(options);
  const request = { cwd: user.project.root, mcpServers: [], ...params };
  client.sessionId = (await client.request("session/new", request)).sessionId;
  return client;
}

describe("a session's additional directories", () => {
  it("are read freely, obeyed, edited under one rule, and listed", async () => {
    const [user, lib] = [await palyraHome(), folder({ "a.txt": "a\n", "AGENTS.md": "Use tabs here." })];
    const client = await open(user, { additionalDirectories: [lib.root] }, { permission: "allow-session" });
    const both = `*** Begin Patch\n*** Add File: x\n+x\n*** Add File: ${lib.path("x")}\n+x\n*** End Patch`;
    const [read, updated, , spanning] = await runCalls(
      client,
      user.server,
      ["read_file", { path: lib.path("a.txt") }],
      edit(lib.path("a.txt"), "a", "A"),
      write(lib.path("b.txt"), "B\n"),
      ["apply_patch", { patch: both }],
    );
    assert.match(read, /a$/m);
    assert.deepEqual([lib.read("a.txt"), lib.read("b.txt")], ["A\n", "B\n"]);
    assert.equal(client.received("session/request_permission").length, 1);
    assert.equal((await client.permissionRequest()).params.toolCall.title, `Edit ${lib.path("a.txt")}`);
    assert.equal(updated, `Updated ${lib.path("a.txt")}.`);
    assert.match(spanning, /One patch cannot change both/);
    assert.match(JSON.stringify(user.server.requests[0]), /Use tabs here/);
    assert.deepEqual((await client.request("session/list", {})).sessions[0].additionalDirectories, [lib.root]);
  });

  it("are undone, redone and rewound with the main one, a command's changes too", async () => {
    const [user, lib] = [await palyraHome(), folder({ "a.txt": "a\n" })];
    const client = await open(user, { additionalDirectories: [lib.root] }, { permission: "allow-once" });
    const state = () => [user.project.has("main.txt"), lib.read("a.txt"), lib.has("made")];
    const touch = ["shell", { command: `touch '${lib.path("made")}'` }];
    await runCalls(client, user.server, write("main.txt", "m\n"), edit(lib.path("a.txt"), "a", "A"), touch);
    const [{ id }] = (await user.cli(["runs", "list", "--json"])).json().items;
    await client.prompt("/undo");
    assert.deepEqual(state(), [false, "a\n", false]);
    await client.prompt("/redo");
    assert.deepEqual(state(), [true, "A\n", true]);
    assert.equal((await user.cli(["sessions", "rewind", client.sessionId, "--to", id])).code, 0);
    assert.deepEqual(state(), [false, "a\n", false]);
  });

  it("record a command's change once, where one root holds another", async () => {
    for (const roots of [["."], ["lib/inner", "lib"]]) {
      const [user, top] = [await palyraHome(), folder({ "app/a": "a\n", "lib/inner/b": "b\n" })];
      const params = { cwd: top.path("app"), additionalDirectories: roots.map((name) => top.path(name)) };
      const client = await open(user, params, { permission: "allow-once" });
      await runCalls(client, user.server, ["shell", { command: "echo A > a; echo B > ../lib/inner/b" }]);
      await client.prompt("/undo");
      assert.deepEqual([top.read("app/a"), top.read("lib/inner/b")], ["a\n", "b\n"]);
      assert.match(client.text(), /Undone\./);
    }
  });

  it("are reported as rewound when the main one has no change", async () => {
    const [user, lib] = [await palyraHome(), folder({ "a.txt": "a\n" })];
    const client = await open(user, { additionalDirectories: [lib.root] }, { permission: "allow-once" });
    await runCalls(client, user.server, edit(lib.path("a.txt"), "a", "A"));
    const { stdout } = await user.cli(["sessions", "rewind", client.sessionId]);
    const [, id] = /Undone: 1 file\. To redo: palyra patch undo (\w+)/.exec(stdout) ?? assert.fail(stdout);
    assert.equal(lib.read("a.txt"), "a\n");
    await user.cli(["patch", "undo", id], { cwd: lib.root });
    assert.equal(lib.read("a.txt"), "A\n");
  });

  it("keep their guards, and end with a resume that leaves them out", async () => {
    const [user, lib] = [await palyraHome({ config: 'approvals.default_mode = "accept-edits"' }), folder({})];
    const client = await open(user, { additionalDirectories: [lib.root] }, { permission: "reject-once" });
    const [hook] = await runCalls(client, user.server, write(lib.path(".husky/pre-commit"), "x\n"));
    assert.match(hook, /^The user denied/);
    await client.request("session/resume", { sessionId: client.sessionId, cwd: user.project.root });
    assert.match((await runCalls(client, user.server, write(lib.path("b"), "b\n")))[0], /outside the workspace/);
    for (const bad of ["relative", lib.path("missing")]) {
      await assert.rejects(open(user, { additionalDirectories: [bad] }), new RegExp(bad));
    }
  });
});

describe("a client's system prompt", () => {
  it("joins Palyra's own, or takes its place", async () => {
    const user = await palyraHome();
    for (const [mode, keepsOwn] of [
      ["append", true],
      ["override", false],
    ]) {
      user.server.script({ text: "Ahoj." });
      await (await open(user, { systemPrompt: { mode, content: text("Answer in Czech.") } })).prompt("hi");
      const { system } = user.server.requests.at(-1);
      assert.match(system, /Answer in Czech\./);
      assert.equal(system.includes("You are Palyra"), keepsOwn);
    }
  });

  it("is refused, with no session made, in a mode or with content that Palyra does not know", async () => {
    const user = await palyraHome();
    const link = [{ type: "resource_link", uri: "file:///a", name: "a" }];
    for (const [mode, content] of [
      ["prepend", text("x")],
      ["append", link],
      ["append", []],
    ]) {
      await assert.rejects(open(user, { systemPrompt: { mode, content } }), { code: -32602 });
    }
    assert.deepEqual((await user.cli(["sessions", "list", "--json"])).json().items, []);
  });
});
