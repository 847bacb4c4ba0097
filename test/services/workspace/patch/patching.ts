import assert from "node:assert/strict";
import fc from "fast-check";
import { applyContentEdit } from "../../../../core/services/workspace/patch/apply.ts";
import { parsePatch } from "../../../../core/services/workspace/patch/parse.ts";

// Contents and patches in these tests have one character for each byte, so that they can hold any encoding.
export const bytes = (content) => Buffer.from(content, "latin1");
export const utf8 = (text) => Buffer.from(text).toString("latin1");
export const BOM = utf8("\uFEFF");
export const lines = (...all) => all.map((line) => `${line}\n`).join("");

export const envelope = (...body) => lines("*** Begin Patch", "*** Update File: f", ...body, "*** End Patch");
export const unified = (...body) => lines("--- a/f", "+++ b/f", ...body);

export const edit = (before, content) => applyContentEdit(bytes(before), content, "f").toString("latin1");
export const replace = (before, oldText, newText, all = false) =>
  edit(before, { type: "replace", oldText, newText, all });
export const rewrite = (before, text) => edit(before, { type: "rewrite", text });

export function patch(before, text) {
  const edits = parsePatch(bytes(text));
  assert.equal(edits.length, 1);
  return edit(before, edits[0].content);
}

const TEXTS = [
  "a",
  "a",
  "a",
  "b",
  "",
  " ",
  "\ta",
  "a ",
  "- ",
  "-- a",
  "++ b",
  "@@",
  "\\ x",
  "caf\xE9",
  "\r",
  `${BOM}a`,
  utf8("\uFFFD"),
];
const line = fc.tuple(fc.constantFrom(...TEXTS), fc.constantFrom("\n", "\n", "\r\n")).map((parts) => parts.join(""));
const step = fc.tuple(line, fc.constantFrom("removed", "added", ...Array(10).fill("kept")));
const lastLine = fc.constantFrom("", "", "", "a", "b\r");

/** An old and a new content: repetitive, and full of what patch syntax and text handling trip over. */
export const contentPairs = fc
  .tuple(fc.array(step, { maxLength: 50, size: "max" }), lastLine, lastLine)
  .map(([steps, ...lastLines]) =>
    ["added", "removed"].map((without, side) => {
      const kept = steps.filter(([, fate]) => fate !== without);
      return kept.map(([text]) => text).join("") + lastLines[side];
    }),
  );
