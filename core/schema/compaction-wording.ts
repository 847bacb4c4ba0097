import { count } from "../base/text.ts";
import type { Compaction, CompactionPreview, Trigger } from "./compaction.ts";
import type { EventOf } from "./events.ts";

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
