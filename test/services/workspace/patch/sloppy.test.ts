import assert from "node:assert/strict";
import { parsePatch } from "../../../../core/services/workspace/patch/parse.ts";
import { bytes, envelope, lines, patch, replace, unified } from "./patching.ts";

describe("a sloppy patch", () => {
  it("is refused where added lines lost their mark, rather than applied in part", () => {
    const created = (header) => lines("--- /dev/null", "+++ b/f", header, "+a", "b", "c");
    for (const text of [created("@@ -0,0 +1,3 @@"), created("@@"), unified("@@ -1 +1,3 @@", "+a", "b", "c")]) {
      assert.throws(() => parsePatch(bytes(text)), { message: /^Line 5 of the patch: "b" has no mark\./ });
    }
  });

  it("does not empty or delete a file on its names alone", () => {
    for (const text of [lines("--- /dev/null", "+++ b/f"), lines("--- a/f", "+++ /dev/null")]) {
      assert.throws(() => parsePatch(bytes(text)), { kind: "invalid" });
    }
  });

  it("is told which line lost its space", () => {
    assert.throws(() => patch("a\nb\n", envelope("@@", "a", "-b", "+B")), { message: /^Line 4 .* "a" has no mark/ });
  });

  const forgiven = {
    "no @@ line": unified(" a", "-b", "+B"),
    "an empty line under the names": unified("", "@@ -2 +2 @@", "-b", "+B"),
    "labels after the names": lines("--- f (original)", "+++ f (modified)", "@@", "-b", "+B"),
    "a tab in place of a space and a tab": unified("@@", "-b", "+B", "\tc"),
    "the empty line that editors show at the end": envelope("@@", "-b", "+B", " \tc", " "),
    "stars after its markers": lines("*** Begin Patch ***", "*** Update File: f ***", "-b", "+B", "*** End Patch ***"),
    "a heredoc's end right under it": `git apply <<'EOF'\n${unified("@@", "-b", "+B")}EOF\n`,
  };
  for (const [slip, text] of Object.entries(forgiven)) {
    it(`applies with ${slip}`, () => {
      assert.deepEqual([parsePatch(bytes(text))[0].path, patch("a\nb\n\tc\n", text)], ["f", "a\nB\n\tc\n"]);
    });
  }

  it("does not stray from its anchor's function into a later one", () => {
    const file = lines("def foo():", "    return 3", "", "def bar():", "    return 1");
    const changing = (from, to) => patch(file, envelope("@@ def foo():", `-    return ${from}`, `+    return ${to}`));
    assert.throws(() => changing(1, 2), { message: /hunk 1 does not match where its anchor/ });
    assert.throws(() => changing(7, 1), { message: /expects " {4}return 7" where line 2 is " {4}return 3"/ });
  });

  it("does not match loosely in the middle of a word", () => {
    assert.throws(() => replace("max = 1\n", "x = 1 \n", "y = 2\n"), { message: /does not match/ });
  });
});
