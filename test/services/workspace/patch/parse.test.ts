import assert from "node:assert/strict";
import { parsePatch } from "../../../../core/services/workspace/patch/parse.ts";
import { BOM, bytes, edit, envelope, lines, patch, unified } from "./patching.ts";

/** Each edit in a line or two: what happens to which file, then its hunks' lines. */
function read(text) {
  return parsePatch(bytes(text)).map(({ operation, from, path, mode, content }) => {
    const signs = { context: " ", removed: "-", added: "+" };
    const hunks = content?.hunks.map((hunk) => hunk.lines.map((line) => signs[line.role] + line.bytes).join(""));
    return [operation, from && `${from} ->`, path, mode, hunks && `[${hunks.join("@@")}]`].filter(Boolean).join(" ");
  });
}

function assertRefused(text, message, kind = "invalid") {
  assert.throws(() => parsePatch(bytes(text)), { kind, message });
}

const HUNK = [" a", " ", "-b", "+B"];
const FORMATS = {
  "an envelope": envelope("@@", ...HUNK),
  "a unified diff": unified("@@ -1,3 +1,3 @@", ...HUNK),
  "a git diff": lines("diff --git a/f b/f", "index 1234567..89abcde 100644") + unified("@@ -1,3 +1,3 @@", ...HUNK),
};
const MISHAPS = {
  "in a code fence, with prose and a list": (text) =>
    `Plan:\n- one\n\n\`\`\`diff\n${text}\`\`\`\n\nDone:\n- this\n- that\n`,
  "in a heredoc": (text) => `apply_patch <<'EOF'\n${text}EOF\n`,
  "followed by prose": (text) => `${text}\nThis changes:\n- b\n\n---\nThanks`,
  "in a mail": (text) =>
    `From: A <a@example.com>\nSubject: [PATCH] B\n\n-b is gone\n---\n f | 2 +-\n\n${text}-- \nA\n+1 555\n`,
  "saved with CRLF and a BOM": (text) => BOM + text.replaceAll("\n", "\r\n"),
  "whose blank line lost its space": (text) => text.replace("\n \n", "\n\n"),
  "that is indented": (text) => `Try:\n\n${text.replace(/^(?=.*\S)/gm, "    ")}  `,
  "without a final newline": (text) => text.slice(0, -1),
  "with blank lines around it": (text) => `\n\n${text}\n\n`,
};

describe("reading what people and models write", () => {
  for (const [mishap, spoil] of Object.entries(MISHAPS)) {
    it(`reads a patch ${mishap}`, () => {
      for (const [format, text] of Object.entries(FORMATS)) {
        assert.deepEqual(read(spoil(text)), ["update f [ a\n \n-b\n+B\n]"], format);
      }
    });
  }

  it("needs no right counts, or any", () => {
    for (const header of [
      "@@ -1,9 +1,9 @@",
      "@@ -1 +1 @@",
      "@@ -7,2 +7,2 @@",
      "@@",
      "@@ @@",
      "@@ ... @@",
      "@@ -x,y +x,y @@",
    ]) {
      assert.equal(patch("a\n\nb\n", unified(header, ...HUNK)), "a\n\nB\n", header);
    }
  });

  it("does not let wrong counts swallow the next file", () => {
    const text = unified("@@ -1,2 +1,2 @@", "-a", "+A", "--- a/g", "+++ b/g", "@@ -1 +1 @@", "-b", "+B");
    assert.deepEqual(read(text), ["update f [-a\n+A\n]", "update g [-b\n+B\n]"]);
  });

  it("tells changed lines from headers and signatures that look the same", () => {
    const hunks = ["@@ -1 +1 @@", "--- a", "+++ b", "@@ -5 +4,0 @@", "-- ", "-- ", "2.39.5"];
    assert.deepEqual(read(lines("diff --git a/f b/f") + unified(...hunks)), ["update f [--- a\n+++ b\n@@-- \n]"]);
    assert.deepEqual(read(envelope("--- a", "+++ b", " *** End Patch")), ["update f [--- a\n+++ b\n *** End Patch\n]"]);
  });

  it("reads a diff inside the envelope's outer markers", () => {
    assert.deepEqual(read(`*** Begin Patch\n${unified("@@", "-a", "+A")}*** End Patch`), ["update f [-a\n+A\n]"]);
    assert.deepEqual(read(envelope("--- a/f", "+++ b/f", "@@", "-a", "+A")), ["update f [-a\n+A\n]"]);
  });
});

