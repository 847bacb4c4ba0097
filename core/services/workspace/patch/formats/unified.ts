import type { BlobIds, FileEdit, GitMode, PatchHunk } from "../edit.ts";
import { type Bytes, quote, trimmed } from "../lines.ts";
import { readHunks, skipProse, startsCommit, type Surroundings } from "./hunk.ts";
import { nameInGitHeader, nameInSides, parseSide, type Side, takeHeader, toPath, unquote } from "./names.ts";
import type { PatchReader } from "./reader.ts";

/** One file's part of a diff, as written. */
interface Section {
  lineNumber: number;
  /** What follows "diff --git". */
  gitNames: Bytes | undefined;
  /** Git's extended headers, such as "rename from", by keyword. */
  fields: Map<string, Bytes>;
  sides: [Side, Side] | undefined;
  isBinary: boolean;
  hunks: PatchHunk[];
  complete: boolean;
}

const GIT_HEADER = "diff --git ";
const FIELD = /^((?:old|new|new file|deleted file) mode|(?:rename|copy) (?:from|to)|(?:(?:dis)?similarity )?index) /;
const INDEX = /^([0-9a-f]{4,64})\.\.([0-9a-f]{4,64})(?: (\d+))?/;
const EMPTY_BLOBS = /^(e69de29|473a0f4)/;

export function readUnified(reader: PatchReader): FileEdit[] {
  const edits: FileEdit[] = [];
  let surroundings: Surroundings = "prose";
  let commit = 0;
  while (!reader.done) {
    const atBareHunk = surroundings !== "message" && reader.atSides() && /^[ +-]/.test(reader.peek(2));
    if (reader.peek().startsWith(GIT_HEADER) || reader.atNamePair() || atBareHunk) {
      const section = readSection(reader);
      const edit = toEdit(reader, section);
      if (section.gitNames !== undefined) edit.commit = commit;
      edits.push(edit);
      surroundings = section.complete ? "prose" : "hunk";
    } else {
      if (startsCommit(reader.peek()) || /^[0-9a-f]{7,64} /.test(reader.peek())) commit++;
      surroundings = skipProse(reader, surroundings);
    }
  }
  return edits;
}

function readSection(reader: PatchReader): Section {
  const lineNumber = reader.lineNumber;
  const gitNames = reader.peek().startsWith(GIT_HEADER) ? takeHeader(reader, GIT_HEADER) : undefined;
  const fields = new Map<string, Bytes>();
  for (let field = FIELD.exec(reader.peek()); field?.[1]; field = FIELD.exec(reader.peek())) {
    fields.set(field[1], takeHeader(reader, field[0]));
  }
  const isBinary = /^(GIT binary patch|Binary files )/.test(reader.peek());
  const takeSide = (): Side => parseSide(takeHeader(reader, "--- "));
  const sides: Section["sides"] = reader.atSides() ? [takeSide(), takeSide()] : undefined;
  reader.skipBlankLines();
  const isNewFile = fields.has("new file mode") || sides?.[0].isNull === true;
  const { hunks, complete } = readHunks(reader, gitNames === undefined ? "plain" : "git", isNewFile);
  return { lineNumber, gitNames, fields, sides, isBinary, hunks, complete };
}

