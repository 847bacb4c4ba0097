import { describeCompaction, isCompactionEvent } from "../../agent/compaction/wording.ts";
import { oneLine } from "../../base/text.ts";
import { messageToUser } from "../../schema/action.ts";
import type { Block, Post } from "../../schema/chat-post.ts";
import type { EventOf, Update } from "../../schema/events.ts";
import { describeOutcome } from "../../schema/run-outcome.ts";
import { blocksOf } from "../channels/blocks.ts";
import { asTypedInChat } from "./commands.ts";

const MOST_STEPS_SHOWN = 8;
const STEP_LENGTH = 120;
/** While text streams, this may be the start of a key, which can be redacted only once it is whole. */
const LONG_LAST_WORD = /(?<![!-~])[!-~]{12,}$/;
const WORKING: Block = { type: "plain", text: "Working…" };

/** What the model said, and what it did next. */
interface Passage {
  text: string;
  notices: string[];
  steps: string[];
}

/**
 * A run as posts. What is new goes into the last one, so that it streams, until something must come below it.
 * The same updates always give the same posts, so a replay after a restart repeats none.
 */
export class Reply {
  readonly #passages: Passage[] = [];
  #current = this.#open();
  #isClosed = false;
  #inSubagent = false;
  #isStreaming = false;
  #firstUnsaid = 0;
  /** The latest request for a connection. It has a post of its own, and is no step. */
  #connection: string | undefined;

  take(update: Update): void {
    this.#isStreaming = update.type === "delta" && update.channel === "text";
    if (update.type === "subagent.started") this.#inSubagent = true;
    else if (update.type === "subagent.finished") this.#inSubagent = false;
    else if (update.type === "delta" && update.channel === "text") this.#say(update.text);
    else if (update.type === "assistant.message" && update.incomplete === "discarded") this.#unsay();
    else if (update.type === "notice") this.#notify(asTypedInChat(update.text));
    else if (isCompactionEvent(update)) this.#notify(describeCompaction(update));
    else if (update.type === "tool.proposed") this.#propose(update);
    else if (update.type === "tool.finished" && update.status !== "completed") this.#markStep(update);
    else if (update.type === "approval.requested") this.#isClosed = true;
    else if (update.type === "run.finished") this.#finish(update);
  }

  /** The posts that may have changed since the last call, each with its number. */
  changes(): [number, Post][] {
    const first = this.#firstUnsaid;
    this.#firstUnsaid = this.#passages.length - 1;
    return this.#passages.slice(first).map((passage, index) => {
      const isGrowing = this.#isStreaming && passage === this.#current;
      const text = isGrowing ? passage.text.replace(LONG_LAST_WORD, "") : passage.text;
      return [first + index, postOf({ ...passage, text })];
    });
  }

  #say(text: string): void {
    if (!this.#inSubagent) this.#belowSteps().text += text;
  }

  #notify(text: string): void {
    this.#belowSteps().notices.push(text);
  }

  #unsay(): void {
    if (!this.#inSubagent && !this.#isClosed && this.#current.steps.length === 0) this.#current.text = "";
  }

  #propose({ call_id, title, action }: EventOf<"tool.proposed">): void {
    if (action?.type === "connect") return void (this.#connection = call_id);
    // A plan comes with its approval.
    const spoken = action?.type !== "exit_plan" && messageToUser(action);
    if (spoken) this.#say(`\n\n${spoken}`);
    else this.#passage().steps.push(`${this.#inSubagent ? "↳" : "•"} ${oneLine(title, STEP_LENGTH)}`);
  }

  #markStep({ call_id, status }: EventOf<"tool.finished">): void {
    const { steps } = this.#current;
    if (steps.length > 0 && call_id !== this.#connection) steps.push(`${steps.pop()} (${status})`);
  }

  /** A bad end is a message of its own, since a phone rings for that and not for an edit. */
  #finish(outcome: EventOf<"run.finished">): void {
    const { text, steps, notices } = this.#current;
    const hasWords = text.trim() !== "" || notices.length > 0;
    // "Done." would be untrue below a step that was denied, as that of an `!undo` may be.
    const speaksForItself = steps.length > 0 ? steps.at(-1)?.endsWith("(denied)") : hasWords;
    if (speaksForItself && outcome.status === "done" && !outcome.limit) return;
    if (hasWords) this.#isClosed = true;
    this.#notify(describeOutcome(outcome));
  }

  /** A post ends with its steps, so what comes after them starts another. */
  #belowSteps(): Passage {
    if (this.#current.steps.length > 0) this.#isClosed = true;
    return this.#passage();
  }

  #passage(): Passage {
    if (this.#isClosed) [this.#current, this.#isClosed] = [this.#open(), false];
    return this.#current;
  }

  #open(): Passage {
    const passage = { text: "", notices: [], steps: [] };
    this.#passages.push(passage);
    return passage;
  }
}

function postOf({ text, notices, steps }: Passage): Post {
  const hidden = steps.length - MOST_STEPS_SHOWN;
  const lines = [...notices, ...(hidden > 0 ? [`… ${hidden} earlier`] : []), ...steps.slice(-MOST_STEPS_SHOWN)];
  const blocks = blocksOf(text);
  if (lines.length > 0) blocks.push({ type: "plain", text: lines.join("\n") });
  return { blocks: blocks.length > 0 ? blocks : [WORKING] };
}
