import type { Bytes, PatchLine } from "./lines.ts";

/** One run of changed lines in a patch, as its author wrote it. */
export interface PatchHunk {
  /** The 1-based line where the author says that it starts. A hint: it is often wrong. */
  line?: number;
  /** Lines to find first, in order, such as a function's heading. */
  anchors: Bytes[];
  lines: PatchLine[];
  endsFile?: boolean;
  /** The patch ended before the hunk had as many lines as its header counts. */
  endsEarly?: boolean;
}

/** Git's abbreviated hashes of a file's content, from a diff's `index` line. Models make them up. */
export interface BlobIds {
  before: string;
  after: string;
}

/** How a file's new content follows from its old. */
export type ContentEdit =
  | { type: "hunks"; hunks: PatchHunk[]; blobs?: BlobIds }
  | { type: "replace"; oldText: string; newText: string; all: boolean }
  /** Whole new text, fitted to the line endings and BOM that the file has. */
  | { type: "rewrite"; text: string };

export type GitMode = "100644" | "100755" | "120000";

/** What a patch asks for one file. Paths are as written, less git's `a/` and `b/`. */
export interface FileEdit {
  operation: "create" | "update" | "delete" | "copy";
  /** Where the file is afterwards; for a delete, where it was. */
  path: string;
  /** Where a moved or copied file comes from. */
  from?: string;
  /**
   * Numbers the commits of a git diff. Git reads `from` in the tree as it was before the first edit of the same
   * commit, so two files can swap names. Without a number, `from` is read as the edits before this one left it.
   */
  commit?: number;
  /** Set when the patch gives a file a mode, and on every edit of a symlink's target. */
  mode?: GitMode;
  /** Absent when only the name or mode changes. On a delete, the content that the author expects to remove. */
  content?: ContentEdit;
}
