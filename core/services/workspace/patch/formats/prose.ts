import type { Bytes } from "../lines.ts";
import { atSignature } from "./hunk.ts";
import { ENVELOPE_END, ENVELOPE_FILE, FENCE, MOVE_TO, type PatchReader } from "./reader.ts";

/**
 * Where text that is no part of a file's changes stands. Right after a hunk, a line that starts with "-" may be a
 * removal that got cut off from it. In prose it may be a list item. A commit message or signature may say anything.
 */
export type Surroundings = "hunk" | "prose" | "message";

const COMMIT = /^(From [0-9a-f]{40,64} |commit [0-9a-f]{7,64}\b)/;
const MAIL_HEADER = /^(From|Subject): /;
const HEADER =
  /^(@@|--- \S+(\t|$)|\+\+\+ |diff --git |(rename|copy) (from|to) \S+$|(old|new|new file|deleted file) mode \d)/;

/** What diff and git print in place of changes that they cannot show, each with the way out. */
const UNSHOWN: [RegExp, string][] = [
  [/^(diff --(cc|combined) |\* Unmerged path )/, "is part of a merge. Make the diff against one parent"],
  [/^Only in .*: /, "names a file without its content. Make the diff with -N"],
  [/^Submodule \S+ ([0-9a-f]+\.\.|contains )/, "is about a submodule, which a patch cannot change. Leave it out"],
  [/^(Binary files|Files|Symbolic links) .* differ\r?$/, "is about a file that is not text. Leave it out"],
  [/^File .* while file /, "is about a change of type that diff cannot show. Make the diff with git"],
];

export function startsCommit(line: Bytes): boolean {
  return COMMIT.test(line);
}

/** Passes over one line of text around a patch, unless that would drop a change. */
export function skipProse(reader: PatchReader, surroundings: Surroundings): Surroundings {
  const line = reader.peek();
  if (startsCommit(line) || (MAIL_HEADER.test(line) && surroundings !== "hunk") || atSignature(reader)) {
    reader.take();
    return "message";
  }
  refuseUnreadable(reader, surroundings);
  reader.take();
  return surroundings === "hunk" && (FENCE.test(line) || ENVELOPE_END.test(line)) ? "prose" : surroundings;
}

function refuseUnreadable(reader: PatchReader, surroundings: Surroundings): void {
  const line = reader.peek();
  for (const [pattern, problem] of UNSHOWN) {
    if (pattern.test(line)) throw reader.unexpected(`${problem}.`, "unsupported");
  }
  if (surroundings === "message" && !/^@@ -\d/.test(line)) return;
  const text = line.trimStart();
  const isListItem = surroundings === "prose" && /^[-+] [^ ]/.test(line);
  const isChange = /^[-+]/.test(line) && !/^-{3}/.test(line) && !isListItem;
  if (isChange && surroundings === "hunk") {
    throw reader.unexpected('is cut off from its hunk by a line above it. Start each line with " ", "-" or "+".');
  }
  if (isChange || HEADER.test(text) || ENVELOPE_FILE.test(text) || MOVE_TO.test(text)) {
    throw reader.unexpected(
      "looks like a change, but belongs to no file. Put it under a file's header, in the same format and " +
        "indentation as the rest of the patch, with no other text in between.",
    );
  }
}
