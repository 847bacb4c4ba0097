import assert from "node:assert/strict";
import { chmodSync } from "node:fs";
import { folder } from "../../support/folder.ts";
import { editing, patch, shell } from "./editing.ts";
import { localPatches } from "./local.ts";
import { envelope, tree } from "./tree.ts";

const move = (from, to) => [`*** Update File: ${from}`, `*** Move to: ${to}`];

describe("a file that is moved or replaced", () => {
  const ways = {
    "a patch": [patch(...move("a", "c"), "-only", "+only copy")],
    "two patches": [patch(...move("a", "b")), patch(...move("b", "c"), "-only", "+only copy")],
    "a command": [shell("mv a c"), patch("*** Update File: c", "-only", "+only copy")],
  };
  for (const [way, calls] of Object.entries(ways)) {
    it(`survives an undo when ${way} moved it and its old name is taken`, async () => {
      const { project, client, run } = await editing({ a: "only\n" });
      await run(...calls, patch("*** Add File: other", "+x"));
      project.write("a", "mine\n");
      await client.prompt("/undo");
      assert.deepEqual(tree(project.root), { a: "644 mine\n", c: "644 only copy\n" });
    });
  }

  it("keeps through an undo the mode that the user gave it", async () => {
    const project = folder({ a: "a\n", s: "s\n" });
    const { apply, call } = localPatches(project.root);
    await apply(
      "diff --git a/a b/b\nrename from a\nrename to b\ndiff --git a/s b/s\nold mode 100644\nnew mode 100755\n",
    );
    chmodSync(project.path("b"), 0o600);
    chmodSync(project.path("s"), 0o700);
    await call("undo");
    assert.deepEqual(tree(project.root), { a: "600 a\n", s: "700 s\n" });
  });

  it("keeps its mode and line endings when a patch deletes it and adds it again", async () => {
    const project = folder({ run: "a\r\nb\r\n" });
    chmodSync(project.path("run"), 0o755);
    await localPatches(project.root).apply(envelope("*** Delete File: run", "*** Add File: run", "+a", "+B"));
    assert.deepEqual(tree(project.root), { run: "755 a\r\nB\r\n" });
  });

  it("is not given the name of the folder that it was meant for", async () => {
    const project = folder({ a: "a\n" });
    await assert.rejects(localPatches(project.root).apply(envelope(...move("a", "lib/"))), {
      message: "lib/ names a folder. Give the path of a file.",
    });
  });
});
