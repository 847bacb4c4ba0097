import type { Component } from "@earendil-works/pi-tui";
import { messageToUser } from "../../../core/schema/action.ts";
import type { Update } from "../../../core/schema/events.ts";
import { type CallItem, type Change, type SubagentItem, TranscriptReducer } from "../../../core/schema/transcript.ts";
import { fit } from "../lines.ts";
import { bad, dim, type Paint, warning } from "../theme.ts";
import { drawEntry, type View } from "./draw.ts";
import type { Entry } from "./entry.ts";

/** A session's journal as lines, the same way live and in a replay. An entry is drawn again only when it changes. */
export class Transcript implements Component {
  readonly #view: View;
  readonly #drawn = new Map<Entry, string[] | undefined>();
  readonly #reducer = new TranscriptReducer();

  constructor(root: string) {
    this.#view = { root, width: 0, unfolded: false, explored: new Map(), together: new Set() };
  }

  /** The calls of the main conversation that have started and not ended. */
  get running(): CallItem[] {
    return this.#reducer.openCalls.filter(({ status, thread }) => status === "running" && !thread);
  }

  /** Adds `entry`, or takes note that it has changed. */
  put(entry: Entry): void {
    this.#drawn.set(entry, undefined);
  }

  note(text: string, paint: Paint = dim): void {
    this.put({ type: "note", text, paint });
  }

  toggleFolds(): void {
    this.#view.unfolded = !this.#view.unfolded;
    this.invalidate();
  }

  show(update: Update): Change | undefined {
    const change = this.#reducer.apply(update);
    if (change) this.#draw(change);
    return change;
  }

  invalidate(): void {
    for (const entry of this.#drawn.keys()) this.put(entry);
  }

  render(width: number): string[] {
    if (width !== this.#view.width) this.invalidate();
    this.#view.width = width;
    const all: string[] = [];
    let afterToolLine = false;
    for (const [entry, cached] of this.#drawn) {
      const lines = cached ?? fit(drawEntry(entry, this.#view), width);
      if (!cached) this.#drawn.set(entry, lines);
      if (lines.length === 0) continue;
      const isTool = entry.type === "call";
      if (!(isTool && afterToolLine)) all.push("");
      for (const line of lines) all.push(line);
      const isFoldedExplorer = isTool && this.#view.explored.has(entry) && !this.#view.unfolded;
      afterToolLine = isTool && (lines.length === 1 || isFoldedExplorer);
    }
    return all;
  }

  #draw(change: Change): void {
    const { item } = change;
    const spoken = change.type === "tool.proposed" && messageToUser(change.action);
    if (spoken) this.put({ type: "reply", parts: [{ channel: "text", text: spoken }] });
    if (item.type === "call" && item.thread?.agent === "explore") this.#putUnder(item.thread, item);
    else if (item.status === "discarded" && item.type === "reply") this.#drawn.delete(item);
    else if (item.type === "prompt" || item.type === "call" || (item.type === "reply" && !item.thread)) this.put(item);
    else if (item.type === "outcome") {
      if (item.status !== "completed") this.note(item.text, item.status === "cancelled" ? dim : bad);
    } else if ("level" in item) this.note(item.text, item.level === "warning" ? warning : dim);
    if (change.type === "compaction.finished" && change.summary) this.note(change.summary.text);
    if (change.type === "tool.started") this.#markTogether();
  }

  #markTogether(): void {
    const { running } = this;
    if (running.length < 2) return;
    for (const call of running) {
      this.#view.together.add(call);
      this.put(call);
    }
  }

  /** Explorers work at the same time, so each one's calls are drawn with the call that started it. */
  #putUnder({ call_id }: SubagentItem, call: CallItem): void {
    const parent = this.#reducer.openCall(call_id);
    if (!parent) return this.put(call);
    const { explored } = this.#view;
    explored.set(parent, (explored.get(parent) ?? new Set<CallItem>()).add(call));
    this.put(parent);
  }
}
