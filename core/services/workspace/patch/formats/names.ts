import { isUtf8 } from "node:buffer";
import { type Bytes, quote, trimmed } from "../lines.ts";
import type { PatchReader } from "./reader.ts";

/** What a "---" or "+++" line says. */
export interface Side {
  name: Bytes;
  isNull: boolean;
  /** `diff -N` gives a missing file the first moment of 1970. */
  isDatedZero: boolean;
}

const LONGEST_HEADER = 10_000;
const QUOTED = /^"((?:[^"\\]|\\.)*)"/;
const ESCAPES: Record<string, string> = { a: "\x07", b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" };
const TIMESTAMP = / (\d{4}-\d\d-\d\d \d\d:\d\d|[A-Z][a-z]{2} [A-Z][a-z]{2} [ \d]\d \d\d:\d\d)/;
const LABEL = / \((original|old|before|modified|updated|new|after|fixed)\)$/i;
const BACKUP = /(\.(orig|original|old|bak|new|modified|fixed|tmp)|~)$/;

/** Takes the current line, less its keyword. */
export function takeHeader(reader: PatchReader, keyword: string): Bytes {
  if (reader.peek().length > LONGEST_HEADER) throw reader.unexpected("is too long to name a file.");
  return reader.take().slice(keyword.length).replace(/\r$/, "");
}

/** Reads a name that git or diff may have put in quotes, with C's escapes. */
export function unquote(name: Bytes): Bytes {
  const inner = name.length > LONGEST_HEADER ? undefined : QUOTED.exec(name)?.[1];
  if (inner === undefined) return name;
  return inner.replace(/\\([0-3][0-7]{2}|.)/g, (_, escape: string) =>
    escape.length === 3 ? String.fromCharCode(parseInt(escape, 8)) : (ESCAPES[escape] ?? escape),
  );
}

export function toPath(reader: PatchReader, name: Bytes, lineNumber: number): string {
  const bytes = Buffer.from(name, "latin1");
  if (name === "" || name.includes("\0")) throw reader.error("a file's name is missing or unreadable.", lineNumber);
  if (!isUtf8(bytes)) {
    throw reader.error(
      `the name ${quote(name)} is not UTF-8. Change that file another way.`,
      lineNumber,
      "unsupported",
    );
  }
  return bytes.toString();
}

export function parseSide(header: Bytes): Side {
  const text = header.replace(/^ +/, "");
  const tab = text.indexOf("\t");
  const end = QUOTED.exec(text)?.[0].length ?? (tab >= 0 ? tab : (TIMESTAMP.exec(text)?.index ?? text.length));
  // Git puts a tab after a name with spaces, so spaces before a tab are the name's own.
  const name = unquote(end === tab ? text.slice(0, end) : trimmed(text.slice(0, end)));
  return { name, isNull: name === "/dev/null", isDatedZero: end < text.length && Date.parse(text.slice(end)) === 0 };
}

/** The file in "diff --git a/NAME b/NAME", where nothing but their likeness shows where one name ends. */
export function nameInGitHeader(names: Bytes): Bytes | undefined {
  const quoted = QUOTED.exec(names)?.[0];
  const next = (from: number): number => (names.startsWith('"') ? -1 : names.indexOf(" ", from));
  for (let space = quoted?.length ?? next(0); space >= 0; space = next(space + 1)) {
    const [left, right] = [unquote(names.slice(0, space)), unquote(names.slice(space + 1))];
    if (left === right) return left;
    if (left.includes("/") && right.includes("/") && withoutPrefix(left) === withoutPrefix(right)) {
      return withoutPrefix(left);
    }
  }
  return undefined;
}

/** The one file that a "---" and a "+++" line both mean, if there is one. */
export function nameInSides(before: Side, after: Side, dialect: "git" | "plain"): Bytes | undefined {
  if (before.isNull && after.isNull) return undefined;
  if (before.isNull) return after.name.replace(/^b\//, "");
  if (after.isNull) return before.name.replace(/^a\//, "");

  const isPrefixed = before.name.startsWith("a/") && after.name.startsWith("b/");
  const [left, right] = isPrefixed
    ? [withoutPrefix(before.name), withoutPrefix(after.name)]
    : [before.name, after.name];
  if (left === right || left === right.replace(BACKUP, "")) return left;
  if (right === left.replace(BACKUP, "")) return right;
  if (left.replace(LABEL, "") === right.replace(LABEL, "")) return left.replace(LABEL, "");
  if (isPrefixed) return undefined;
  if (dialect === "git") return withoutPrefix(left) === withoutPrefix(right) ? withoutPrefix(left) : undefined;
  return sharedTail(left, right);
}

function withoutPrefix(name: Bytes): Bytes {
  return name.slice(name.indexOf("/") + 1);
}

/** The path inside the two folders that `diff -r` compared. */
function sharedTail(left: Bytes, right: Bytes): Bytes | undefined {
  const [leftParts, rightParts] = [left.split("/"), right.split("/")];
  let count = 0;
  while (count < leftParts.length && leftParts.at(-1 - count) === rightParts.at(-1 - count)) count++;
  return count > 0 ? leftParts.slice(-count).join("/") : undefined;
}
