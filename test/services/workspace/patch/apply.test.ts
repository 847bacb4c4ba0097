import assert from "node:assert/strict";
import { AlreadyApplied } from "../../../../core/services/workspace/patch/errors.ts";
import { BOM, envelope, lines, patch, replace, rewrite, unified, utf8 } from "./patching.ts";

const NO_NEWLINE = "\\ No newline at end of file";

/** The same edit as an envelope, as a unified diff with a wrong line number, and as a replacement. */
function ways(hunk) {
  const side = (without) => lines(...hunk.filter((line) => line[0] !== without).map((line) => line.slice(1)));
  return {
    envelope: (before) => patch(before, utf8(envelope("@@", ...hunk))),
    unified: (before) => patch(before, utf8(unified("@@ -900,1 +900,1 @@", ...hunk))),
    replacement: (before) => replace(before, side("+"), side("-")),
  };
}

function gives(behaviour, before, hunk, after) {
  it(behaviour, () => {
    for (const [way, apply] of Object.entries(ways(hunk))) assert.equal(apply(before), after, way);
  });
}

function refuses(behaviour, before, hunk, message) {
  it(behaviour, () => {
    for (const [way, apply] of Object.entries(ways(hunk))) {
      const isRight = (error) => {
        assert.match(error.message, message, way);
        return error.kind === "precondition" && !(error instanceof AlreadyApplied);
      };
      assert.throws(() => apply(before), isRight, way);
    }
  });
}

describe("bytes that an edit does not name", () => {
  gives("keeps CRLF when the edit uses LF", "a\r\nb\r\n", [" a", "-b", "+B", "+C"], "a\r\nB\r\nC\r\n");
  gives(
    "keeps each ending in a mixed file",
    "a\r\nb\nc\r\nd\n",
    [" a", "-b", "-c", "+B", "+C", " d"],
    "a\r\nB\nC\r\nd\n",
  );
  gives("gives a new line its neighbour's ending", "a\nb\r\nc\n", [" b", "+x", " c"], "a\nb\r\nx\r\nc\n");
  gives("keeps LF when the edit uses CRLF", "a\nb\n", [" a\r", "-b\r", "+B\r"], "a\nB\n");
  gives("keeps one BOM", `${BOM}x=1\n`, ["-x=1", "+x=2"], `${BOM}x=2\n`);
  gives("keeps one BOM when the edit quotes it", `${BOM}x=1\n`, ["-\uFEFFx=1", "+\uFEFFx=2"], `${BOM}x=2\n`);
  gives("keeps the BOM in front of a new first line", `${BOM}b\n`, ["+a", " b"], `${BOM}a\nb\n`);
  gives("keeps a missing final newline", "a\nb", ["-a", "+A"], "A\nb");
  gives("appends to a file without a final newline", "a\nb", [" b", "+c"], "a\nb\nc");
  gives("appends to a CRLF file without a final newline", "a\r\nb", [" b", "+c"], "a\r\nb\r\nc");
  gives("changes a last line that has no newline", "a\nb", ["-b", "+B"], "a\nB");
  gives("keeps a byte that is not UTF-8", "caf\xE9\nx=1\n", ["-x=1", "+x=2"], "caf\xE9\nx=2\n");
  gives("matches U+FFFD in context", "caf\xE9\nx=1\n", [" caf\uFFFD", "-x=1", "+x=2"], "caf\xE9\nx=2\n");
  gives(
    "keeps such bytes in the untouched parts of a changed line",
    "a=1 caf\xE9 cr\xE8me \xE2\x82 b=1\n",
    ["-a=1 caf\uFFFD cr\uFFFDme \uFFFD b=1", "+a=2 caf\uFFFD cr\uFFFDme \uFFFD b=2"],
    "a=2 caf\xE9 cr\xE8me \xE2\x82 b=2\n",
  );
  gives(
    "keeps such bytes in lines that change places",
    "caf\xE9\ncr\xE8me\n",
    ["-caf\uFFFD", "-cr\uFFFDme", "+cr\uFFFDme", "+caf\uFFFD"],
    "cr\xE8me\ncaf\xE9\n",
  );
  refuses("will not write U+FFFD for unknown bytes", "caf\xE9\nx\n", ["-x", "+th\uFFFD"], /f is not UTF-8/);
  gives("takes replacement text literally", "a\n", ["-a", "+$& $1 $$ \\n"], "$& $1 $$ \\n\n");
  gives("does not take the end of à for a space", utf8("voilà\nx\n"), ["-voilà ", "+voilà!"], utf8("voilà!\nx\n"));

  it("changes line endings, the BOM and the final newline where a diff says so", () => {
    assert.equal(patch("a\r\nb\r\n", unified("@@ -1,2 +1,2 @@", "-a\r", "+a", " b\r")), "a\nb\r\n");
    assert.equal(patch("a\n", unified("@@ -1 +1 @@", "-a", "+a\r")), "a\r\n");
    assert.equal(patch(`${BOM}a\n`, unified("@@ -1 +1 @@", `-${BOM}a`, "+a")), "a\n");
    assert.equal(patch("a\n", unified("@@ -1 +1 @@", "-a", `+${BOM}a`)), `${BOM}a\n`);
    assert.equal(patch("a", unified("@@ -1 +1 @@", "-a", NO_NEWLINE, "+a")), "a\n");
    assert.equal(patch("a\n", unified("@@ -1 +1 @@", "-a", "+a", NO_NEWLINE)), "a");
  });

  it("keeps a BOM that a model copied into the old line alone", () => {
    assert.equal(patch(`${BOM}x=1\n`, envelope(`-${BOM}x=1`, "+x=2")), `${BOM}x=2\n`);
    assert.equal(replace(`${BOM}x=1\n`, "\uFEFFx=1", "x=2"), `${BOM}x=2\n`);
  });

  it("refuses UTF-16 and binary files", () => {
    assert.throws(() => replace("\xFF\xFEa\0", "a", "b"), { kind: "unsupported", message: /^f is UTF-16/ });
    assert.throws(() => rewrite("\x89PNG\0", "b"), { kind: "unsupported", message: /^f is a binary file/ });
    assert.throws(() => patch("a\n\0", envelope("-a", "+b")), { kind: "unsupported", message: /^f is a binary file/ });
  });
});

