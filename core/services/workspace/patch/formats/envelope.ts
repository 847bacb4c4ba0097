import type { FileEdit } from "../edit.ts";
import { type Bytes, isBlank, trimmed } from "../lines.ts";
import { readHunks, skipProse, type Surroundings } from "./hunk.ts";
import { toPath } from "./names.ts";
import { ENVELOPE_BEGIN, ENVELOPE_END, ENVELOPE_FILE, FENCE, MOVE_TO, type PatchReader } from "./reader.ts";

const HEREDOC = /<<-? ?['"]?(\w+)['"]?\r?$/;

export function readEnvelope(reader: PatchReader): FileEdit[] {
  const edits: FileEdit[] = [];
  // The line that will close the code fence or heredoc that the text is in.
  let closer: Bytes | undefined;
  let surroundings: Surroundings = "prose";
  while (!reader.done) {
    const line = reader.peek();
    if (ENVELOPE_FILE.test(line)) {
      while (ENVELOPE_FILE.test(reader.peek())) edits.push(readFile(reader));
      requireEnd(reader, closer);
      surroundings = "prose";
    } else {
      if (closer !== undefined && line.startsWith(closer)) closer = undefined;
      else closer = HEREDOC.exec(line)?.[1] ?? closer ?? FENCE.exec(line)?.[1];
      surroundings = skipProse(reader, surroundings);
    }
  }
  return edits;
}

function readFile(reader: PatchReader): FileEdit {
  const lineNumber = reader.lineNumber;
  const [, marker = "", name = ""] = ENVELOPE_FILE.exec(reader.take()) ?? [];
  const verb = marker.toLowerCase();
  const path = toPath(reader, bareName(name), lineNumber);
  const edit: FileEdit = { operation: verb === "delete" ? "delete" : "update", path };

  if (verb !== "add") while (!reader.done && reader.peek() === "") reader.take();
  const destination = verb === "update" ? MOVE_TO.exec(reader.peek())?.[1] : undefined;
  if (destination !== undefined) {
    edit.path = toPath(reader, bareName(destination), reader.lineNumber);
    if (edit.path !== path) edit.from = path;
    reader.take();
  }
  if (reader.atNamePair()) {
    reader.take();
    reader.take();
  }

  const { hunks } = readHunks(reader, "envelope", verb === "add");
  if (verb === "add") return { operation: "create", path, content: { type: "hunks", hunks } };
  if (hunks.length > 0) return { ...edit, content: { type: "hunks", hunks } };
  if (verb === "delete" || edit.from !== undefined) return edit;
  throw reader.error(`no changed lines follow for ${path}. Start each line with " ", "-" or "+".`, lineNumber);
}

/** Less the quotes, backticks or closing stars that a model may put around it. */
function bareName(text: Bytes): Bytes {
  return trimmed(text.replace(/ \*{3}[ \t\r]*$/, "")).replace(/^(["'`])(.*)\1$/s, "$2");
}

/** An envelope may lack its last marker only where it plainly was not cut off. */
function requireEnd(reader: PatchReader, closer: Bytes | undefined): void {
  const line = reader.peek();
  if (ENVELOPE_END.test(line) || ENVELOPE_BEGIN.test(line)) return;
  if (!reader.done && trimmed(line) !== closer) {
    throw reader.unexpected(
      line.startsWith("***")
        ? 'is out of place, or not a marker. Use "*** Add File:", "*** Update File:", "*** Move to:" (right under ' +
            'Update File), "*** Delete File:", "*** End of File" and "*** End Patch".'
        : 'is neither a marker nor a line of a hunk. Start each line with " ", "-" or "+", and end with "*** End Patch".',
    );
  }
  let back = -1;
  while (isBlank(reader.peek(back))) back--;
  const last = reader.peek(back);
  if (ENVELOPE_END.test(trimmed(last.slice(1)))) {
    throw reader.error('"*** End Patch" must start its line.', reader.lineNumber + back);
  }
  const awaitsMore = last.startsWith("-") || /^\*{3} *add/i.test(last);
  if (reader.done && (closer !== undefined || !reader.endsWithNewline || awaitsMore)) {
    const problem = 'the patch seems to be cut off here. Send all of it, ending with "*** End Patch".';
    throw reader.error(problem, reader.lineNumber + back);
  }
}
