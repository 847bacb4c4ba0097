import type { Kept, Pruning, Trigger } from "../../schema/compaction.ts";
import type { StoredEvent } from "../../schema/events.ts";
import { isMessage, prune, split, type ViewEntry } from "../../services/sessions/compacted-view.ts";
import { BYTES_PER_TOKEN, type Gauge, roomIn, sizeOf, sizeOfText, sum } from "./gauge.ts";

/** Shares of the conversation's room. They leave enough free that the next compaction is some steps away. */
const SHARES = {
  afterPruning: 0.6,
  /** The results that the model has yet to read, with the context that stays. */
  unread: 0.4,
  /** The last reply, with those. */
  lastStep: 0.5,
  recent: 0.25,
  summary: 0.25,
  unfinishedPrompts: 0.1,
};
const MAX_RECENT = 20_000;
const MIN_SUMMARY = 300;
const MIN_OUTPUT = 100;

export interface Plan {
  pruning: Pruning;
  /** Whether pruning makes any difference. */
  prunes: boolean;
  /** Absent where pruning is enough, or is all that can be done. */
  summary?: { kept: Kept; maxSize: number };
}

/** Undefined where nothing would be gained. */
export function planCompaction(
  history: StoredEvent[],
  gauge: Gauge,
  window: number,
  trigger: Trigger,
): Plan | undefined {
  const { view, conversation, request } = gauge;
  if (trigger !== "user" && gauge.prefix + request.size > window) return undefined;
  // Whatever the window is said to be, the server has just shown that it holds less than this.
  const room = Math.min(roomIn(window, gauge), trigger === "overflow" ? conversation : Infinity);
  const used = Math.min(room, conversation);
  const recent = Math.min(MAX_RECENT, used * SHARES.recent);
  const prompts = request.prompts + countUnfinishedPrompts(history, room * SHARES.unfinishedPrompts);

  const pruning = planPruning(view, prompts, room * SHARES.unread, recent);
  const pruned = prune(view, pruning);
  const prunes = sizeOf(pruned) < sizeOf(view);
  const isEnough = prunes && sizeOf(pruned) - request.size <= used * SHARES.afterPruning;
  if (isEnough && trigger !== "user") return { pruning, prunes };

  const lastStep = sizeOf(split(pruned, { messages: 1, prompts }).kept) - request.size;
  const messages = lastStep > room * SHARES.lastStep ? 0 : Math.max(1, countRecentMessages(pruned, recent));
  const kept = { messages, prompts };
  const maxSize = Math.max(MIN_SUMMARY, room * SHARES.summary);
  const { dropped } = split(pruned, kept);
  const isWorthIt = dropped.some((entry) => entry.type === "assistant.message") || sizeOf(dropped) > 2 * maxSize;
  if (isWorthIt) return { pruning, prunes, summary: { kept, maxSize } };
  return prunes ? { pruning, prunes } : undefined;
}

function planPruning(view: ViewEntry[], prompts: number, unreadRoom: number, recentRoom: number): Pruning {
  const lastReply = view.findLastIndex((entry) => entry.type === "assistant.message");
  const unread = outputSizes(view.slice(lastReply + 1));
  const { kept } = split(view, { messages: 0, prompts });
  const lasting = kept.flatMap((entry) => (entry.type === "context" ? sizeOfText(entry.text) : []));
  const cap = Math.max(MIN_OUTPUT, largestCap([...unread, ...lasting], unreadRoom));
  const capped = outputSizes(view).map((size) => Math.min(size, cap));
  return {
    recent_outputs: Math.max(unread.length, countLastWithin(capped, recentRoom)),
    max_bytes: Math.ceil(cap * BYTES_PER_TOKEN),
  };
}

function outputSizes(view: ViewEntry[]): number[] {
  return view.flatMap((entry) => (entry.type === "tool.finished" ? sizeOfText(entry.output) : []));
}

/** The cap at which `sizes` fit in `room` together. What the small ones leave of their share goes to the large. */
function largestCap(sizes: number[], room: number): number {
  if (sum(sizes) <= room) return room;
  const ascending = sizes.toSorted((a, b) => a - b);
  let left = room;
  for (const [index, size] of ascending.entries()) {
    const share = left / (ascending.length - index);
    if (size > share) return share;
    left -= size;
  }
  return room;
}

function countRecentMessages(view: ViewEntry[], room: number): number {
  const sizes = view.map((entry) => sizeOf([entry]));
  return view.slice(view.length - countLastWithin(sizes, room)).filter(isMessage).length;
}

/** After a run that stopped short, the next prompt may be no more than "continue", and the request is still the old one. */
function countUnfinishedPrompts(history: StoredEvent[], room: number): number {
  const current = history.findLast((event) => event.type === "user.message")?.run_id;
  const earlier = history.filter((event) => event.run_id !== current);
  const lastDone = earlier.findLastIndex(
    (event) => event.type === "run.finished" && event.status === "done" && !event.limit,
  );
  const sizes = earlier.slice(lastDone + 1).flatMap((event) => (event.type === "user.message" ? sizeOf([event]) : []));
  return countLastWithin(sizes, room);
}

function countLastWithin(sizes: number[], room: number): number {
  let total = 0;
  const firstOver = sizes.toReversed().findIndex((size) => (total += size) > room);
  return firstOver < 0 ? sizes.length : firstOver;
}
