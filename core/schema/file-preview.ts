import * as z from "zod";

/** One hunk of a planned change, as the user sees it. `lines` start with " ", "-", "+" or "\", as in a unified diff. */
export const DiffHunk = z.object({
  id: z.string(),
  old_start: z.number(),
  old_lines: z.number(),
  new_start: z.number(),
  new_lines: z.number(),
  lines: z.array(z.string()),
});
export type DiffHunk = z.infer<typeof DiffHunk>;

/** What a plan would do to one file: shown before it is approved, and stored with the approval. */
export const FilePreview = z.object({
  /** Keeps this file's whole change, where a decision keeps only part of a plan. */
  id: z.string(),
  /** Absolute, under the workspace root as the user spells it. */
  path: z.string(),
  operation: z.enum(["create", "update", "delete", "move"]),
  moved_from: z.string().nullable(),
  before_sha256: z.string().nullable(),
  after_sha256: z.string().nullable(),
  /** What the hunks cannot show, such as "mode 644 to 755" or "binary". */
  remark: z.string().optional(),
  hunks: z.array(DiffHunk),
  /** Both whole texts, for small text files only. */
  texts: z.object({ before: z.string().nullable(), after: z.string() }).optional(),
});
export type FilePreview = z.infer<typeof FilePreview>;

export interface DiffLine {
  kind: "heading" | "range" | "added" | "removed" | "context";
  text: string;
}

const KINDS: Record<string, DiffLine["kind"]> = { "+": "added", "-": "removed" };

/** A file's change as a unified diff, under a heading that names it from `root`. */
export function diffLines(file: FilePreview, root: string): DiffLine[] {
  const hunks = file.hunks.flatMap(({ old_start, old_lines, new_start, new_lines, lines }): DiffLine[] => [
    { kind: "range", text: `@@ -${old_start},${old_lines} +${new_start},${new_lines} @@` },
    ...lines.map((line) => ({ kind: KINDS[line.charAt(0)] ?? "context", text: line.replace(/\r$/, "") })),
  ]);
  return [{ kind: "heading", text: diffHeading(file, root) }, ...hunks];
}

export function diffHeading({ operation, moved_from, path, remark }: FilePreview, root: string): string {
  // The viewer runs this in a browser, which has no `node:path`.
  const separator = root.startsWith("/") ? "/" : "\\";
  const folder = root.endsWith(separator) ? root : root + separator;
  const short = (whole: string): string => (whole.startsWith(folder) ? whole.slice(folder.length) : whole);
  return `${operation} ${moved_from ? `${short(moved_from)} -> ` : ""}${short(path)}${remark ? ` (${remark})` : ""}`;
}
