import { clip } from "../../base/clip.ts";
import { answerOf, type PromptPart } from "../../schema/events.ts";
import type { Entry } from "../../services/sessions/compacted-view.ts";

const GAP = " […] ";

/** The most bytes of each kind of text. */
interface Detail {
  words: number;
  call: number;
  output: number;
}

/** As plain text, which any model takes with no tools declared, and which can be cut anywhere. */
export function transcriptOf(entries: Entry[]): string {
  return render(entries, { words: Infinity, call: 2000, output: 4000 });
}

/** Stands in for a summary: the last one, then the start and end of what was said and called. */
export function excerptsOf(entries: Entry[], maxBytes: number): string {
  const said = entries.filter((entry) => entry.type !== "tool.finished" && entry.type !== "context");
  return clip(render(said, { words: 400, call: 120, output: 0 }), maxBytes, "\n[…]\n");
}

export function promptText(prompt: PromptPart[]): string {
  const textOf = (part: PromptPart): string => {
    if (part.type === "text") return part.text;
    if (part.type === "resource") return `(attached ${part.uri})\n${part.text}`;
    return part.type === "link" ? part.uri : "(an image)";
  };
  return prompt.map(textOf).join("\n");
}

function render(entries: Entry[], detail: Detail): string {
  return entries.flatMap((entry) => linesOf(entry, detail)).join("\n");
}

function linesOf(entry: Entry, detail: Detail): string[] {
  const line = (label: string, text: string, maxBytes: number): string[] =>
    text.trim() ? [`[${label}] ${clip(text, maxBytes, GAP)}`] : [];
  switch (entry.type) {
    case "summary":
      return line("Earlier summary", entry.text, Infinity);
    case "user.message":
      return line("User", promptText(entry.prompt), detail.words);
    case "assistant.message":
      if (entry.incomplete === "discarded") return [];
      return [
        ...line("Agent", answerOf(entry), detail.words),
        ...entry.calls.flatMap((call) => line("Call", `${call.name} ${call.arguments}`, detail.call)),
      ];
    case "tool.finished":
      return line(`Result, ${entry.status}`, entry.output, detail.output);
    case "context":
      return line("Note", entry.text, detail.output);
  }
}
