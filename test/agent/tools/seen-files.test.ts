import assert from "node:assert/strict";
import { symlinkSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { edit, editing, patch, read, shell, write } from "../../services/workspace/editing.ts";
import { runCalls, toolResults } from "../../support/tool-results.ts";

const WAY_OUT = "Read it with read_file and write it in a later reply, or change a part of it with edit_file.";
const unread = (name) => `${name} was not replaced: it exists, and you have not read it. ${WAY_OUT}`;
const changed = (name) => `${name} was not replaced: it has changed since you last saw it. ${WAY_OUT}`;
const calling = ([name, input]) => ({ calls: [{ name, input }] });

describe("replacing a whole file", () => {
  it("is refused when the user has added a line since the read, until the model reads it again", async () => {
    const { project, run } = await editing({ "list.md": "- milk\n" });
    await run(read("list.md"));
    project.write("list.md", "- milk\n- mine\n");
    assert.deepEqual(await run(write("list.md", "- milk\n- eggs\n")), [changed("list.md")]);
    assert.equal(project.read("list.md"), "- milk\n- mine\n");
    await run(read("list.md"));
    assert.deepEqual(await run(write("list.md", "- milk\n- mine\n- eggs\n")), ["Updated list.md."]);
  });

  it("is refused when the user has removed the last line, or one that the model added", async () => {
    const { project, run } = await editing({ a: "1\n2\n", b: "1\n" });
    await run(read("a"), read("b"), edit("b", "1\n", "1\n2\n"));
    for (const name of ["a", "b"]) project.write(name, "1\n");
    assert.deepEqual(await run(write("a", "1\n2\n3\n"), write("b", "1\n2\n3\n")), [changed("a"), changed("b")]);
  });

  it("needs a read whose result the model had when it wrote the call, unless the file is empty", async () => {
    const { run } = await editing({ a: "a\n", empty: "" });
    const results = await run(write("a", "x\n"), read("a"), write("a", "y\n"), write("empty", "x\n"));
    assert.deepEqual(results, [unread("a"), "1\ta", unread("a"), "Updated empty."]);
    assert.deepEqual(await run(write("a", "z\n")), ["Updated a."]);
  });

  it("takes a read of any encoding, line ending and spelling of the path", async () => {
    const files = { bom: "\ufeffa\r\nb\r\n", open: "a\n\nb", latin: Buffer.from("caf\xE9\n", "latin1"), real: "a\n" };
    const { project, run } = await editing(files);
    symlinkSync("real", project.path("link"));
    await run(read("./bom"), read(project.path("open")), read("latin"), read("link"));
    const results = await run(...Object.keys(files).map((name) => write(name, "x\n")));
    assert.deepEqual(results, ["Updated bom.", "Updated open.", "Updated latin.", "Updated real."]);
  });

  it("adds up partial reads, and names the first line that is missing", async () => {
    const { run } = await editing({ a: "x\n".repeat(2500) });
    await run(read("a"), read("a", { offset: 2101 }));
    assert.deepEqual(await run(write("a", "y\n")), [
      "a was not replaced: you have read only part of it. Read the rest with read_file, from offset=2001, or use edit_file.",
    ]);
    await run(read("a", { offset: 2001, limit: 100 }));
    assert.deepEqual(await run(write("a", "y\n")), ["Updated a."]);
  });

  it("does not add up parts of different versions", async () => {
    const { project, run } = await editing({ a: "1\n2\n" });
    await run(read("a", { limit: 1 }));
    project.write("a", "mine\n2\n");
    await run(read("a", { offset: 2 }));
    assert.deepEqual(await run(write("a", "x\n")), [changed("a")]);
  });

  it("does not count a line that was cut, but counts a command that printed the whole file", async () => {
    const { run } = await editing({ a: `1\n${"x".repeat(2001)}\n` });
    await run(read("a"), shell("head -1 a"));
    assert.match((await run(write("a", "y\n")))[0], /^a was not replaced: line 2 is too long to be read whole\./);
    await run(shell("cat a"));
    assert.deepEqual(await run(write("a", "y\n")), ["Updated a."]);
  });

  it("does not count a line that was cut before an emoji", async () => {
    const { run } = await editing({ a: `${"x".repeat(1999)}🙂\n` });
    assert.match((await run(read("a")))[0], /x \[2 more characters cut;/);
    assert.match((await run(write("a", "y\n")))[0], /line 1 is too long/);
  });

  it("counts what the model wrote, and what it edited or moved after a full read", async () => {
    const { run } = await editing({ a: "a\n", b: "b\n" });
    await run(read("a"), read("b"), edit("a", "a", "A"), patch("*** Update File: b", "*** Move to: c"));
    const results = await run(write("a", "1\n"), write("c", "1\n"), write("new", "1\n"), write("new", "2\n"));
    assert.deepEqual(results, ["Updated a.", "Updated c.", "Created new.", "Updated new."]);
  });

  it("does not count an edit, a move or a copy of text that the model has not seen", async () => {
    const { project, run } = await editing({ a: "a\n2\n", b: "b\n", c: "c\n", d: "d\n" });
    await run(read("d"));
    project.write("d", "d\nmine\n");
    const copy = ["apply_patch", { patch: "diff --git a/c b/copy\ncopy from c\ncopy to copy\n" }];
    await run(edit("a", "a", "A"), patch("*** Update File: b", "*** Move to: moved"), copy, edit("d", "d", "D"));
    const results = await run(...["a", "moved", "copy", "d"].map((name) => write(name, "x\n")));
    assert.deepEqual(results, [unread("a"), unread("moved"), unread("copy"), changed("d")]);
  });

  it("counts a file that the prompt mentions or attaches, but not a selection from it", async () => {
    const { project, server, client, run } = await editing({ a: "a\n", b: "b\n", c: "c\n2\n", d: "d\n2\n" });
    const uri = (name, range = "") => pathToFileURL(project.path(name)).href + range;
    server.script({ text: "Seen." });
    await client.prompt([
      { type: "resource_link", uri: uri("a"), name: "a" },
      { type: "resource", resource: { uri: uri("b"), text: "b\n" } },
      { type: "resource_link", uri: uri("c", "#L1"), name: "c" },
      { type: "resource", resource: { uri: uri("d", "#L1"), text: "d\n" } },
    ]);
    const [a, b, c, d] = await run(...["a", "b", "c", "d"].map((name) => write(name, "x\n")));
    assert.deepEqual([a, b, d], ["Updated a.", "Updated b.", unread("d")]);
    assert.match(c, /only part of it.*offset=2/);
  });

  it("is refused when the user has typed in the editor since the read", async () => {
    const buffers = new Map();
    const { project, run } = await editing({ a: "a\n" }, { buffers });
    await run(read("a"));
    buffers.set(project.path("a"), "a\nmine\n");
    assert.deepEqual(await run(write("a", "x\n"), read("a")), [changed("a"), "1\ta\n2\tmine"]);
    assert.deepEqual(await run(write("a", "x\nmine\n")), ["Updated a."]);
  });

  it("counts the editor's formatting only if the model was shown it", async () => {
    const { run } = await editing({}, { buffers: new Map(), onSave: (text) => text.replaceAll("=", " = ") });
    await run(write("short", "x=1\n"), write("long", "x=1\n".repeat(1000)));
    assert.deepEqual(await run(write("short", "y\n"), write("long", "y\n")), ["Updated short.", unread("long")]);
  });

  it("counts a read that another process made for the session", async () => {
    const { server, client, acp, run } = await editing({ a: "a\n" });
    await run(read("a"), edit("a", "a", "b"));
    await client.kill();
    const next = await acp({ permission: "allow-once" });
    await next.load(client.sessionId);
    assert.deepEqual(await runCalls(next, server, write("a", "c\n")), ["Updated a."]);
  });

  for (const [marker, args] of Object.entries({ reset: [], rewind: ["--what", "conversation"] })) {
    it(`does not count a read that a ${marker} made the model forget`, async () => {
      const { client, cli, run } = await editing({ a: "a\n" });
      await run(read("a"));
      const { code, stderr } = await cli(["sessions", marker, client.sessionId, ...args]);
      assert.equal(code, 0, stderr);
      assert.deepEqual(await run(write("a", "x\n")), [unread("a")]);
    });
  }

  it("does not count a read that a compaction has shortened", async () => {
    const { client, run } = await editing({ a: "some words\n".repeat(500) });
    await run(read("a"));
    for (let turn = 0; turn < 3; turn++) await run(shell("true"));
    await client.prompt("/compact");
    assert.deepEqual(await run(write("a", "x\n")), [unread("a")]);
  });

  it("keeps a subagent's reads apart from its parent's", async () => {
    const { server, client, run } = await editing({ a: "a\n", b: "b\n" });
    await run(read("a"));
    const task = [calling(write("a", "x\n")), calling(read("b")), { text: "Read b." }];
    server.script(calling(["delegate", { task: "Look." }]), ...task, calling(write("b", "x\n")), { text: "Done." });
    await client.prompt("Go on.");
    assert.equal(server.requests.at(-4).messages.at(-1).text, unread("a"));
    assert.equal(toolResults(server).at(-1), unread("b"));
  });

  it("cannot be done unread by a patch or by an edit that quotes nothing", async () => {
    const { project, run } = await editing({ a: "a\n", b: "b\n" });
    const results = await run(
      patch("*** Delete File: a", "*** Add File: ./a", "+x"),
      patch("*** Delete File: a", "*** Update File: b", "*** Move to: a"),
      patch("*** Add File: a", "+x"),
      edit("a", "", "x\n"),
    );
    assert.deepEqual(results.slice(0, 2), [unread("a"), unread("a")]);
    assert.deepEqual([project.read("a"), project.read("b")], ["a\n", "b\n"]);
  });

  it("is done by the offline stand-in after a read", async () => {
    const { project, client } = await editing({ "my a": "a\n" }, { format: null });
    await client.prompt('write "my a" new');
    assert.deepEqual([project.read("my a").trim(), client.toolCalls().at(1).title], ["new", "Read my a"]);
  });

  it("needs no read in the user's own /patch", async () => {
    const { project, client } = await editing({ a: "a\n" });
    await client.prompt(`/patch ${patch("*** Delete File: a", "*** Add File: a", "+x")[1].patch}`);
    assert.equal(project.read("a"), "x\n");
  });
});
