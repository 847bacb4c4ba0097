import type { Markdown } from "@earendil-works/pi-tui";
import type { EventOf, Prompt } from "../../../core/schema/events.ts";
import type { Paint } from "../theme.ts";

/** Names the resource that tells the model of a `!command`. */
export const OWN_OUTPUT_URI = "shell:output";

export interface ToolEntry extends Pick<EventOf<"tool.proposed">, "title" | "input" | "action" | "approval_required"> {
  type: "tool";
  output: string;
  /** The user ran it, with `!`. */
  own?: "running" | "ended";
  /** A subagent made it. */
  nested?: boolean;
  /** Why it did not complete. */
  problem?: string;
}

/** One thing in the transcript. Its text is as it came, and is made printable when it is drawn. */
export type Entry =
  | { type: "prompt"; prompt: Prompt }
  | { type: "text"; text: string; markdown?: Markdown; isPlain?: boolean }
  | { type: "thinking"; text: string }
  | { type: "note"; text: string; paint: Paint }
  | ToolEntry;