describe("the ladder", () => {
  gives("prefers an exact match to a loose one", "a \nb\na\nb\n", [" a", "-b", "+B"], "a \nb\na\nB\n");
  gives("keeps trailing spaces that the edit lost", "a  \nb\t\n", [" a", "-b", "+B"], "a  \nB\n");
  gives("writes a tab for four spaces", "\treturn 1\n", ["-    return 1", "+    return 2"], "\treturn 2\n");
  gives(
    "indents deeper lines with tabs too",
    "f {\n\t\tgo()\n}\n",
    ["-        go()", "+        if x {", "+            go()", "+        }"],
    "f {\n\t\tif x {\n\t\t\tgo()\n\t\t}\n}\n",
  );
  gives("writes spaces for tabs", "f:\n  go()\n", ["-\tgo()", "+\tif x:", "+\t\tgo()"], "f:\n  if x:\n    go()\n");
  gives(
    "widens two spaces to the file's four",
    "def f():\n    a \n    b\n",
    ["   a", "-  b", "+  if x:", "+    b"],
    "def f():\n    a \n    if x:\n        b\n",
  );
  gives(
    "shifts a block that was quoted without its outer indentation",
    "class A:\n    def f():\n        if x:\n            a\n",
    [" if x:", "-    a", "+    b", "+else:", "+    c"],
    "class A:\n    def f():\n        if x:\n            b\n        else:\n            c\n",
  );
  gives(
    "keeps the alignment of a comment under tabs",
    "\tgo()\n",
    ["+    /**", "+     * Why.", "+     */", "     go()"],
    "\t/**\n\t * Why.\n\t */\n\tgo()\n",
  );
  gives(
    "does not widen the alignment of a comment",
    "f {\n    go()\n}\n",
    ["+  /**", "+   */", "-  go()", "+  run()"],
    "f {\n    /**\n     */\n    run()\n}\n",
  );
  gives("removes all the indentation of a line quoted with too little", "a\n    b\nc\n", ["-  b"], "a\nc\n");
  gives("uses tabs when the edit quotes no indented line", "f:\n\tb\n", [" f:", "+    a"], "f:\n\ta\n\tb\n");
  gives("writes spaces that an author who saw the tabs chose", "\ta\n", [" \ta", "+    b"], "\ta\n    b\n");
  gives(
    "keeps curly quotes, dashes and hard spaces that the edit typed plainly",
    utf8("say “it’s” – 1\u00A0kg\n"),
    [`-say "it's" - 1 kg`, `+say "it's" - 2 kg`],
    utf8("say “it’s” – 2\u00A0kg\n"),
  );
  gives("keeps straight quotes that the edit curled", 'f("a", 1)\n', ["-f(“a”, 1)", "+f(“a”, 2)"], 'f("a", 2)\n');
  refuses(
    "refuses lines that nest differently",
    "if a:\n  b\n  c\n",
    [" if a:", "     b", "-c", "+d"],
    /does not match/,
  );
  refuses("refuses a match that is loose and not unique", "\ta\nx\n\t\ta\n", ["-  a", "+  b"], /at lines 1 and 3\./);
  refuses("gives the lines of all lookalikes", "a\nb\nx\na\nb\nx\na\nb\n", [" a", "-b", "+B"], /at lines 1, 4 and 7\./);
  refuses("counts a last line without a newline as a lookalike", "a\nx\na", ["-a", "+b"], /at lines 1 and 3\./);
  refuses("counts a first line with a BOM as a lookalike", `${BOM}a\nx\na\n`, ["-a", "+b"], /at lines 1 and 3\./);

  it("shows the nearest real lines instead of taking a similar block", () => {
    const file = lines("one", "two", "three", "function f() {", "  return total + 1;", "}", "four", "five", "six");
    assert.throws(() => patch(file, envelope(" function f() {", "-  return totl + 1;", "+  return 0;")), {
      kind: "precondition",
      message:
        'f: hunk 1 does not match: it expects "  return totl + 1;" where line 5 is "  return total + 1;". ' +
        "Copy from the nearest real lines:\n2| two\n3| three\n4| function f() {\n5|   return total + 1;\n6| }\n7| four",
    });
    assert.throws(() => replace(file, "totl + 1", "0"), /where line 5 is " {2}return total \+ 1;"/);
  });
});

