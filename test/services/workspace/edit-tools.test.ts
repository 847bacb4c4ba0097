import assert from "node:assert/strict";
import { chmodSync, linkSync, readFileSync, renameSync, symlinkSync } from "node:fs";
import { runCalls, toolResults } from "../../support/tool-results.ts";
import { edit, editing, patch, write } from "./editing.ts";
import { tree } from "./tree.ts";

describe("the edit tools", () => {
  it("change no byte that they do not name", async () => {
    const { project, run } = await editing({
      crlf: "a\r\nb\r\n",
      mixed: "a\nb\r\nc\n",
      bom: "\ufeffx=1\n",
      open: "a\nb",
      appended: "a\nb",
      tabs: "def f():\n\treturn 1\n",
      latin: Buffer.from("caf\xE9\nx=1\n", "latin1"),
    });
    await run(
      patch("*** Update File: crlf", " a", "-b", "+B", "*** Update File: appended", " b", "+c"),
      edit("mixed", "b\n", "B\n"),
      edit("bom", "x=1", "x=$&2"),
      edit("open", "a", "A"),
      edit("tabs", "    return 1", "    return 2"),
      edit("latin", "x=1", "x=2"),
    );
    assert.deepEqual(tree(project.root), {
      crlf: "644 a\r\nB\r\n",
      mixed: "644 a\nB\r\nc\n",
      bom: "644 \xEF\xBB\xBFx=$&2\n",
      open: "644 A\nb",
      appended: "644 a\nb\nc",
      tabs: "644 def f():\n\treturn 2\n",
      latin: "644 caf\xE9\nx=2\n",
    });
  });

  it("show the diff before the approval, and create folders", async () => {
    const { project, client, run } = await editing({ "a.txt": "a\n" });
    const results = await run(edit("a.txt", "a", "b"), write("x/y/new.txt", "hi\n"));
    assert.deepEqual(results, ["Updated a.txt.", "Created x/y/new.txt."]);
    const asked = client.received("session/request_permission").map(({ params }) => params.toolCall);
    assert.deepEqual(
      asked.map(({ title, content }) => [title, content]),
      [
        ["Edit a.txt", [{ type: "diff", path: project.path("a.txt"), oldText: "a\n", newText: "b\n" }]],
        ["Create x/y/new.txt", [{ type: "diff", path: project.path("x/y/new.txt"), oldText: null, newText: "hi\n" }]],
      ],
    );
    assert.equal(project.read("x/y/new.txt"), "hi\n");
  });

  it("make both edits when one reply changes lines 10 and 90 of a file", async () => {
    const lines = Array.from({ length: 100 }, (_, index) => `line ${index + 1};\n`).join("");
    const { project, run } = await editing({ a: lines });
    await run(edit("a", "line 10;", "ten;"), edit("a", "line 90;", "ninety;"));
    assert.equal(project.read("a"), lines.replace("line 10;", "ten;").replace("line 90;", "ninety;"));
  });

  it("write nothing when a hunk fits two blocks, or another file's hunk fits none", async () => {
    const { project, run } = await editing({ a: "a\n", twice: "x\nsame\ny\nsame\n" });
    const before = tree(project.root);
    const [twice, bad] = await run(
      patch("*** Update File: twice", "-same", "+other"),
      patch("*** Delete File: a", "*** Update File: twice", "-missing", "+other"),
    );
    assert.match(twice, /lines 2 and 4/);
    assert.match(bad, /^twice: hunk 1/);
    assert.deepEqual(tree(project.root), before);
  });

  it("say that an edit is already there, without asking", async () => {
    const { project, client, run } = await editing({ a: "one\n", gone: "x\n", old: "x\n" });
    const both = patch(
      "*** Delete File: gone",
      "*** Add File: new",
      "+n",
      "*** Update File: old",
      "*** Move to: moved",
    );
    const results = await run(edit("a", "one", "two"), both, edit("a", "one", "two"), both);
    assert.deepEqual(results.slice(2), [
      "a: this change is already there, at line 1, so the file was not changed. If you meant another place, read it and quote it exactly.",
      "gone: it is already deleted.\nnew: this file is already there.",
    ]);
    assert.equal(client.received("session/request_permission").length, 2);
    assert.deepEqual(new Set(client.toolCalls().map(({ status }) => status)), new Set(["completed"]));
    assert.deepEqual(tree(project.root), { a: "644 two\n", new: "644 n\n", moved: "644 x\n" });
  });

  it("refuse as stale an edit whose file was saved while its approval was open", async () => {
    const { project, server, client } = await editing({ a: "one\n" }, { permission: undefined });
    const done = runCalls(client, server, edit("a", "one", "two"));
    const request = await client.permissionRequest();
    project.write("a", "mine\n");
    client.answer(request, "allow-once");
    assert.match((await done)[0], /^a changed after this edit was worked out, so the edit is stale/);
    assert.deepEqual(tree(project.root), { a: "644 mine\n" });
  });

  it("write only the files and hunks that a decision keeps, and tell the model the rest", async () => {
    const lines = Array.from({ length: 20 }, (_, index) => `line ${index + 1};\n`).join("");
    const { project, server, client, cli } = await editing({ a: lines, b: "b\n" }, { permission: undefined });
    const hunk = (line, text) => ["@@", `-line ${line};`, `+${text}`];
    const call = patch(
      "*** Update File: a",
      ...hunk(1, "first"),
      ...hunk(20, "last"),
      "*** Delete File: b",
      "*** Add File: c",
      "+c",
    );
    const done = runCalls(client, server, call);
    await client.permissionRequest();
    const [{ id }] = (await cli(["approvals", "list", "--pending", "--json"])).json().items;
    await cli(["approvals", "decide", id, "--decision", "allow", "--keep", "1.2", "--keep", "3"]);
    assert.deepEqual((await done)[0].split("\n"), [
      "Updated a.",
      "Created c.",
      "The user kept 1 of the 2 hunks in a. These were rejected, and not made:",
      "@@ line 1",
      "-line 1;",
      "+first",
      " line 2;",
      " line 3;",
      " line 4;",
      "The user rejected the change to b, so it was not made.",
    ]);
    assert.deepEqual(tree(project.root), { a: `644 ${lines.replace("line 20;", "last")}`, b: "644 b\n", c: "644 c\n" });
  });

  it("do not follow a folder that became a link to the outside while the approval was open", async () => {
    const { project, home, server, client } = await editing({ "src/a": "a\n" }, { permission: undefined });
    home.write("elsewhere/a", "a\n");
    const done = runCalls(client, server, write("src/new", "n\n"));
    const request = await client.permissionRequest();
    renameSync(project.path("src"), project.path("was-src"));
    symlinkSync(home.path("elsewhere"), project.path("src"));
    client.answer(request, "allow-once");
    await done;
    assert.deepEqual(toolResults(server), ["Cannot write src/new: src is not a folder."]);
    assert.deepEqual(tree(home.path("elsewhere")), { a: "644 a\n" });
  });

  it("edit a symlink's target and leave the link", async () => {
    const { project, run } = await editing({ "docs/real.md": "a\n" });
    symlinkSync("docs/real.md", project.path("link.md"));
    assert.deepEqual(await run(edit("link.md", "a", "b")), ["Updated docs/real.md."]);
    assert.deepEqual(tree(project.root), {
      docs: "755 folder",
      "docs/real.md": "644 b\n",
      "link.md": "-> docs/real.md",
    });
  });

  it("leave a hard link's other name alone, and a read-only file as it is", async () => {
    const { project, home, client, run } = await editing({ locked: "a\n" });
    home.write("store", "a\n");
    linkSync(home.path("store"), project.path("linked"));
    chmodSync(project.path("locked"), 0o444);
    const [, locked] = await run(edit("linked", "a", "b"), edit("locked", "a", "b"));
    assert.match(client.toolCalls()[0].content[0].content.text, /its other hard links keep the old content/);
    assert.equal(locked, "locked is read-only. If it is meant to be edited, make it writable first.");
    assert.deepEqual(tree(project.root), { linked: "644 b\n", locked: "444 a\n" });
    assert.equal(readFileSync(home.path("store"), "utf8"), "a\n");
  });

  it("refuse what is outside the workspace, or git's, without asking", async () => {
    const { project, home, client, run } = await editing({ ".git": "gitdir: .bare\n", ".bare/config": "" });
    symlinkSync(home.path("config"), project.path("out"));
    symlinkSync(home.path("not-there"), project.path("dangling"));
    symlinkSync("sub/.git", project.path("hidden"));
    symlinkSync("loop", project.path("loop"));
    const [before, homeBefore] = [tree(project.root, []), tree(home.root, ["state"])];
    const outside = ["../x", home.path("x"), "~/x", "out/x", "dangling", "dangling/x"];
    const gits = [".git", ".GIT/config", "sub/.git/hooks/x", "sub/.Git", "hidden/config", ".bare/config", "GIT~1/x"];
    const results = await run(...[...outside, ...gits, "loop"].map((path) => write(path, "x\n")));
    for (const result of results.splice(0, outside.length)) assert.match(result, /is outside the workspace/);
    for (const result of results.splice(0, gits.length)) assert.match(result, /belongs to git/);
    assert.deepEqual(results, ["loop leads into a loop of symlinks."]);
    assert.deepEqual(client.received("session/request_permission"), []);
    assert.deepEqual([tree(project.root, []), tree(home.root, ["state"])], [before, homeBefore]);
  });
});
