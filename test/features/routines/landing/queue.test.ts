import assert from "node:assert/strict";
import { selectPatches } from "../../../../core/features/routines/landing/queue.ts";

/** Patches are letters. Returns those accepted and those that failed, and how often the checks ran. */
async function select(letters, passes, { merges = without(), fixes = "" } = {}) {
  const tried = new Set();
  const check = (patches) => (tried.add(patches.join("")), passes(patches.join("")));
  const { accepted, failed } = await selectPatches(letters.split(""), {
    merges: async (patches) => merges(patches.join("")),
    passes: async (patches) => check(patches),
    failingAlready: async (patches) => (check([]) ? [] : patches),
    mayFix: (patch) => fixes.includes(patch),
  });
  assert.ok(accepted.length === 0 || (tried.has(accepted.join("")) && passes(accepted.join(""))));
  return [accepted.join(""), [...failed.keys()].join(""), tried.size];
}

const without =
  (...sets) =>
  (all) =>
    !sets.some((set) => set.split("").every((letter) => all.includes(letter)));

describe("the merge queue", () => {
  it("runs the checks once when all is well", async () => {
    assert.deepEqual(await select("abcdefghij", () => true), ["abcdefghij", "", 1]);
  });

  it("finds one bad patch among sixteen in six runs", async () => {
    assert.deepEqual(await select("abcdefghijklmnop", without("k")), ["abcdefghijlmnop", "k", 6]);
  });

  it("holds the later of two that fail together", async () => {
    assert.deepEqual((await select("abcdef", without("be", "a"))).slice(0, 2), ["bcdf", "ae"]);
  });

  it("takes a patch whose only conflict was with one that failed", async () => {
    assert.deepEqual((await select("abc", without("a"), { merges: without("ab") })).slice(0, 2), ["bc", "a"]);
  });

  it("starts from the patch that fixes a red checkout", async () => {
    const passes = (all) => all.includes("d") && !all.includes("b");
    assert.deepEqual((await select("abcd", passes, { fixes: "d" })).slice(0, 2), ["dac", "b"]);
  });

  it("gives up soon on a red checkout that nothing fixes", async () => {
    assert.deepEqual(await select("abcdefghij", () => false), ["", "abcdefghij", 5]);
  });
});
