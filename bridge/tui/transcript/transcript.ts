import type { Component } from "@earendil-works/pi-tui";
import { describeCompaction, isCompactionEvent } from "../../../core/agent/compaction/wording.ts";
import { messageToUser } from "../../../core/schema/action.ts";
import type { Delta, EventOf, Update } from "../../../core/schema/events.ts";
import { describeOutcome } from "../../../core/schema/run-outcome.ts";
import { fit } from "../lines.ts";
import { bad, dim, type Paint, warning } from "../theme.ts";
import { drawEntry, type View } from "./draw.ts";
import type { Entry, ToolEntry } from "./entry.ts";

const REWOUND = { files: "files were", conversation: "conversation was", both: "conversation and the files were" };

/** A session's journal as lines, the same way live and in a replay. An entry is drawn again only when it changes. */
export class Transcript implements Component {
  readonly #view: View;
  readonly #drawn = new Map<Entry, string[] | undefined>();
  /** The parts of the reply that is streaming. */
  #reply: (Entry & { type: "text" | "thinking" })[] = [];
  /** Those that are open, by id. */
  readonly #calls = new Map<string, ToolEntry>();
  #inSubagent = false;

  constructor(root: string) {
    this.#view = { root, width: 0, unfolded: false };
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

  show(update: Update): void {
    if (isCompactionEvent(update)) {
      this.note(describeCompaction(update), update.type === "compaction.abandoned" ? warning : dim);
      if (update.type === "compaction.finished" && update.summary) this.note(update.summary.text);
    }
    switch (update.type) {
      case "delta":
        return this.#stream(update);
      case "user.message":
        return this.put({ type: "prompt", prompt: update.prompt });
      case "assistant.message":
        if (update.incomplete === "discarded") for (const part of this.#reply) this.#drawn.delete(part);
        this.#reply = [];
        return;
      case "tool.proposed": {
        const { title, input, action, approval_required } = update;
        const spoken = messageToUser(action);
        if (spoken) this.put({ type: "text", text: spoken });
        const call: ToolEntry = {
          type: "tool",
          title,
          input,
          action,
          approval_required,
          nested: this.#inSubagent,
          output: "",
        };
        this.#calls.set(update.call_id, call);
        return this.put(call);
      }
      case "subagent.started":
      case "subagent.finished":
        this.#inSubagent = update.type === "subagent.started";
        return;
      case "tool.finished": {
        const call = this.#calls.get(update.call_id);
        this.#calls.delete(update.call_id);
        return call && this.put(Object.assign(call, { problem: problemOf(update, call) }));
      }
      case "notice":
        return this.note(update.text, update.level === "warning" ? warning : dim);
      case "session.reset":
        return this.note("The session was reset: the model has forgotten what came before.");
      case "session.rewound":
        return this.note(`The ${REWOUND[update.what]} rewound to before "${update.prompt}".`);
      case "run.finished":
        if (update.status === "done" && !update.limit) return;
        return this.note(describeOutcome(update), update.status === "cancelled" ? dim : bad);
      default:
        return;
    }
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
      const isTool = entry.type === "tool" && !entry.own;
      if (!(isTool && afterToolLine)) all.push("");
      for (const line of lines) all.push(line);
      afterToolLine = isTool && lines.length === 1;
    }
    return all;
  }

  #stream(delta: Delta): void {
    const { channel, text } = delta;
    if (channel === "output") {
      const call = this.#calls.get(delta.call_id);
      return call && this.put(Object.assign(call, { output: call.output + text }));
    }
    // A subagent's words are for its parent.
    if (this.#inSubagent) return;
    const last = this.#reply.at(-1);
    const part = last?.type === channel ? last : { type: channel, text: "" };
    if (part !== last) this.#reply.push(part);
    part.text += text;
    this.put(part);
  }
}

function problemOf(
  { status, output, streamed, exit_code }: EventOf<"tool.finished">,
  call: ToolEntry,
): string | undefined {
  if (status === "completed") return undefined;
  // The last line of a denial is advice for the model.
  if (status === "denied") return output.replace(/\n.*$/, "");
  // What follows is the server's error page.
  if (call.action?.type === "fetch") return output.split("\n", 1)[0];
  if (status === "failed" && exit_code) return `Exit code ${exit_code}.`;
  return streamed ? output.slice(output.lastIndexOf("\n") + 1) : output;
}
