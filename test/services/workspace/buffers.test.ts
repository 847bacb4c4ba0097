import assert from "node:assert/strict";
import { chmodSync } from "node:fs";
import { runCalls } from "../../support/tool-results.ts";
import { edit, editing, notices, patch, read, shell, write } from "./editing.ts";
import { tree } from "./tree.ts";

/** `open` is the text of the editor's buffers, which never reload by themselves. */
async function withEditor(files, open = {}, options = {}) {
  const buffers = options.buffers ?? new Map();
  const session = await editing(files, { ...options, buffers });
  for (const [name, text] of Object.entries(open)) buffers.set(session.project.path(name), text);
  const written = () => session.client.received("fs/write_text_file").map(({ params }) => params.content);
  return { ...session, buffers, written };
}

describe("editor buffers", () => {
  it("are read and edited in place of the disk, and an undo gives the unsaved text back", async () => {
    const { project, client, run, written } = await withEditor({ f: "a\n" }, { f: "b\nmine\n" });
    assert.deepEqual(await run(read("f"), edit("f", "b", "B")), ["1\tb\n2\tmine", "Updated f."]);
    await client.prompt("/undo");
    assert.deepEqual(written(), ["B\nmine\n", "b\nmine\n"]);
    assert.equal(project.read("f"), "b\nmine\n");
  });

  for (const { when, files = {}, before = [] } of [
    { when: "after a read", before: [read("f")] },
    { when: "with no read before" },
    { when: "in an ignored file", files: { ".gitignore": "f\n" } },
  ]) {
    it(`do not bring back what a command replaced, ${when}`, async () => {
      const { project, run, written } = await withEditor({ f: "a\nx\n", ...files }, { f: "a\nx\n" });
      const results = await run(...before, shell("printf 'c\\nx\\n' > f"), read("f"), edit("f", "x", "y"));
      assert.deepEqual(results.slice(-2), [
        "1\tc\n2\tx",
        "Updated f.\nf: the editor shows an older version than the disk has, so the disk's was used.",
      ]);
      assert.deepEqual([project.read("f"), written()], ["c\ny\n", []]);
    });
  }

  it("do not bring back what a command of an earlier run replaced", async () => {
    const { project, run } = await withEditor({ f: "a\n" }, { f: "a\n" });
    await run(shell("echo c > f"));
    assert.match((await run(edit("f", "a", "b")))[0], /^f: the old text/);
    assert.equal(project.read("f"), "c\n");
  });

  it("win again once the user has typed in the reloaded file", async () => {
    const { project, run, buffers } = await withEditor({ f: "a\n" }, { f: "a\n" });
    await run(shell("echo c > f"));
    buffers.set(project.path("f"), "c\nmine\n");
    await run(edit("f", "c", "d"));
    assert.equal(project.read("f"), "d\nmine\n");
  });

  it("refuse an edit when both the buffer and the disk have changed", async () => {
    const { project, run } = await withEditor({ f: "a\n" }, { f: "a\nmine\n" });
    const [, result] = await run(shell("echo c > f"), edit("f", "mine", "yours"));
    assert.match(result, /^f has changed on the disk, and has other, unsaved changes in the editor\./);
    assert.equal(project.read("f"), "c\n");
  });

  it("make an edit stale if the user types, or the disk changes under them, while its approval is open", async () => {
    const open = { typed: "a\n", saved: "a\n" };
    const { project, server, client, buffers, written } = await withEditor(open, open, { permission: undefined });
    const done = runCalls(client, server, edit("typed", "a", "b"), edit("saved", "a", "b"));
    const first = await client.permissionRequest(0);
    buffers.set(project.path("typed"), "mine\n");
    client.answer(first, "allow-once");
    const second = await client.permissionRequest(1);
    project.write("saved", "mine\n");
    client.answer(second, "allow-once");
    for (const result of await done) assert.match(result, /the edit is stale/);
    assert.deepEqual([written(), project.read("saved")], [[], "mine\n"]);
  });

  it("are never deleted or moved while they are unsaved", async () => {
    const { project, run } = await withEditor({ f: "a\n" }, { f: "b\n" });
    const results = await run(patch("*** Delete File: f"), patch("*** Update File: f", "*** Move to: g"));
    for (const result of results) assert.match(result, /^f has unsaved changes in the editor/);
    assert.deepEqual(tree(project.root), { f: "644 a\n" });
  });

  it("get the line endings that their read gave, and the disk keeps its own, with its BOM", async () => {
    const files = { restored: "a\r\nb\r\n", lost: "\ufeffc\r\nd\r\n" };
    const onSave = (text) => (text.startsWith("a") ? text.replaceAll("\n", "\r\n") : text);
    const { project, run, written } = await withEditor(files, { restored: "a\nb\n", lost: "c\nd\n" }, { onSave });
    assert.deepEqual(await run(edit("restored", "b", "B"), edit("lost", "d", "D")), [
      "Updated restored.",
      "Updated lost.",
    ]);
    assert.deepEqual(written(), ["a\nB\n", "c\nD\n"]);
    assert.deepEqual([project.read("restored"), project.read("lost")], ["a\r\nB\r\n", "\ufeffc\r\nD\r\n"]);
  });

  it("are not taken for unsaved because their read lacks the final newline", async () => {
    const { project, run } = await withEditor({ f: "a\nb\n" }, { f: "a\nb" });
    await run(edit("f", "a", "A"));
    assert.equal(project.read("f"), "A\nb\n");
  });

  it("are passed by for text that they would damage", async () => {
    const files = { mixed: "a\r\nx\n", latin: Buffer.from("caf\xE9\nx\n", "latin1") };
    const { project, run, written } = await withEditor(files, { mixed: "a\nx\n", latin: "café\nx\n" });
    await run(edit("mixed", "x", "y"), edit("latin", "x", "y"));
    assert.deepEqual([written(), tree(project.root)], [[], { mixed: "644 a\r\ny\n", latin: "644 caf\xE9\ny\n" }]);
  });

  it("take a new file that they cannot read, and leave to the disk one that they will not open", async () => {
    const buffers = Object.assign(new Map(), { get: () => assert.fail("not open") });
    const { project, run, written } = await withEditor({ f: "a\n" }, {}, { buffers });
    await run(edit("f", "a", "b"), write("dir/new", "n\n"));
    assert.deepEqual([written(), project.read("f"), project.read("dir/new")], [["n\n"], "b\n", "n\n"]);
  });

  it("may format on save: the model is told, and an undo gives back the first bytes", async () => {
    const onSave = (text) => text.replaceAll("=", " = ");
    const { project, client, run } = await withEditor({ f: "x=1\n" }, {}, { onSave });
    chmodSync(project.path("f"), 0o755);
    const [result] = await run(edit("f", "1", "2"));
    assert.equal(result, "Updated f.\nf: the editor formatted it:\n@@ line 1\n-x=2\n+x = 2");
    await client.prompt("/undo");
    assert.deepEqual(tree(project.root), { f: "755 x=1\n" });
  });

  it("tell the user when format on save changes 20 lines after a one-line edit", async () => {
    const f = Array.from({ length: 20 }, (_, index) => `x${index}=${index};\n`).join("");
    const onSave = (text) => text.replaceAll("=", " = ");
    const { client, run } = await withEditor({ f, g: "a\n" }, {}, { onSave });
    await run(edit("f", "=7;", "=70;"), edit("g", "a", "b"));
    assert.deepEqual(notices(client), ["The editor formatted f. That changed 20 lines, beyond the edit itself."]);
  });

  it("may hold a write unsaved: the model and the user are told, and the next edit builds on it", async () => {
    let held;
    const buffers = Object.assign(new Map(), { get: () => held });
    const onSave = (text) => {
      held = text;
      return "a\nb\n";
    };
    const { project, client, run } = await withEditor({ f: "a\nb\n" }, {}, { buffers, onSave });
    const [first] = await run(edit("f", "a", "A"), edit("f", "b", "B"));
    assert.match(first, /the editor has the change but has not saved it/);
    assert.equal(
      notices(client)[0],
      "The editor has the change to f but has not saved it. Until you save it, commands see the old file.",
    );
    assert.deepEqual([held, project.read("f")], ["A\nB\n", "a\nb\n"]);
  });

  it("are put back, with the disk, when the editor fails one write of a patch", async () => {
    const onSave = (text) => (text === "B\n" ? assert.fail("Out of order") : text);
    const { project, run, buffers } = await withEditor({ a: "a\n", b: "b\n", c: "c\n" }, {}, { onSave });
    const updates = ["*** Update File: a\n-a\n+A", "*** Update File: b\n-b\n+B"];
    const [result, afterwards] = await run(
      patch("*** Delete File: c", "*** Add File: d/e\n+e", ...updates),
      read("d/e"),
    );
    assert.equal(result, "The editor did not write b: Out of order. Nothing was changed.");
    assert.deepEqual(tree(project.root), { a: "644 a\n", b: "644 b\n", c: "644 c\n" });
    assert.equal(buffers.get(project.path("a")), "a\n");
    assert.equal(afterwards, "d/e does not exist.");
  });
});
