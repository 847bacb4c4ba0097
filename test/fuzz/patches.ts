import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { structuredPatch } from "diff";
import fc from "fast-check";
import { parsePatch } from "../../core/services/workspace/patch/parse.ts";
import {
  BOM,
  bytes,
  contentPairs,
  edit,
  envelope,
  lines,
  patch,
  unified,
} from "../services/workspace/patch/patching.ts";
import { mutated, stretched, stretches } from "./mutate.ts";
import { unlessRefused } from "./refusal.ts";

const STRETCHED_BYTES = 200_000;
const CODE = lines("class A:", "    def f(self):", "        return 1", "", "    def g(self):", "        return 2");

const SAMPLES = [
  envelope("@@ class A:", "@@ def g(self):", "-        return 2", "+        return 3", "*** End of File"),
  envelope("*** Move to: g", "@@", " def f(self):", "-    return 1", "+    x = 1", "+    return x"),
  lines(
    "apply_patch <<'EOF'",
    "*** Begin Patch",
    "*** Add File: `n`",
    "+a",
    "*** Delete File: f",
    "*** End Patch",
    "EOF",
  ),
  unified("@@ ... @@", " \tdef f(self):", "-\t\treturn 1 ", "+\t\treturn 0"),
  lines(
    "--- f.orig\t2027-01-06 10:00:00 +0100",
    "+++ f\t2027-01-06 10:00:01 +0100",
    "@@ -1 +1 @@",
    "-class A:",
    "+class B:",
  ),
  lines('diff --git "a/\\303\\251 x" "b/\\303\\251 x"', "old mode 100644", "new mode 100755"),
  lines("diff --git a/a b b/c d", "similarity index 100%", "rename from a b", "rename to c d"),
  lines("diff --git a/n b/n", "new file mode 120000", "index 0000000..2e65efe", "--- /dev/null", "+++ b/n") +
    lines("@@ -0,0 +1 @@", "+a", "\\ No newline at end of file"),
  lines(
    `From ${"a".repeat(40)} Mon Sep 17 00:00:00 2001`,
    "Subject: [PATCH] x",
    "",
    "- a list",
    "---",
    " f | 1 +",
    "",
  ) + lines("diff --git a/f b/f", "--- a/f", "+++ b/f", "@@ -3,0 +4 @@ def f(self):", "+        pass", "-- ", "2.47.0"),
];
const TOKENS = [
  ...new Set(SAMPLES.flatMap((sample) => sample.split(/(?<=\n)/))),
  " ",
  "\t",
  "\n",
  "\r",
  "\r\n",
  "+",
  "-",
  "\\",
  '"',
  "@@",
  "***",
  "```\n",
  "/",
  "0",
  "9".repeat(20),
  BOM,
  "\0",
  "Only in a: b\n",
  "Binary files a and b differ\n",
  "File a while file b\n",
  "copy from f\n",
  "copy to g\n",
];

/** What happens to a whole patch on its way, and must not change its meaning. */
const JOURNEYS = {
  none: (text) => text,
  fenced: (text) => `Here it is:\n\n\`\`\`diff\n${text}\`\`\`\n\nThat should do.\n`,
  indented: (text) => text.replace(/[^\n]*\n/g, "    $&"),
  crlf: (text) => text.replaceAll("\n", "\r\n"),
  bom: (text) => BOM + text,
};

const blobOf = (content) => createHash("sha1").update(`blob ${content.length}\0${content}`, "latin1").digest("hex");

/** By another implementation than Palyra's own. */
function diffOf([before, after], format, context) {
  const { hunks } = structuredPatch("f", "f", before, after, "", "", { context });
  const range = (start, count) => `${count === 0 ? start - 1 : start},${count}`;
  const body = hunks.flatMap(({ oldStart, oldLines, newStart, newLines, lines: changed }) => [
    format === "envelope" ? "@@" : `@@ -${range(oldStart, oldLines)} +${range(newStart, newLines)} @@`,
    ...changed,
  ]);
  if (format === "envelope") return envelope(...body);
  const index = `index ${blobOf(before).slice(0, 7)}..${blobOf(after).slice(0, 7)} 100644`;
  return (format === "git" ? lines("diff --git a/f b/f", index) : "") + unified(...body);
}

const pairs = contentPairs.filter(([before, after]) => before !== after);

const faithful = fc.record({
  pair: pairs,
  format: fc.constantFrom("git", "plain"),
  context: fc.nat(4),
  journey: fc.constantFrom(...Object.keys(JOURNEYS)),
});

function checkFaithful({ pair: [before, after], format, context, journey }) {
  // Without git's hashes, it takes context to show that an odd line ending or a repeated line is meant.
  const isProvable = format === "git" || (context > 0 && !after.includes("\xEF\xBF\xBD"));
  const text = JOURNEYS[journey](diffOf([before, after], isProvable ? format : "git", context));
  assert.equal(patch(before, text), after);
}

const generated = fc
  .tuple(pairs, fc.constantFrom("git", "plain", "envelope"), fc.nat(3))
  .map(([pair, format, context]) => [pair[0], diffOf(pair, format, context)]);
const damaged = fc
  .oneof(generated, fc.constantFrom(...SAMPLES.map((sample) => [CODE, sample])))
  .chain(([before, text]) =>
    fc.record({
      before: fc.oneof(fc.constant(before), mutated(fc.constant(before), TOKENS)),
      text: fc.oneof({ arbitrary: mutated(fc.constant(text), TOKENS), weight: 4 }, fc.constant(text)),
      inFile: stretches(STRETCHED_BYTES),
      inPatch: stretches(STRETCHED_BYTES),
    }),
  );

function checkDamaged({ before, text, inFile, inPatch }) {
  const file = bytes(stretched(before, inFile)).toString("latin1");
  const changes = unlessRefused(() => parsePatch(bytes(stretched(text, inPatch)))) ?? [];
  for (const { path } of changes) assert.match(path, /^[^\0]+$/);
  // Each is tried on the same large file, so a thousand copies of one would only time that.
  for (const content of new Map(changes.map((change) => [JSON.stringify(change.content), change.content])).values()) {
    const after = content && unlessRefused(() => edit(file, content));
    if (after === undefined) continue;
    const removed = content.hunks.flatMap((hunk) => hunk.lines).filter(({ role }) => role === "removed");
    assert.ok(countLost(file, after) <= removed.length, "a line that the patch does not remove is gone");
  }
}

/** How many lines with text in them `after` lacks. The BOM and the last line's ending belong to the file. */
function countLost(before, after) {
  const linesOf = (content) => content.replaceAll(BOM, "").replaceAll("\r", "").split("\n").filter(Boolean);
  const left = new Map();
  for (const line of linesOf(before)) left.set(line, (left.get(line) ?? 0) + 1);
  for (const line of linesOf(after)) left.set(line, (left.get(line) ?? 0) - 1);
  return [...left.values()].reduce((sum, count) => sum + Math.max(count, 0), 0);
}

export const patches = () => [
  { name: "a true diff gives the new bytes", cases: faithful, check: checkFaithful, share: 1 },
  { name: "a damaged patch is refused, or loses no other line", cases: damaged, check: checkDamaged, share: 3 },
];
