import { oneLine } from "../../base/text.ts";
import { messageToUser } from "../../schema/action.ts";
import type { Block, Post } from "../../schema/chat-platform.ts";
import type { Update } from "../../schema/events.ts";
import { asTypedInChat, OFFER_TO_CONTINUE } from "../../schema/slash-commands.ts";
import { type CallItem, type NoteItem, threadMark, TranscriptReducer } from "../../schema/transcript.ts";
import { describeStatus } from "../../schema/wait-wording.ts";
import { blocksOf } from "../channels/blocks.ts";

const MOST_STEPS_SHOWN = 8;
const STEP_LENGTH = 120;
/** While text streams, this may be the start of a key, which can be redacted only once it is whole. */
const LONG_LAST_WORD = /(?<![!-~])[!-~]{12,}$/;
const WORKING: Block = { type: "plain", text: "Working…" };

/** What the model said, and what it did next. */
interface Passage {
  text: string;
  notices: string[];
  steps: CallItem[];
}

/**
 * A run as posts. What is new goes into the last one, so that it streams, until something must come below it.
 * The same updates always give the same posts, so a replay after a restart repeats none.
 */
export class ChatReply {
  readonly #reducer = new TranscriptReducer();
  readonly #passages: Passage[] = [];
  #current = this.#open();
  #isClosed = false;
  #isStreaming = false;
  #firstUnsaid = 0;

  take(update: Update): void {
    this.#isStreaming = update.type === "delta" && update.channel === "text" && !update.thread;
    const change = this.#reducer.apply(update);
    if (!change || (change.item.type === "reply" && change.item.thread)) return;
    const { item } = change;
    if (change.type === "delta" && change.channel === "text") this.#belowSteps().text += change.text;
    else if (item.status === "discarded") this.#unsay();
    else if (item.type === "notice") this.#notify(asTypedInChat(item.text));
    else if (item.type === "compaction") this.#notify(item.text);
    else if (change.type === "tool.proposed") this.#propose(change.item);
    else if (change.type === "tool.finished" && item.status !== "completed") this.#markChanged(change.item);
    else if (change.type === "approval.requested") this.#isClosed = true;
    else if (change.type === "run.finished") this.#finish(change.item);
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

  #notify(text: string): void {
    this.#belowSteps().notices.push(text);
  }

  #unsay(): void {
    if (!this.#isClosed && this.#current.steps.length === 0) this.#current.text = "";
  }

  #propose(call: CallItem): void {
    const { action } = call.proposal;
    // A request for a connection has a post of its own, and a plan comes with its approval.
    if (action?.type === "connect") return;
    const spoken = action?.type !== "exit_plan" && messageToUser(action);
    if (spoken) this.#belowSteps().text += `\n\n${spoken}`;
    else this.#passage().steps.push(call);
  }

  #markChanged(call: CallItem): void {
    const index = this.#passages.findLastIndex(({ steps }) => steps.includes(call));
    if (index >= 0) this.#firstUnsaid = Math.min(this.#firstUnsaid, index);
  }

  /** A bad end is a message of its own, since a phone rings for that and not for an edit. */
  #finish(outcome: NoteItem): void {
    const { text, steps, notices } = this.#current;
    const hasWords = text.trim() !== "" || notices.length > 0;
    // "Done." would be untrue below a step that was denied, as that of an `!undo` may be.
    const speaksForItself = steps.length > 0 ? ["denied", "unanswered"].includes(steps.at(-1)?.status ?? "") : hasWords;
    if (speaksForItself && outcome.status === "completed") return;
    if (hasWords) this.#isClosed = true;
    const offer = outcome.status === "interrupted" ? ` ${OFFER_TO_CONTINUE}` : "";
    this.#notify(asTypedInChat(outcome.text + offer));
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
  const shown = steps.slice(-MOST_STEPS_SHOWN).map((step) => {
    const line = oneLine(`${threadMark(step) || "• "}${step.text}`, STEP_LENGTH);
    return step.problem === undefined ? line : `${line} (${describeStatus(step.status)})`;
  });
  const lines = [...notices, ...(hidden > 0 ? [`… ${hidden} earlier`] : []), ...shown];
  const blocks = blocksOf(text);
  if (lines.length > 0) blocks.push({ type: "plain", text: lines.join("\n") });
  return { blocks: blocks.length > 0 ? blocks : [WORKING] };
}
