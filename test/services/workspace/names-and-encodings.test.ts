import assert from "node:assert/strict";
import { folder } from "../../support/folder.ts";
import { edit, editing, patch, write } from "./editing.ts";
import { localPatches } from "./local.ts";
import { envelope, tree } from "./tree.ts";

const add = (name) => `*** Add File: ${name}\n+new`;

describe("a name that looks like an existing one", () => {
  for (const [kind, existing, written] of [
    ["a combining accent", "cafe\u0301.md", "caf\u00E9.md"],
    ["a narrow space", "Shot at 9.41\u202FAM.txt", "Shot at 9.41 AM.txt"],
    ["a no-break space", "a b", "a\u00A0b"],
    ["a curly quote", "Ann\u2019s.md", "Ann's.md"],
    ["a dash", "a\u2013b", "a-b"],
    ["an invisible character", "a\u200Bb", "ab"],
    ["a Cyrillic letter", "main.c", "main.\u0441"],
    ["a space at its end", "notes ", "notes"],
    ["a difference in a folder", "src/re\u0301sume\u0301/a", "src/r\u00E9sum\u00E9/new/b"],
  ]) {
    it(`is refused: ${kind}`, async () => {
      const project = folder({ [existing]: "old\n" });
      const before = tree(project.root);
      const { apply } = localPatches(project.root);
      const message = /"[ -~]+" looks like "[ -~]+", but has other characters/;
      await assert.rejects(apply(envelope(add(written))), { kind: "precondition", message });
      await assert.rejects(apply(envelope(`*** Delete File: ${written}`)), { kind: "not_found", message });
      assert.deepEqual(tree(project.root), before);
    });
  }

  it("is shown to the model in a form that it can send back", async () => {
    const { run } = await editing({ "9\u202FAM.txt": "a\n" });
    const shown = String.raw`"9 AM.txt" looks like "9\u202fAM.txt", but has other characters`;
    assert.deepEqual(await run(write("9 AM.txt", "b\n"), edit("9 AM.txt", "a", "b"), edit("9\u202FAM.txt", "a", "b")), [
      `${shown}, so it was not created. Use that name, or one that looks different.`,
      `9 AM.txt does not exist. ${shown}. Use that name.`,
      "Updated 9\u202FAM.txt.",
    ]);
  });

  it("is shown to a model that reads the other", async () => {
    const { run } = await editing({ "9\u202FAM.txt": "a\n" });
    const shown = String.raw`"9 AM.txt" looks like "9\u202fAM.txt", but has other characters`;
    assert.deepEqual(await run(["read_file", { path: "9 AM.txt" }], ["read_file", { path: "8 AM.txt" }]), [
      `9 AM.txt does not exist. ${shown}. Use that name.`,
      "8 AM.txt does not exist.",
    ]);
  });

  it("may take the place of that name, and names that look different are free", async () => {
    const project = folder({ "a\u2013b/x\u00A0y": "old\n", m2: "", cafe: "" });
    const move = "*** Update File: a\u2013b/x\u00A0y\n*** Move to: a-b/x y";
    await localPatches(project.root).apply(envelope(move, add("m\u00B2"), add("caf\u00E9")));
    assert.deepEqual(Object.keys(tree(project.root)), ["a-b", "a-b/x y", "cafe", "caf\u00E9", "m2", "m\u00B2"]);
  });
});

describe("a file that is not UTF-8", () => {
  const OSAKA = "\x91\xE5\x8D\xE3";
  const SHIFT_JIS = Buffer.from(`# ${OSAKA}\ncity = x\n`, "latin1");
  const REFUSAL = /^[fg] is not UTF-8, so "東" would be written in another encoding than the rest of it\. /;

  for (const [kind, options] of Object.entries({ "on the disk": {}, "in an editor": { buffers: new Map() } })) {
    it(`takes only ASCII from the model, ${kind}`, async () => {
      const { project, run } = await editing({ f: SHIFT_JIS }, options);
      const [, ...refused] = await run(
        ["read_file", { path: "f" }],
        edit("f", "= x", "= 東京"),
        write("f", "city = 東京\n"),
        patch("*** Update File: f", "-city = x", "+city = 東京"),
        patch("*** Update File: f", "*** Move to: g", "-city = x", "+city = 東京"),
        patch("*** Delete File: f", "*** Add File: f", "+city = 東京"),
      );
      for (const result of refused) assert.match(result, REFUSAL);
      assert.equal((await run(edit("f", "= x", "= Tokyo"))).at(-1), "Updated f.");
      assert.deepEqual(tree(project.root), { f: `644 # ${OSAKA}\ncity = Tokyo\n` });
    });
  }

  it("takes a patch in its own bytes, even those that UTF-8 could read", async () => {
    const project = folder({ f: SHIFT_JIS });
    const katakana = "\xC3\xBD";
    const text = envelope("*** Update File: f", "-city = x", `+city = ${OSAKA} ${katakana}`);
    await localPatches(project.root).apply(Buffer.from(text, "latin1"));
    assert.deepEqual(tree(project.root), { f: `644 # ${OSAKA}\ncity = ${OSAKA} ${katakana}\n` });
  });
});
