import * as z from "zod";
import { choice } from "../../base/choice.ts";
import { REWIND_SCOPES } from "../events.ts";
import { FilePreview } from "../file-preview.ts";

/** Its paths are relative to the workspace, with `/`. */
export const TouchedFile = FilePreview.pick({
  path: true,
  operation: true,
  moved_from: true,
  before_sha256: true,
  after_sha256: true,
});
export type TouchedFile = z.infer<typeof TouchedFile>;

export const PatchResult = z.object({
  /** Null where nothing was written. */
  id: z.string().nullable(),
  /** Of the patch's text, so null for an undo. */
  patch_sha256: z.string().nullable(),
  dry_run: z.boolean(),
  rollback_performed: z.boolean(),
  files_touched: z.array(TouchedFile),
  notes: z.array(z.string()),
  /** What a dry run would write. */
  diff: z.array(FilePreview).optional(),
});
export type PatchResult = z.infer<typeof PatchResult>;

/** Something that an undo does not take back: a path, a ref, or a step such as `git push`. */
export const Gap = z.object({ what: z.string(), why: z.string() });
export type Gap = z.infer<typeof Gap>;

/** `before` and `after` are object ids, or for HEAD the branch that it is on. A stash entry is listed as `refs/stash`. */
export const TouchedRef = z.object({ ref: z.string(), before: z.string().nullable(), after: z.string().nullable() });
export type TouchedRef = z.infer<typeof TouchedRef>;

export const TouchedGit = z.object({
  refs_touched: z.array(TouchedRef),
  /** The paths of index entries, relative to the repository. */
  index_touched: z.array(z.string()),
});
export type TouchedGit = z.infer<typeof TouchedGit>;

export const UndoResult = PatchResult.extend({
  ...TouchedGit.shape,
  /** The files that were left as they are, since somebody else has changed them, or may have. */
  skipped: z.array(z.string()),
  /** Those, and all else that was not undone. */
  not_undone: z.array(Gap),
});
export type UndoResult = z.infer<typeof UndoResult>;

export const doubtOptions = {
  /** Leave the files that somebody else has changed, or may have, and undo the others. */
  skip_changed: z.boolean().default(false),
  /** Also undo the changes that may have been a command's or somebody else's. */
  all: z.boolean().default(false),
};
export type DoubtOptions = z.infer<z.ZodObject<typeof doubtOptions>>;

export const undoOptions = { dry_run: z.boolean().default(false), ...doubtOptions };
export type UndoOptions = z.infer<z.ZodObject<typeof undoOptions>>;

/** The point just before a run, which the session can be rewound to. Its id is the run's. */
export const Checkpoint = z.object({
  id: z.string(),
  created_at: z.string(),
  /** The start of the run's prompt. */
  prompt: z.string(),
  /** How many files the run changed. */
  file_count: z.number(),
  undone: z.boolean(),
  /** Whether the model is still sent this run. */
  in_conversation: z.boolean(),
});
export type Checkpoint = z.infer<typeof Checkpoint>;

export const RewindRequest = z.object({
  /** A checkpoint. Without it, that of the last run in the conversation. */
  to: z.string().optional(),
  what: choice(REWIND_SCOPES).default("both"),
  ...undoOptions,
});
export type RewindRequest = z.infer<typeof RewindRequest>;

export const Rewind = z.object({
  /** The session's. */
  id: z.string(),
  to: z.string(),
  prompt: z.string(),
  what: z.enum(REWIND_SCOPES),
  dry_run: z.boolean(),
  runs_forgotten: z.number(),
  files: UndoResult.nullable(),
});
export type Rewind = z.infer<typeof Rewind>;
