import { answerOf, type PromptPart } from "../../schema/events.ts";
import type { Entry } from "../../services/sessions/compacted-view.ts";

// Sizes are in rough tokens, which the gauge scales to what the server counts.

export const BYTES_PER_TOKEN = 4;
const IMAGE_TOKENS = 1500;
/** The role, ids and markup around each entry. */
const FRAME_TOKENS = 8;

export function sizeOfText(text: string): number {
  return Buffer.byteLength(text) / BYTES_PER_TOKEN;
}

export function sizeOf(entries: Entry[]): number {
  return sum(entries.map((entry) => FRAME_TOKENS + sizeOfContent(entry)));
}

export function sum(numbers: number[]): number {
  return numbers.reduce((total, number) => total + number, 0);
}

function sizeOfContent(entry: Entry): number {
  switch (entry.type) {
    case "user.message":
      return sum(entry.prompt.map(sizeOfPart));
    case "assistant.message": {
      if (entry.incomplete === "discarded") return 0;
      const calls = entry.calls.map((call) => FRAME_TOKENS + sizeOfText(call.name) + sizeOfText(call.arguments));
      return sizeOfText(answerOf(entry)) + sum(calls);
    }
    case "tool.finished":
      return sizeOfText(entry.output);
    case "context":
    case "summary":
      return sizeOfText(entry.text);
  }
}

function sizeOfPart(part: PromptPart): number {
  if (part.type === "image") return IMAGE_TOKENS;
  return sizeOfText(part.type === "link" ? part.uri : part.text);
}
