import assert from "node:assert/strict";
import fc from "fast-check";
import { diffHunks } from "../../core/services/workspace/patch/hunks.ts";
import { accountOf, askerOf, visible } from "../../extension/approvals/wording.ts";
import { changedRange } from "../../extension/editor/changed-range.ts";
import { Marks } from "../../extension/review/marks.ts";
import { sidesOf } from "../../extension/review/texts.ts";

const SEEDED = { seed: 5, numRuns: 300 };
const textOf = (...pieces) => fc.array(fc.constantFrom(...pieces), { size: "medium" }).map((all) => all.join(""));
const numbered = (count) => Array.from({ length: count }, (_, index) => `${index + 1}\n`).join("");
const preview = (before, after, id = "1") => ({ id, hunks: diffHunks(Buffer.from(before), Buffer.from(after), id) });

describe("a diff editor's sides", () => {
  it("follow from any file and its hunks, in either line ending", () => {
    const text = textOf("a\n", "b\n", "c\n", "\n", "d");
    fc.assert(
      fc.property(
        text,
        text,
        fc.constantFrom("", "\ufeff"),
        fc.constantFrom("\n", "\r\n"),
        (before, after, bom, eol) => {
          fc.pre(before !== after && before !== "" && after !== "");
          const [saved, proposed] = [before, after].map((side) => bom + side.replaceAll("\n", eol));
          const sides = sidesOf(preview(saved, proposed), saved);
          assert.deepEqual([sides.before, sides.after], [before, after]);
        },
      ),
      SEEDED,
    );
  });

  it("place each hunk on the lines that it changes", () => {
    const after = numbered(30).replace("2\n", "two\nmore\n").replace("20\n", "");
    assert.deepEqual(sidesOf(preview(numbered(30), after), numbered(30)).places, [
      { id: "1.1", first: 1, last: 2 },
      { id: "1.2", first: 19, last: 19 },
    ]);
  });

  it("are the hunks alone once the file has moved on", () => {
    assert.deepEqual(sidesOf(preview("a\n", "b\n"), "b\n"), {
      before: "@@ line 1\na\n",
      after: "@@ line 1\nb\n",
      places: [{ id: "1.1", first: 1, last: 1 }],
    });
  });
});

describe("marks on an edit", () => {
  const text = preview(numbered(30), numbered(30).replace("2\n", "").replace("20\n", ""));
  const binary = { id: "2", hunks: [] };

  it("keep everything until a part is rejected", () => {
    const marks = new Marks([text, binary]);
    assert.equal(marks.kept(), undefined);
    marks.set("1.1", "rejected");
    assert.deepEqual(marks.kept(), ["1.2", "2"]);
    marks.set("2", "rejected");
    marks.set("1", "rejected");
    assert.deepEqual(marks.kept(), []);
  });

  it("leave a rejected hunk out of an accepted file, unless the whole file was rejected", () => {
    const marks = new Marks([text]);
    marks.set("1.1", "rejected");
    assert.deepEqual(marks.restOf(text), ["1.2"]);
    marks.set("1.2", "rejected");
    assert.deepEqual(marks.restOf(text), ["1"]);
  });
});

describe("the range that a write changes", () => {
  it("gives the new text, and splits no character or line ending", () => {
    const text = textOf("a", "\r\n", "😀", "😁", "🈀");
    fc.assert(
      fc.property(text, text, (before, after) => {
        const { start, end, text: put } = changedRange(before, after);
        const pieces = [before.slice(0, start), put, before.slice(end)];
        assert.equal(pieces.join(""), after);
        assert.ok(pieces.every((piece) => piece.isWellFormed() && !/^\n|\r$/.test(piece)));
      }),
      SEEDED,
    );
  });
});

describe("a command on one line", () => {
  it("shows its line breaks and hidden characters", () => {
    assert.equal(visible("ls\nrm \u202ex\u001b"), "ls ⏎ rm \\u{202e}x\\u{1b}");
  });
});

describe("a request to pair a device", () => {
  it("is the device's, and its document says what it offers", () => {
    const plan = { type: "pairing", device: "box" };
    const approval = { plan, cwd: "", summary: 'Pair the device "box"', cause: "It offers shell.run." };
    assert.equal(askerOf({ approval }), "The device “box”");
    assert.equal(accountOf(approval), 'Pair the device "box"\n\nIt offers shell.run.');
  });
});
