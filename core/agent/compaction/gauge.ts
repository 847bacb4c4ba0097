import { answerOf, type PromptPart, type StoredEvent } from "../../schema/events.ts";
import { type ViewEntry, viewOf } from "../../services/sessions/compacted-view.ts";

// Sizes are in rough tokens, which the gauge scales to what the server counts.

export const BYTES_PER_TOKEN = 4;
const IMAGE_TOKENS = 1500;
/** The role, ids and markup around each entry. */
const FRAME_TOKENS = 8;

export function sizeOfText(text: string): number {
  return Buffer.byteLength(text) / BYTES_PER_TOKEN;
}

export function sizeOf(entries: ViewEntry[]): number {
  return sum(entries.map((entry) => FRAME_TOKENS + sizeOfContent(entry)));
}

export function sum(numbers: number[]): number {
  return numbers.reduce((total, number) => total + number, 0);
}

function sizeOfContent(entry: ViewEntry): number {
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

/** The rest is for the reply, and for the error of the estimate. */
const USABLE_SHARE = 0.8;
/** No tokenizer makes more than one token of a byte. */
const MAX_DENSITY = 4;
const MIN_ROOM = 400;

/** How much of a window the next request takes. Sizes are in rough tokens. */
export interface Gauge {
  view: ViewEntry[];
  /** The system prompt and the tools. */
  prefix: number;
  /** The current request: the last run's prompt, with the messages that steered it. */
  request: { prompts: number; size: number };
  /** All else, which is what compaction can shrink. */
  conversation: number;
  /** What the server counted in the last request that the density does not explain. */
  unexplained: number;
  /** The server's tokens for each rough one. */
  density: number;
}

export function gaugeOf(history: StoredEvent[]): Gauge {
  const view = viewOf(history);
  const fixed = history.find((event) => event.type === "session.prefix");
  const prefix = fixed ? sizeOfText(fixed.system) + sizeOfText(JSON.stringify(fixed.tools)) : 0;
  const asked = history.filter((event) => event.type === "user.message");
  const current = asked.filter((event) => event.run_id === asked.at(-1)?.run_id);
  const request = { prompts: current.length, size: sizeOf(current) };
  return { view, prefix, request, conversation: sizeOf(view) - request.size, ...calibrate(history, prefix) };
}

/** What the conversation may take of `window`. */
export function roomIn(window: number, { prefix, request, density }: Gauge): number {
  return Math.max(MIN_ROOM, USABLE_SHARE * (window / density - prefix - request.size));
}

export function isCrowded(window: number, gauge: Gauge): boolean {
  return gauge.conversation + gauge.unexplained > roomIn(window, gauge);
}

/** The next request in the server's tokens: as it stands, or with another view. */
export function tokensOf(gauge: Gauge, view?: ViewEntry[]): number {
  const size = view ? sizeOf(view) : gauge.request.size + gauge.conversation + gauge.unexplained;
  return Math.round((gauge.prefix + size) * gauge.density);
}

/** A count below the estimate is not believed, since some servers leave out what they cached or cut off. */
function calibrate(history: StoredEvent[], prefix: number): Pick<Gauge, "density" | "unexplained"> {
  const index = history.findLastIndex((event) => event.type === "assistant.message" && event.usage);
  const reply = history[index];
  if (reply?.type !== "assistant.message" || !reply.usage) return { density: 1, unexplained: 0 };
  const estimated = prefix + sizeOf(viewOf(history.slice(0, index)));
  const density = Math.min(MAX_DENSITY, Math.max(1, reply.usage.input_tokens / estimated));
  const isOutdated = history.slice(index).some((event) => event.type === "compaction.finished");
  return { density, unexplained: isOutdated ? 0 : Math.max(0, reply.usage.input_tokens / density - estimated) };
}
