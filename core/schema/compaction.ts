import * as z from "zod";
import { count } from "../base/text.ts";
import type { EventOf } from "./events.ts";
import { Usage } from "./model.ts";

/** `limit`: the window was nearly full. `overflow`: the server refused a request as too long. */
export const Trigger = z.enum(["limit", "overflow", "user"]);
export type Trigger = z.infer<typeof Trigger>;

// Places are counted back from the marker, so that they still hold in a branch, whose events have other numbers.

export const Pruning = z.object({
  /** Of the tool results before these last ones, only the first and last few words stay. */
  recent_outputs: z.number(),
  /** The most that any other result, or any context, may take. */
  max_bytes: z.number(),
});
export type Pruning = z.infer<typeof Pruning>;

/** What a summary does not replace: so many of the last prompts and replies, and at least so many prompts. */
export const Kept = z.object({ messages: z.number(), prompts: z.number() });
export type Kept = z.infer<typeof Kept>;

export const Compaction = z.object({
  trigger: Trigger,
  pruning: Pruning,
  /** Absent where pruning was enough. `excerpts`: no model could write it, so it only quotes. */
  summary: z.object({ text: z.string(), source: z.enum(["model", "excerpts"]), kept: Kept }).optional(),
  /** Estimates of the whole request. */
  tokens_before: z.number(),
  tokens_after: z.number(),
  context_window: z.number(),
  /** Of all the requests for the summary. */
  usage: Usage.optional(),
});
export type Compaction = z.infer<typeof Compaction>;

export const CompactionPreview = z.object({
  tokens_before: z.number(),
  /** Without the summary, which is not written yet. */
  tokens_kept: z.number(),
  context_window: z.number(),
  /** Prompts and replies. */
  messages_summarised: z.number(),
  messages_kept: z.number(),
  outputs_shortened: z.number(),
  /** The start of each prompt that stays word for word. */
  prompts_kept: z.array(z.string()),
});
export type CompactionPreview = z.infer<typeof CompactionPreview>;

/** As a client's meter takes it: the context that is left, and what the summary cost. */
export function usageAfter({ tokens_after, context_window, usage }: Compaction): Usage {
  const tokens = { input_tokens: tokens_after, cache_read_tokens: 0, cache_write_tokens: 0, output_tokens: 0 };
  return { model: usage?.model ?? "", ...tokens, context_window, cost_usd: usage ? usage.cost_usd : 0 };
}

export type CompactionEvent = EventOf<`compaction.${"started" | "finished" | "abandoned" | "undone"}`>;

export const NOTHING_TO_COMPACT = "There is too little to compact.";

const CAUSES: Record<Trigger, string> = {
  limit: ", as the context window is nearly full",
  overflow: ", as the model refused it as too long",
  user: "",
};

/** The sentence that every client shows. */
export function describeCompaction(event: CompactionEvent): string {
  switch (event.type) {
    case "compaction.started":
      return `Summarising the conversation${CAUSES[event.trigger]}.`;
    case "compaction.finished":
      return `${deedOf(event)}: from about ${figure(event.tokens_before)} tokens to ${figure(event.tokens_after)}.`;
    case "compaction.abandoned":
      return event.error ? `The summary failed. ${event.error}` : "The summary was not finished.";
    case "compaction.undone":
      return "Undid the last compaction. If the conversation does not fit the window, it will be compacted again.";
  }
}

export function describePreview(preview: CompactionPreview | null): string {
  if (!preview) return NOTHING_TO_COMPACT;
  const { tokens_before, tokens_kept, context_window, messages_summarised, messages_kept, outputs_shortened } = preview;
  const latest = preview.prompts_kept.at(-1);
  return [
    `A request now takes about ${figure(tokens_before)} of ${context_window.toLocaleString("en")} tokens.`,
    `Compacting would summarise ${count(messages_summarised, "message")}, keep ${messages_kept}, and shorten ` +
      `${count(outputs_shortened, "tool result")}. That leaves about ${figure(tokens_kept)} tokens, plus the summary.`,
    `The latest request stays word for word: "${latest}"`,
  ].join("\n");
}

function deedOf({ summary }: Compaction): string {
  if (!summary) return "Shortened tool output to fit the context window";
  return summary.source === "model"
    ? "Compacted the conversation"
    : "Compacted the conversation to excerpts, with no summary";
}

/** Estimates deserve no more digits. */
function figure(tokens: number): string {
  return tokens.toLocaleString("en", { maximumSignificantDigits: 2 });
}
