import type { CallItem, PromptItem, ReplyItem } from "../../../core/schema/transcript.ts";
import type { Paint } from "../theme.ts";

/** A command that the user ran with `!`. It is not in the journal. */
export type OwnCommand = { type: "own" } & Pick<CallItem, "text" | "status" | "output" | "problem">;

/** One thing in the transcript. Its text is as it came, and is made printable when it is drawn. */
export type Entry =
  | PromptItem
  | Pick<ReplyItem, "type" | "parts">
  | CallItem
  | OwnCommand
  | { type: "note"; text: string; paint: Paint };