describe("the envelope", () => {
  it("adds, moves, updates and deletes files, in any letter case", () => {
    const text = lines(
      "*** begin patch",
      "*** ADD FILE: docs/new file.md ",
      "+one",
      "",
      "+two",
      "",
      "*** Add File: empty",
      "*** Update file: `a.ts`",
      "*** move to: b.ts",
      "@@ f",
      "-x",
      "*** end of file",
      "*** Update File: c",
      "*** Move to: d",
      "*** delete file:old",
      "*** END PATCH",
    );
    assert.deepEqual(read(text), [
      "create docs/new file.md [+one\n+\n+two\n]",
      "create empty []",
      "update a.ts -> b.ts [-x\n]",
      "update c -> d",
      "delete old",
    ]);
  });

  it("reads several envelopes", () => {
    assert.deepEqual(read(`${envelope("-a")}and\n${envelope("-b")}`), ["update f [-a\n]", "update f [-b\n]"]);
  });

  it("does without End Patch unless the patch looks cut off", () => {
    const start = lines("*** Begin Patch", "*** Update File: f", "@@", "-a");
    assert.deepEqual(read(`${start}+A\n`), ["update f [-a\n+A\n]"]);
    assert.deepEqual(read(`\`\`\`\n${start}\`\`\``), ["update f [-a\n]"]);
    assertRefused(`${start}+hal`, /^Line 5 of the patch: the patch seems to be cut off/);
    assertRefused(start, /^Line 4 .* cut off/);
    assertRefused(`\`\`\`\n${start}+A\n`, /^Line 6 .* cut off/);
    assertRefused(`cat <<EOF\n${start}+A\n`, /^Line 6 .* cut off/);
    assertRefused(`${start}+A\n@@\n`, /^Line 6 .* no lines/);
    assertRefused(`${start}+A\n*** Upd`, /^Line 6 .* not a marker/);
    assertRefused(`${start}+*** End Patch\n`, /^Line 5 .* must start its line/);
  });
});

describe("names in a plain diff", () => {
  const named = (before, after, ...hunk) =>
    read(lines(`--- ${before}`, `+++ ${after}`, "@@", ...hunk))[0].split(" [")[0];

  it("finds the one file that two names mean", () => {
    const pairs = [
      ["src/f", "src/f"],
      ["a/src/f", "b/src/f"],
      ["src/f.orig\t2024-05-01 10:00:00.000 +0200", "src/f\t2024-05-01 10:01:00.000 +0200"],
      ["src/f  2024-05-01 10:00:00", "src/f.new  Wed May  1 10:01:00 2024"],
      ["app-1.0/src/f", "app-1.1/src/f"],
      ['"a/src/\\146"', '"b/src/\\146"'],
    ];
    for (const pair of pairs) assert.equal(named(...pair, "-a"), "update src/f");
  });

  it("takes /dev/null, or the start of 1970 with no lines, for a missing file", () => {
    assert.equal(named("/dev/null", "b/f", "+a"), "create f");
    assert.equal(named("a/f", "/dev/null", "-a"), "delete f");
    assert.equal(
      named("old/f\t1969-12-31 19:00:00.000000000 -0500", "new/f\t2024-05-01 10:00:00 -0400", "+a"),
      "create f",
    );
    assert.equal(named("old/f\t2024-05-01 10:00:00 +0000", "new/f\t1970-01-01 00:00:00 +0000", "-a"), "delete f");
    assert.equal(named("old/f\t1970-01-01 00:00:00 +0000", "new/f\t1970-01-01 00:00:00 +0000", " a", "+b"), "update f");
  });

  it("does not guess between two files", () => {
    assertRefused(lines("--- a/f", "+++ b/g", "@@", "-a"), /^Line 1 .* "a\/f" and "b\/g"/);
    assertRefused(lines("diff --git a/g b/g") + unified("@@", "-a"), /^Line 1 .* another file than "g"/);
  });
});

