import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { chmodSync, mkdirSync, symlinkSync } from "node:fs";
import { folder } from "../../support/folder.ts";
import { palyraHome } from "../../support/home.ts";
import { localPatches, stateIn } from "./local.ts";
import { envelope, tree } from "./tree.ts";

const sha256 = (text) => createHash("sha256").update(text).digest("hex");
const update = (path, from, to) => [`*** Update File: ${path}`, `-${from}`, `+${to}`];

describe("palyra patch", () => {
  it("shows a dry run, applies, lists, undoes and redoes", async () => {
    const { project, home, cli } = await palyraHome({ format: null, files: { a: "a\n", old: "o\n" } });
    const text = envelope(...update("a", "a", "b"), "*** Update File: old", "*** Move to: d/new");
    home.write("fix.patch", text);
    const before = tree(project.root);
    const dry = await cli(["patch", "apply", home.path("fix.patch"), "--dry-run"]);
    assert.equal(dry.stdout, "update a\n@@ -1,1 +1,1 @@\n-a\n+b\nmove old -> d/new\nDry run: 2 files would change.\n");
    assert.deepEqual(tree(project.root), before);

    const { id, ...result } = (await cli(["patch", "apply", "--stdin", "--json"], { stdin: text })).json();
    assert.deepEqual(result, {
      patch_sha256: sha256(text),
      dry_run: false,
      rollback_performed: false,
      files_touched: [
        { path: "a", operation: "update", moved_from: null, before_sha256: sha256("a\n"), after_sha256: sha256("b\n") },
        {
          path: "d/new",
          operation: "move",
          moved_from: "old",
          before_sha256: sha256("o\n"),
          after_sha256: sha256("o\n"),
        },
      ],
      notes: [],
    });
    const { stdout } = await cli(["patch", "undo", "--id", id.slice(0, 6)]);
    const [, undoId] = /^update a\nmove d\/new -> old\nUndone: 2 files\. To redo: palyra patch undo (\w+)\n$/.exec(
      stdout,
    );
    assert.deepEqual(tree(project.root), before);
    assert.match(
      (await cli(["patch", "list"])).stdout,
      /undo +applied +2 +Undo: Change 2 files\n.*edit +undone +2 +Change 2 files\n$/,
    );
    await cli(["patch", "undo", undoId]);
    assert.deepEqual(tree(project.root), { a: "644 b\n", d: "755 folder", "d/new": "644 o\n" });
  });

  it("refuses to undo over the user's edit, unless told to skip it", async () => {
    const { project, cli } = await palyraHome({ format: null, files: { a: "a\n", b: "b\n" } });
    await cli(["patch", "apply", "-"], { stdin: envelope(...update("a", "a", "A"), ...update("b", "b", "B")) });
    project.write("b", "mine\n");
    const refused = await cli(["patch", "undo"]);
    assert.match(
      refused.stderr,
      /^palyra: Nothing was undone\. Undoing would lose a later change to b\..*--skip-changed/,
    );
    assert.deepEqual([refused.code, project.read("a")], [7, "A\n"]);
    assert.deepEqual((await cli(["patch", "undo", "--skip-changed", "--json"])).json().skipped, ["b"]);
    assert.deepEqual(tree(project.root), { a: "644 a\n", b: "644 mine\n" });
    assert.equal((await cli(["patch", "undo"])).code, 8);
  });

  it("loses no change when six processes patch one file at once", async () => {
    const names = ["a", "b", "c", "d", "e", "f"];
    const { project, cli } = await palyraHome({ format: null, files: { f: "a\nb\nc\nd\ne\nf\n" } });
    const apply = (name) => cli(["patch", "apply", "--stdin"], { stdin: envelope(...update("f", name, `${name}!`)) });
    await Promise.all(names.map(apply));
    assert.deepEqual(tree(project.root), { f: "644 a!\nb!\nc!\nd!\ne!\nf!\n" });
  });
});

