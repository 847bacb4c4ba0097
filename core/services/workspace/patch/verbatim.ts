import { createHash } from "node:crypto";
import type { PatchHunk } from "./edit.ts";
import type { Bytes } from "./lines.ts";

/** Applies hunks as git does, byte for byte at their stated lines, if all of them fit there. */
export function applyVerbatim(content: Bytes, hunks: PatchHunk[]): Bytes | undefined {
  let result = "";
  let offset = 0;
  let lineNumber = 1;
  for (const { line, lines } of hunks) {
    if (line === undefined || line < lineNumber) return undefined;
    const untouched = offset;
    for (; lineNumber < line; lineNumber++) {
      offset = content.indexOf("\n", offset) + 1;
      if (offset === 0) return undefined;
    }
    result += content.slice(untouched, offset);
    for (const { role, bytes } of lines) {
      if (role !== "removed") result += bytes;
      if (role === "added") continue;
      if (!content.startsWith(bytes, offset)) return undefined;
      offset += bytes.length;
      lineNumber++;
    }
  }
  return result + content.slice(offset);
}

/** Whether git's hash of the content, in either kind of repository, starts with `id`. */
export function isBlob(content: Bytes, id: string): boolean {
  return ["sha1", "sha256"].some((algorithm) =>
    createHash(algorithm).update(`blob ${content.length}\0`).update(content, "latin1").digest("hex").startsWith(id),
  );
}