function toEdit(reader: PatchReader, section: Section): FileEdit {
  const { lineNumber, fields, hunks } = section;
  const edit: FileEdit = { operation: operationOf(section), ...pathsOf(reader, section) };
  if (section.isBinary) {
    const problem = `${edit.path} is a binary file, and a patch can change only text. Leave it out, and copy it instead.`;
    throw reader.error(problem, lineNumber, "unsupported");
  }

  const [, before, after, keptMode] = INDEX.exec(fields.get("index") ?? "") ?? [];
  const blobs: BlobIds | undefined = before && after ? { before, after } : undefined;
  const parseMode = (text: Bytes | undefined): GitMode | undefined =>
    text === undefined ? undefined : toMode(reader, text, edit.path, lineNumber);
  const oldMode = parseMode(fields.get("deleted file mode") ?? fields.get("old mode") ?? keptMode);
  const mode = parseMode(fields.get("new file mode") ?? fields.get("new mode"));
  if (mode ?? oldMode === "120000") edit.mode = mode ?? oldMode;

  if (edit.operation === "create") {
    const lacksLines =
      hunks.length === 0 ? !EMPTY_BLOBS.test(after ?? "") : hunks[0]?.endsEarly && !reader.endsWithNewline;
    if (blobs && lacksLines) throw reader.error(`the new file ${edit.path} is cut off. Send all of it.`, lineNumber);
    edit.content = { type: "hunks", hunks };
  } else if (hunks.length > 0) {
    edit.content = blobs ? { type: "hunks", hunks, blobs } : { type: "hunks", hunks };
  } else if (edit.operation === "delete") {
    if (EMPTY_BLOBS.test(before ?? "")) edit.content = { type: "hunks", hunks };
  } else if (before !== after || (edit.from === undefined && mode === undefined)) {
    throw reader.error(`no changed lines follow for ${edit.path}. Add its hunks, or leave the file out.`, lineNumber);
  }
  return edit;
}

function operationOf({ fields, sides, hunks }: Section): FileEdit["operation"] {
  const isMissing = (side: Side | undefined, onlyRole: string): boolean =>
    side !== undefined &&
    (side.isNull || (side.isDatedZero && hunks.every(({ lines }) => lines.every(({ role }) => role === onlyRole))));
  if (fields.has("new file mode") || isMissing(sides?.[0], "added")) return "create";
  if (fields.has("deleted file mode") || isMissing(sides?.[1], "removed")) return "delete";
  return fields.has("copy from") ? "copy" : "update";
}

function pathsOf(reader: PatchReader, section: Section): Pick<FileEdit, "path" | "from"> {
  const { lineNumber, gitNames, fields, sides } = section;
  const from = fields.get("rename from") ?? fields.get("copy from");
  const to = fields.get("rename to") ?? fields.get("copy to");
  if (from !== undefined || to !== undefined) {
    return {
      path: toPath(reader, unquote(to ?? ""), lineNumber),
      from: toPath(reader, unquote(from ?? ""), lineNumber),
    };
  }

  const inHeader = gitNames === undefined ? undefined : nameInGitHeader(gitNames);
  const agrees = inHeader !== undefined && (sides ?? []).every((side) => side.isNull || side.name.endsWith(inHeader));
  if (inHeader !== undefined && !agrees) {
    throw reader.error(`the "---" and "+++" lines below name another file than ${quote(inHeader)}.`, lineNumber);
  }
  const name = inHeader ?? (sides && nameInSides(...sides, gitNames === undefined ? "plain" : "git"));
  if (name !== undefined) return { path: toPath(reader, name, lineNumber) };
  const names = sides ? `${quote(sides[0].name)} and ${quote(sides[1].name)}` : quote(gitNames ?? "");
  throw reader.error(
    `cannot tell which file is meant by ${names}. Give the same name twice or, to move a file, use git's ` +
      '"rename from" and "rename to" lines.',
    lineNumber,
  );
}

function toMode(reader: PatchReader, text: Bytes, path: string, lineNumber: number): GitMode {
  const mode = trimmed(text);
  if (mode === "120000") return mode;
  if (/^(100)?[0-7]{3}$/.test(mode)) return parseInt(mode, 8) & 0o100 ? "100755" : "100644";
  if (mode === "160000") {
    const problem = `${path} is a submodule, which a patch cannot change. Leave it out, and use git submodule.`;
    throw reader.error(problem, lineNumber, "unsupported");
  }
  throw reader.error(`${path} has the unknown mode ${quote(mode)}. Use 100644, 100755 or 120000.`, lineNumber);
}
