import * as z from "zod";
import { excerpt } from "../base/text.ts";
import { type Cursor, type Prompt, PromptPart } from "./events.ts";
import { Text } from "./variants.ts";

/** About twice the largest context window. */
export const MAX_PROMPT_LENGTH = 8 * 1024 * 1024;
export const PROMPT_TOO_LONG = "it is over the limit of 8 MiB; save it as a file and name that";

const TITLE_LENGTH = 80;

export const PromptInput = z
  .array(z.union([PromptPart, z.object({ type: z.literal("image"), data: z.string() })]))
  .refine((parts) => parts.some((part) => part.type !== "text" || part.text.trim()), "it is empty")
  .refine(
    (parts) => parts.reduce((sum, part) => sum + ("text" in part ? part.text.length : 0), 0) <= MAX_PROMPT_LENGTH,
    PROMPT_TOO_LONG,
  );

/** An image's type is read from its bytes, so it need not be given. */
export type PromptInput = z.input<typeof PromptInput>;

/** Commands that Palyra runs itself, to verify a change. */
export const Checks = z.array(Text).max(10);

export const RunRequest = z.object({
  session_id: z.string(),
  /** `provider/model`, for this run only. */
  model: z.string().optional(),
  /** Nobody is chatting, so having no model is an error rather than a reason for the offline stand-in. */
  headless: z.boolean().default(false),
  /** A script sends the prompt, so a denied call or a failed slash command shows in the outcome. `headless` implies it. */
  scripted: z.boolean().default(false),
  /** How long an approval stays open. Without it, until it is answered or the run ends. */
  approval_wait_ms: z
    .int()
    .min(0)
    .max(2 ** 31 - 1)
    .optional(),
  /** The run fails unless these pass on a clean copy with its changes. */
  verify: Checks.default([]),
});
export type RunRequest = z.input<typeof RunRequest> & { prompt: PromptInput };

export interface StartedRun {
  run_id: string;
  /** Watch from here to see all of the run. */
  cursor: Cursor;
}

export function titleOf(prompt: Prompt): string {
  const typed = prompt.map((part) => (part.type === "text" ? part.text : "")).join(" ");
  // Some clients put a link in place of the typed mention, and some beside it.
  const wordsOf = (part: PromptPart): string => {
    if (part.type === "text") return part.text;
    return part.type === "link" && !typed.includes(part.name) ? part.name : "";
  };
  return excerpt(prompt.map(wordsOf).join(" "), TITLE_LENGTH) || "Attachment";
}

/** Names the resource that tells the model of a `!command`. */
export const OWN_OUTPUT_URI = "shell:output";