describe("a patch", () => {
  it("is refused past a limit, by the setting's name", async () => {
    const home = folder({ "config.toml": "[patches]\nmax_patch_mib = 0.01\nmax_files = 2\nmax_file_mib = 0.001" });
    const project = folder({ big: "x\n".repeat(1000) });
    const { apply } = localPatches(project.root, { env: stateIn(home) });
    const add = (name, length) => [`*** Add File: ${name}`, `+${"x".repeat(length)}`];
    for (const [lines, message] of [
      [add("a", 11_000), /^The patch is over the limit of 0.01 MiB \(the setting patches.max_patch_mib\)/],
      [["a", "b", "c"].flatMap((name) => add(name, 1)), /^The patch has 3 files.*patches.max_files/],
      [add("a", 2000), /^a would be over the limit of 0.001 MiB.*patches.max_file_mib/],
      [["*** Delete File: big"], /^big is over the limit/],
    ]) {
      await assert.rejects(apply(envelope(...lines)), { kind: "invalid", message });
    }
  });

  it("cannot reach Palyra's state, or leave the workspace through a link that it makes itself", async () => {
    const [home, outside] = [folder(), folder()];
    const { apply } = localPatches(home.root, { env: stateIn(home) });
    await assert.rejects(apply(envelope("*** Add File: state/x", "+x")), {
      kind: "denied",
      message: /Palyra's own state/,
    });
    const create = (name, mode, text) =>
      `diff --git a/${name} b/${name}\nnew file mode ${mode}\n--- /dev/null\n+++ b/${name}\n@@ -0,0 +1 @@\n+${text}\n\\ No newline at end of file\n`;
    const [link, through] = [create("l", "120000", outside.root), create("l/x", "100644", "x")];
    await assert.rejects(apply(link + through), { kind: "denied", message: /is outside the workspace/ });
    await assert.rejects(apply(through + link), { message: "Cannot write l/x: l is not a folder." });
    assert.deepEqual([tree(home.root, ["state"]), tree(outside.root)], [{}, {}]);
  });

  it("never overwrites a file that it means to create, or deletes more than it shows", async () => {
    const project = folder({ a: "a\nmore\n", b: "b\n", "d/f": "f\n" });
    const before = tree(project.root);
    const { apply } = localPatches(project.root);
    for (const [text, message] of [
      [envelope("*** Add File: a", "+x"), "a already exists. Update it, or delete it first."],
      [envelope("*** Update File: b", "*** Move to: a"), "a already exists. Update it, or delete it first."],
      [envelope("*** Add File: d", "+x"), "Cannot write d: it is a folder with files in it."],
      [envelope("*** Add File: a/x", "+x"), "Cannot write a/x: a is not a folder."],
      [envelope("*** Delete File: d"), "d is a folder. Name each file in it."],
      [envelope("*** Delete File: typo"), /^typo does not exist\. Give its path from /],
      [
        "--- a/a\n+++ /dev/null\n@@ -1 +0,0 @@\n-a\n",
        "a has more in it than the patch removes, so it was not deleted.",
      ],
    ]) {
      await assert.rejects(apply(text), { message });
    }
    assert.deepEqual(tree(project.root), before);
  });

  it("creates a file from a diff that adds to an empty one, and takes two diffs that were joined", async () => {
    const project = folder();
    const { apply } = localPatches(project.root);
    await apply("--- a/new\n+++ b/new\n@@ -0,0 +1 @@\n+a\n");
    const header = "diff --git a/new b/new\n";
    const change = `${header}--- a/new\n+++ b/new\n@@ -1 +1 @@\n-a\n+b\n`;
    await apply(`${change}${header}deleted file mode 100644\n--- a/new\n+++ /dev/null\n@@ -1 +0,0 @@\n-b\n`);
    assert.deepEqual(tree(project.root), {});
  });

  it("is undone down to its folders, keeping a file and a mode that the user added", async () => {
    const project = folder({ locked: "a\n", private: "a\n" });
    mkdirSync(project.path("empty"));
    chmodSync(project.path("locked"), 0o444);
    // The workspace is reached through a link, as /tmp is on macOS.
    const alias = folder().path("alias");
    symlinkSync(project.root, alias);
    const { apply, call } = localPatches(alias);
    const add = (name) => [`*** Add File: ${name}`, "+x"];
    await apply(
      envelope(
        ...update("locked", "a", "b"),
        ...update(`${alias}/private`, "a", "b"),
        ...["empty/f", "x/y/f", "used/f"].flatMap(add),
      ),
    );
    assert.equal(tree(project.root).locked, "444 b\n");
    project.write("used/mine", "m\n");
    chmodSync(project.path("private"), 0o600);
    await call("undo");
    assert.deepEqual(tree(project.root), {
      empty: "755 folder",
      locked: "444 a\n",
      private: "600 a\n",
      used: "755 folder",
      "used/mine": "644 m\n",
    });
  });
});
