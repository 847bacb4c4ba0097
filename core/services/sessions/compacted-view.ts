import { clip } from "../../base/clip.ts";
import type { Kept, Pruning } from "../../schema/compaction.ts";
import type { EventOf, SessionEvent } from "../../schema/events.ts";
import { isBoundToHistory } from "../../schema/model.ts";

const OLD_OUTPUT_BYTES = 160;
const OLD_OUTPUT_GAP = "\n[Old output, cut to save room.]\n";

/** One thing that a model reads. */
export type ViewEntry =
  | EventOf<"user.message" | "assistant.message" | "tool.finished" | "context">
  | { type: "summary"; text: string };

/** What a model reads of `events`, once the compactions among them have had their effect. */
export function viewOf(events: readonly SessionEvent[]): ViewEntry[] {
  const inForce = new Set(compactionsInForce(events));
  let view: ViewEntry[] = [];
  for (const event of events) {
    switch (event.type) {
      case "user.message":
      case "assistant.message":
      case "tool.finished":
      case "context":
        view.push(event);
        break;
      case "compaction.finished":
        if (!inForce.has(event)) break;
        if (event.summary)
          view = [{ type: "summary", text: event.summary.text }, ...split(view, event.summary.kept).kept];
        view = prune(view, event.pruning).map(withoutBoundThinking);
        break;
      case "compaction.undone":
        view = view.map(withoutBoundThinking);
        break;
      default:
    }
  }
  return view;
}

/** The oldest first. An undo takes back the latest. */
export function compactionsInForce(events: readonly SessionEvent[]): EventOf<"compaction.finished">[] {
  const compactions: EventOf<"compaction.finished">[] = [];
  for (const event of events) {
    if (event.type === "compaction.finished") compactions.push(event);
    if (event.type === "compaction.undone") compactions.pop();
  }
  return compactions;
}

export function prune(view: ViewEntry[], { recent_outputs, max_bytes }: Pruning): ViewEntry[] {
  let old = view.filter((entry) => entry.type === "tool.finished").length - recent_outputs;
  return view.map((entry) => {
    if (entry.type === "context") return { ...entry, text: clip(entry.text, max_bytes) };
    if (entry.type !== "tool.finished") return entry;
    // A denial may hold the user's own words.
    const isStale = old-- > 0 && entry.status !== "denied";
    const output = isStale ? clip(entry.output, OLD_OUTPUT_BYTES, OLD_OUTPUT_GAP) : clip(entry.output, max_bytes);
    return output === entry.output ? entry : { ...entry, output };
  });
}

/** Cuts only before a prompt or a reply, so that no call is parted from its result. */
export function split(view: ViewEntry[], { messages, prompts }: Kept): { dropped: ViewEntry[]; kept: ViewEntry[] } {
  const tail = new Set(fromLast(view, messages, isMessage));
  const request = new Set(fromLast(view, prompts, (entry) => entry.type === "user.message"));
  const facts = standingFacts(view);
  const dropped: ViewEntry[] = [];
  const kept: ViewEntry[] = [];
  let inRequest = false;
  for (const entry of view) {
    // What came with a prompt, such as the text of a skill, is part of the request.
    if (entry.type !== "context") inRequest = entry.type === "user.message" && request.has(entry);
    (inRequest || tail.has(entry) || facts.has(entry) ? kept : dropped).push(entry);
  }
  return { dropped, kept };
}

export function isMessage(entry: ViewEntry): boolean {
  return entry.type === "user.message" || entry.type === "assistant.message";
}

/** The view from the first of the last `count` entries that match. */
function fromLast(view: ViewEntry[], count: number, matches: (entry: ViewEntry) => boolean): ViewEntry[] {
  const [first] = count > 0 ? view.filter(matches).slice(-count) : [];
  return first ? view.slice(view.indexOf(first)) : [];
}

/** The last word on the mode, the date and each AGENTS.md, which the model is told only when they change. */
function standingFacts(view: ViewEntry[]): Set<ViewEntry> {
  const latest = new Map<string, ViewEntry>();
  for (const entry of view) {
    // News of an undo has a topic only so that it is told once.
    if (entry.type === "context" && entry.topic && !entry.topic.startsWith("undo ")) latest.set(entry.topic, entry);
  }
  return new Set(latest.values());
}

function withoutBoundThinking(entry: ViewEntry): ViewEntry {
  const isBound = entry.type === "assistant.message" && entry.native && isBoundToHistory(entry.native);
  return isBound ? { ...entry, native: undefined } : entry;
}
