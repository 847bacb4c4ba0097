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
