import { isUtf8 } from "node:buffer";
import { PalyraError } from "../../../base/errors.ts";
import { applyHunks } from "./apply-hunks.ts";
import type { ContentEdit } from "./edit.ts";
import { AlreadyApplied } from "./errors.ts";
import { asHunkLines, fitLines } from "./fit/fit.ts";
import { assertFewEnoughLines, BOM, type Bytes, fromText, lastEnding, splitLines, withoutBom } from "./lines.ts";
import { asRead, REPLACEMENT_CHARACTER } from "./match/match-levels.ts";
import { replaceText } from "./replace.ts";
import { applyVerbatim, isBlob } from "./verbatim.ts";

type HunksEdit = Extract<ContentEdit, { type: "hunks" }>;

/** As far into a file as git looks for the NUL that marks it as binary. */
const SNIFFED_BYTES = 8000;

/**
 * A file's content after an edit. `before` is empty for a new file, and `name` opens error messages.
 * Throws `AlreadyApplied` if the file already has the change.
 */
export function applyContentEdit(before: Buffer, edit: ContentEdit, name: string): Buffer {
  const content = before.toString("latin1");
  const proven = edit.type === "hunks" ? provenResult(content, edit) : undefined;
  if (proven !== undefined) return Buffer.from(proven, "latin1");

  requireText(content, name);
  assertFewEnoughLines(content, name);
  const texts = edit.type === "replace" ? [edit.oldText, edit.newText] : edit.type === "rewrite" ? [edit.text] : [];
  for (const text of texts) assertFewEnoughLines(text, `The text for ${name}`);
  const result = editText(content, edit, name);
  if (result === content && content !== "") {
    throw new AlreadyApplied(`${name}: this text is already there. The file keeps its own line endings and BOM.`);
  }
  if (result.includes(REPLACEMENT_CHARACTER) && !content.includes(REPLACEMENT_CHARACTER) && !isUtf8(before)) {
    throw new PalyraError(
      "precondition",
      `${name} is not UTF-8, and the new text has U+FFFD in a place where the bytes that it stands for are unknown. ` +
        "Keep such characters where they were, or write the ones that are meant.",
    );
  }
  return Buffer.from(result, "latin1");
}

/** Git's hash of the result proves that each byte is meant, line endings too, and that the file was not yet patched. */
function provenResult(content: Bytes, { hunks, blobs }: HunksEdit): Bytes | undefined {
  if (hunks.length === 0) return content;
  if (!blobs) return undefined;
  const result = applyVerbatim(content, hunks);
  return result !== undefined && isBlob(result, blobs.after) ? result : undefined;
}

function editText(content: Bytes, edit: ContentEdit, name: string): Bytes {
  switch (edit.type) {
    case "hunks":
      return patchText(content, edit, name);
    case "replace":
      return replaceText(content, { old: fromText(edit.oldText), fresh: fromText(edit.newText), all: edit.all }, name);
    case "rewrite":
      return rewriteText(content, fromText(edit.text));
  }
}

function patchText(content: Bytes, { hunks, blobs }: HunksEdit, name: string): Bytes {
  if (!blobs) return applyHunks(content, hunks, name, false);
  // With core.autocrlf, git hashes a CRLF file as if it had LF.
  const is = (bytes: Bytes, id: string): boolean => isBlob(bytes, id) || isBlob(bytes.replaceAll("\r\n", "\n"), id);
  const isUnpatched = !isBlob(content, blobs.after) && is(content, blobs.before);
  if (!isUnpatched && is(content, blobs.after) && blobs.before !== blobs.after) {
    throw new AlreadyApplied(`${name}: this change is already there.`);
  }
  const result = applyHunks(content, hunks, name, isUnpatched);
  if (isUnpatched && hunks.at(-1)?.endsEarly && !is(result, blobs.after)) {
    throw new PalyraError("invalid", `${name}: the patch is cut off in hunk ${hunks.length}. Send all of it.`);
  }
  return result;
}

function rewriteText(content: Bytes, text: Bytes): Bytes {
  if (content === "") return text;
  const body = withoutBom(content);
  const bom = body !== content || text.startsWith(BOM) ? BOM : "";
  const comparable = (bytes: Bytes): Bytes[] => splitLines(bytes.replaceAll("\r\n", "\n"));
  if (!body.includes("\n") && !text.includes(REPLACEMENT_CHARACTER)) return bom + withoutBom(text);
  const edit = asHunkLines(comparable(asRead(body)), comparable(withoutBom(text)));
  return bom + fitLines(edit, splitLines(body), { ending: lastEnding(body) }).join("");
}

function requireText(content: Bytes, name: string): void {
  if (/^(\xFF\xFE|\xFE\xFF)/.test(content)) {
    throw new PalyraError(
      "unsupported",
      `${name} is UTF-16, which cannot be edited as text. Convert it to UTF-8 first.`,
    );
  }
  if (content.slice(0, SNIFFED_BYTES).includes("\0")) {
    throw new PalyraError(
      "unsupported",
      `${name} is a binary file, which cannot be edited as text. Use a tool for its format.`,
    );
  }
}