describe("what cannot be read", () => {
  it("never drops part of a patch", () => {
    assertRefused(unified("@@", "-a", "lost its space", "+b"), /^Line 5 of the patch: "lost its space" has no mark/);
    assertRefused(unified("@@ -1,3 +1,2 @@", "-a", "lost its space", "- b"), /^Line 5 /);
    assertRefused(unified("@@", "-a", "", "Then:", "+b"), /^Line 7 of the patch: "\+b" is cut off from its hunk/);
    assertRefused(unified("@@ -1 +1 @@", "-a", "+A", "Then:", "@@ -5 +5 @@", "-b"), /^Line 7 .* belongs to no file/);
    assertRefused(lines("@@ -1 +1 @@", "-a") + unified("@@", "-b"), /^Line 1 .* belongs to no file/);
    assertRefused(unified("@@", "-a") + envelope("-b"), /^Line 6 .* same format/);
    assertRefused(envelope("-a") + unified("@@", "-b"), /^Line 5 .* same format/);
    assertRefused(envelope("-a", "lost its space", "+b"), /^Line 4 of the patch: "lost its space" is neither/);
    assertRefused(`${envelope("-a")}+b\n`, /^Line 5 /);
    assertRefused(envelope("-a", "*** Move to: g"), /^Line 4 .* out of place/);
    assertRefused(lines("*** Add File: f", "+a", "  b", "*** End Patch"), /^Line 3 .* is in a new file/);
    assertRefused(lines("*** Add File: f", "  b", "*** End Patch"), /^Line 2 .* is in a new file/);
    assertRefused(lines("--- /dev/null", "+++ b/f", "@@", " a"), /^Line 4 .* is in a new file/);
    assertRefused(`${unified("@@", "-a")}Only in new: g\n`, /^Line 5 .* -N/, "unsupported");
    assertRefused(unified("@@", "-a", "@@ -9,7 +9,7 @@", " b"), /^Line 5 .* changes no lines/);
    assertRefused(unified("@@ -1 +0,0 @@", "-a", "diff -u a/g b/g", "--- a/g"), /^Line 6 /);
    assertRefused(
      lines("diff --git a/f b/f", "index 1234567..89abcde 100644"),
      /^Line 1 .* no changed lines follow for f/,
    );
    assertRefused(
      lines("diff --git a/f b/f", "new file mode 100644", "index 0000000..89abcde"),
      /new file f is cut off/,
    );
    assertRefused(envelope("@@", " a"), /^Line 2 .* no changed lines follow for f/);
    assertRefused(unified("@@", "-a", "\\ No newline at end of file", " b"), /^Line 6 /);
  });

  it("refuses binary files, submodules and merges by name", () => {
    const header = (...more) => lines("diff --git a/x y b/x y", ...more);
    assertRefused(header("index 1234..5678 100644", "GIT binary patch"), /x y is a binary file/, "unsupported");
    assertRefused(header("Binary files a/x y and b/x y differ"), /x y is a binary file/, "unsupported");
    assertRefused(header("index 1234..5678 160000", "@@", "-Subproject commit 1"), /x y is a submodule/, "unsupported");
    assertRefused("Binary files old/logo.png and new/logo.png differ\n", /logo\.png/, "unsupported");
    assertRefused("Submodule lib 1234567..89abcde:\n", /Submodule lib/, "unsupported");
    assertRefused("diff --cc f\n", /"diff --cc f" is part of a merge/, "unsupported");
    assertRefused(lines('--- "a/\\351"', '+++ "b/\\351"', "@@", "-a"), /is not UTF-8/, "unsupported");
  });

  it("says why it found no patch", () => {
    assertRefused(" \n", /is empty/);
    assertRefused("Hello", /names no file/);
    assertRefused("\xFF\xFEd\0i\0", /is UTF-16/);
    assertRefused("\x1B[1mdiff --git a/f b/f\x1B[m\n", /--no-color/);
    assertRefused("--- a/f\r+++ b/f\r@@\r-a\r+b\r", /end in CR alone/);
  });
});

describe("deleting a file", () => {
  it("carries the content that the author expects to remove", () => {
    const [{ content }] = parsePatch(bytes(lines("--- a/f", "+++ /dev/null", "@@ -1,2 +0,0 @@", "-a", "-b")));
    assert.equal(edit("a\r\nb\r\n", content), "");
    assert.equal(edit(`${BOM}a\nb`, content), "");
    assert.equal(edit("a\nb\nmore\n", content), "more\n");
  });
});
