import * as z from "zod";
import { choice } from "../../base/choice.ts";
import { REWIND_SCOPES } from "../events.ts";
import { undoOptions, UndoResult } from "./result.ts";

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
