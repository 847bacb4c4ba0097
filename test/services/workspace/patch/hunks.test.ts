import assert from "node:assert/strict";
import fc from "fast-check";
import { diffHunks, keepHunks } from "../../../../core/services/workspace/patch/hunks.ts";
import { bytes, contentPairs, lines } from "./patching.ts";

const numbered = (count, change = {}) =>
  bytes(lines(...Array.from({ length: count }, (_, n) => change[n + 1] ?? n + 1)));

describe("the hunks of a planned change", () => {
  it("shows three lines of context, and joins changes whose context touches", () => {
    assert.deepEqual(diffHunks(numbered(20), numbered(20, { 2: "two", 9: "nine", 17: "a\nb" }), "4"), [
      {
        id: "4.1",
        old_start: 1,
        old_lines: 12,
        new_start: 1,
        new_lines: 12,
        lines: [" 1", "-2", "+two", " 3", " 4", " 5", " 6", " 7", " 8", "-9", "+nine", " 10", " 11", " 12"],
      },
      {
        id: "4.2",
        old_start: 14,
        old_lines: 7,
        new_start: 14,
        new_lines: 8,
        lines: [" 14", " 15", " 16", "-17", "+a", "+b", " 18", " 19", " 20"],
      },
    ]);
  });

  it("shows a new file as text, with its missing final newline", () => {
    assert.deepEqual(diffHunks(bytes(""), Buffer.from("é"), "1"), [
      {
        id: "1.1",
        old_start: 0,
        old_lines: 0,
        new_start: 1,
        new_lines: 1,
        lines: ["+é", "\\ No newline at end of file"],
      },
    ]);
    assert.deepEqual(diffHunks(bytes("a"), bytes("a"), "1"), []);
  });

  it("keeps thousands of changes to a big file apart", () => {
    const swaps = Array.from({ length: 3000 }, (_, n) => n * 10 + 1).flatMap((n) => [
      [n, n + 1],
      [n + 1, n],
    ]);
    assert.equal(diffHunks(numbered(30_000), numbered(30_000, Object.fromEntries(swaps)), "1").length, 3000);
  });

  it("gives one hunk for big files that are hopelessly different", () => {
    const [before, after] = [1, 2].map((seed) => bytes(lines(...fc.sample(fc.nat(9), { seed, numRuns: 20_000 }))));
    assert.equal(diffHunks(before, after, "1").length, 1);
    assert.deepEqual(keepHunks(before, after, "1", new Set(["1.1"])), after);
  });

  it("keeps just the chosen hunks", () => {
    const kept = keepHunks(numbered(20), numbered(20, { 2: "two", 17: "caf\xE9\r" }), "1", new Set(["1.2", "2.1"]));
    assert.deepEqual(kept, numbered(20, { 17: "caf\xE9\r" }));
  });

  it("keeps exactly the lines that the chosen hunks show, for any contents", () => {
    const property = fc.property(contentPairs, fc.nat(), (pair, choice) => {
      const [before, after] = pair.map(bytes);
      const hunks = diffHunks(before, after, "1");
      const keep = (chosen) => keepHunks(before, after, "1", new Set(chosen.map(({ id }) => id)));
      assert.deepEqual(keep(hunks), after);
      assert.deepEqual(keep([]), before);

      const chosen = hunks.filter((_, index) => (choice >> index) & 1);
      const linesOf = (content) => content.match(/[^\n]*\n|[^\n]+/g) ?? [];
      const expected = linesOf(pair[0]);
      for (const { old_start, old_lines, new_start, new_lines } of chosen.toReversed()) {
        expected.splice(old_start - 1, old_lines, ...linesOf(pair[1]).splice(new_start - 1, new_lines));
      }
      assert.deepEqual(keep(chosen), bytes(expected.join("")));
    });
    fc.assert(property, { seed: 3, numRuns: 300 });
  });
});