describe("placing hunks", () => {
  const twins = lines("def first():", "    x = 1", "    return x", "def second():", "    x = 1", "    return x");
  const change = ["-    x = 1", "+    x = 2"];
  const changed = (line) =>
    lines(
      ...twins
        .split("\n")
        .slice(0, -1)
        .with(line - 1, "    x = 2"),
    );

  it("lets a line number decide only when it is right", () => {
    assert.equal(patch(twins, unified("@@ -5 +5 @@", ...change)), changed(5));
    assert.equal(
      patch(twins.replaceAll("\n", "\r\n"), unified("@@ -5 +5 @@", ...change)),
      changed(5).replaceAll("\n", "\r\n"),
    );
    assert.throws(() => patch(twins, unified("@@ -4 +4 @@", ...change)), {
      message: "f: hunk 1 matches at lines 2 and 5. Add a line of context that only one of them has.",
    });
  });

  it("allows for the offset of an earlier hunk", () => {
    const diff = unified("@@ -1 +1 @@", "-top", "+TOP", "@@ -3 +3 @@", "-x", "+y");
    assert.equal(patch("new\ntop\nx\nx\nx\n", diff), "new\nTOP\nx\ny\nx\n");
  });

  it("narrows the search to the block under an anchor", () => {
    assert.equal(patch(twins, envelope("@@ def first():", ...change)), changed(2));
    assert.equal(patch(twins, envelope("@@ def second", ...change)), changed(5));
    assert.equal(patch(twins, envelope("@@", " def second():", "@@", ...change)), changed(5));
    assert.equal(patch(twins, unified("@@ -90 +90 @@ def second():", ...change)), changed(5));
    assert.equal(patch("[a]\nj\nk\n[b]\nj\nk\n", envelope("@@ [a]", "-k", "+K")), "[a]\nj\nK\n[b]\nj\nk\n");
  });

  it("follows nested anchors", () => {
    const file = lines("class A:", " def f():", "  x", "class B:", " def f():", "  x");
    const after = lines("class A:", " def f():", "  y", "class B:", " def f():", "  x");
    assert.equal(patch(file, envelope("@@ class A:", "@@ def f():", "-  x", "+  y")), after);
    assert.throws(() => patch(file, envelope("@@ def f():", "-  x", "+  y")), /at lines 3 and 6/);
  });

  it("refuses lookalikes under one anchor, and a match above it", () => {
    assert.throws(() => patch("f:\n  a\n  x\n  x\n", envelope("@@ f:", "-  x", "+  y")), /at lines 3 and 4/);
    assert.throws(
      () => patch("f:\n  x\ng:\n  z\n", envelope("@@ g:", "-  x", "+  y")),
      /does not match where its anchor/,
    );
  });

  it("needs no anchor to be right for a hunk that matches once", () => {
    assert.equal(patch("a\nb\n", envelope("@@ somewhere", "-b", "+B")), "a\nB\n");
  });

  it("puts a hunk marked End of File at the end", () => {
    assert.equal(patch("x\ny\nx\n", envelope("-x", "+z", "*** End of File")), "x\ny\nz\n");
    assert.throws(() => patch("x\ny\n", envelope("-x", "+z", "*** End of File")), /end of the file/);
  });

  it("adds lines without context at their line, under their anchor or at the end", () => {
    assert.equal(patch("a\r\nb\r\n", unified("@@ -1,0 +2 @@", "+x")), "a\r\nx\r\nb\r\n");
    assert.equal(patch("a\nb\n", envelope("@@ a", "+x")), "a\nx\nb\n");
    assert.equal(patch("a\nb", envelope("@@", "+c")), "a\nb\nc");
    assert.throws(() => patch("a\n", unified("@@ -7,0 +8 @@", "+x")), /adds lines at line 8, but the file has 1/);
    assert.throws(() => patch("a\n", envelope("@@ b", "+x")), /hunk 1's anchor does not match/);
  });

  it("takes hunks out of order and with shared context, but not two changes to one line", () => {
    assert.equal(patch("a\nb\nc\n", envelope("@@", " b", "-c", "+C", "@@", "-a", "+A", " b")), "A\nb\nC\n");
    assert.throws(
      () => patch("a\nb\n", envelope("@@", "-a", "+A", "@@", "-a", "+B")),
      /hunks 1 and 2 both change line 1/,
    );
  });

  it("finds blocks in a file of two different lines", () => {
    const file = Array.from({ length: 200 }, (_, run) => `${"0\n".repeat(run + 1)}1\n`).join("");
    const hunk = [" 1", ...Array(70).fill(" 0"), "-1", "+2"];
    assert.equal(
      patch(file, envelope(...hunk)),
      file.replace(`1\n${"0\n".repeat(70)}1\n`, `1\n${"0\n".repeat(70)}2\n`),
    );
  });
});

describe("the same edit twice", () => {
  const cases = {
    "a changed line": ["a\nx = 1\nb\n", ["-x = 1", "+x = 2"]],
    "a line added between two": ["a\nb\n", [" a", "+x", " b"]],
    "a line added after its context": ["a\nb\n", [" a", "+x"]],
    "a line added before its context": ["a\nb\n", ["+x", " b"]],
    "a line removed between two": ["a\nx\nb\n", [" a", "-x", " b"]],
    "a line removed after its context": ["keep()\ndrop = 1\nlast\n", [" keep()", "-drop = 1"]],
    "an edit to a CRLF file": ["a\r\nb\r\n", [" a", "+x"]],
    "an edit with other indentation": ["\treturn 1\n", ["-    return 1", "+    return 2"]],
    "the removal of trailing space": ["a \nb\n", ["-a ", "+a", " b"]],
    "a change of indentation": ["a\n  b\n", ["-  b", "+    b"]],
  };
  for (const [name, [before, hunk]] of Object.entries(cases)) {
    it(`says that ${name} is already there`, () => {
      for (const [way, apply] of Object.entries(ways(hunk))) {
        const after = apply(before);
        assert.notEqual(after, before, way);
        assert.throws(() => apply(after), AlreadyApplied, way);
      }
    });
  }

  it("does not move on to a lookalike", () => {
    const diff = unified("@@ -1,2 +1,2 @@", " a", "-b", "+B");
    assert.throws(() => patch("a\nB\na\nb\n", diff), AlreadyApplied);
    assert.throws(() => patch("B\nb\n", unified("@@ -1 +1 @@", "-b", "+B")), AlreadyApplied);
    assert.throws(() => patch("f:\n  y\ng:\n  x\n", envelope("@@ f:", "-  x", "+  y")), AlreadyApplied);
    assert.throws(() => replace("  y\n\tx\n", "  x", "  y"), /the new text is already there at line 1/);
  });

  it("takes the final newline into account", () => {
    const append = unified("@@ -1,0 +2 @@", "+a", NO_NEWLINE);
    assert.equal(patch("a\n", append), "a\na");
    assert.throws(() => patch("a\na", append), AlreadyApplied);
    const finish = unified("@@ -1 +1 @@", "-a", "+A", "@@ -3 +3 @@", "-c", NO_NEWLINE, "+c");
    assert.throws(() => patch("A\nb\nc\n", finish), AlreadyApplied);
  });

  it("says which hunk is there when only some are", () => {
    assert.throws(() => patch("A\nm\nb\n", envelope("@@", "-a", "+A", "@@", "-b", "+B")), {
      message: "f: hunk 1 is already there, at line 1, but hunk 2 is not. Send only the hunks that are still needed.",
    });
  });

  refuses(
    "does not take a misquoted removal for a done one",
    "a\nlog(total)\n",
    [" a", "-log(totl)"],
    /does not match/,
  );
  refuses("does not take a common line for the result", "a\n}\nb\n}\n", ["-gone", "+}"], /does not match/);
  refuses("does not take part of a word for the result", "max = 2\n", ["-x = 1", "+x = 2"], /does not match/);
});

describe("replacing text", () => {
  it("replaces part of a line, and across lines", () => {
    assert.equal(replace("let a = 1;\r\nlet b = 2;\r\n", "1;\nlet b", "3;\nlet c"), "let a = 3;\r\nlet c = 2;\r\n");
    assert.equal(replace("a, b\r\n", ", ", ",\n"), "a,\r\nb\r\n");
    assert.equal(replace("a\r\nb\r\nc\r\n", "\nb", ""), "a\r\nc\r\n");
    assert.equal(replace("    a\n", " a", " b\n    c"), "    b\n    c\n");
    assert.equal(replace(utf8("Well, it’s 1 o’clock.\n"), "it's 1", "it's 2"), utf8("Well, it’s 2 o’clock.\n"));
    assert.equal(replace("x caf\xE9=1 \xE8\n", "caf\uFFFD=1", "caf\uFFFD=2"), "x caf\xE9=2 \xE8\n");
    assert.equal(
      replace("\tif a {\n\t\tb\n\t}\n", "a {\n        b\n    ", "c {\n        d\n    "),
      "\tif c {\n\t\td\n\t}\n",
    );
  });

  it("replaces every match on request, each in its own line ending", () => {
    assert.equal(replace("a a\r\na\n", "a", "b\nc", true), "b\r\nc b\r\nc\r\nb\nc\n");
    assert.equal(replace("aaaaa", "aa", "b", true), "bba");
    assert.equal(replace("a\nb", "\n", ",", true), "a,b");
    assert.throws(() => replace("a a\n", "a", "b"), /matches more than once in line 1\./);
    assert.throws(() => replace("ab ab\n", "a", "ab", true), AlreadyApplied);
  });

  it("changes the final newline, the BOM or line endings when that is the edit", () => {
    assert.equal(replace("a\nb", "b", "b\n"), "a\nb\n");
    assert.equal(replace("a\nb\n", "b\n", "b"), "a\nb");
    assert.equal(replace(`${BOM}a\n`, "\uFEFFa", "a"), "a\n");
    assert.equal(replace("a\r\nb\r\n", "\r\n", "\n", true), "a\nb\n");
  });

  it("refuses an empty or unchanged old text, except to fill an empty file", () => {
    assert.equal(replace("", "", "a\n"), "a\n");
    assert.throws(() => replace("a", "", "b"), { kind: "invalid", message: /the old text is empty/ });
    assert.throws(() => replace("a", "a", "a"), { kind: "invalid", message: /are the same/ });
  });
});

describe("rewriting a file", () => {
  it("keeps line endings, the BOM and the bytes of unchanged lines", () => {
    assert.equal(rewrite(`${BOM}a\r\nb\r\n`, "a\nB\nc\n"), `${BOM}a\r\nB\r\nc\r\n`);
    assert.equal(rewrite("a\nb\r\nc\nd\r\n", "A\nb\nc\nD\n"), "A\nb\r\nc\nD\r\n");
    assert.equal(rewrite("caf\xE9\nth\xE9 1\n", "new\ncaf\uFFFD\nth\uFFFD 2\n"), "new\ncaf\xE9\nth\xE9 2\n");
    assert.equal(rewrite(`${BOM}a\n`, "\uFEFFb\r\n"), `${BOM}b\n`);
  });

  it("writes a new file as given", () => {
    assert.equal(rewrite("", "a\r\nb"), "a\r\nb");
    assert.equal(rewrite("", ""), "");
  });

  it("says when the file already has the text", () => {
    assert.throws(() => rewrite("a\r\n", "a\n"), AlreadyApplied);
  });
});
