import { displayPath } from "../../base/paths.ts";
import type { DiffHunk, FilePreview } from "../../schema/file-preview.ts";

/** What stands above a file's hunks in a diff. */
export function headingOf({ operation, moved_from, path, remark }: FilePreview, root: string): string {
  const from = moved_from ? `${displayPath(root, moved_from)} -> ` : "";
  return `${operation} ${from}${displayPath(root, path)}${remark ? ` (${remark})` : ""}`;
}

export function rangeOf(hunk: DiffHunk): string {
  return `@@ -${hunk.old_start},${hunk.old_lines} +${hunk.new_start},${hunk.new_lines} @@`;
}
