import { type Delta, type EventOf, joinDelta, type SessionEvent, type StoredEvent } from "../../schema/events.ts";
import { effectiveEvents } from "../../services/sessions/history.ts";
import type { RunHost } from "./host.ts";

const GATHER_MS = 16;

/** The loop's end of the journal. It gathers deltas into few writes, and keeps all writes in order. */
export class RunLog {
  readonly #host: RunHost;
  readonly #onFailure: (error: unknown) => void;
  readonly #events: StoredEvent[] = [];
  #lastWrite: Promise<void> = Promise.resolve();
  #ordinal = 0;
  #open: Delta[] = [];
  #unwritten: Delta[] = [];
  #writtenLength = 0;
  #timer: NodeJS.Timeout | undefined;
  /** Set while output is held back. */
  #held: Delta[] | undefined;
  /** By call: its output that `tool.output` events hold. */
  readonly #storedOutput = new Map<string, string>();

  /** `onFailure` hears of a delta that could not be stored, since nobody awaits those. */
  constructor(host: RunHost, onFailure: (error: unknown) => void) {
    this.#host = host;
    this.#onFailure = onFailure;
  }

  /** All that has streamed since the last event. The next event must hold it. */
  get streamed(): readonly Delta[] {
    return this.#open;
  }

  /** The conversation so far, with what the host has added. */
  async history(): Promise<StoredEvent[]> {
    return effectiveEvents(await this.journal());
  }

  /** The same with all that the model is not sent, such as the work of subagents. */
  async journal(): Promise<readonly StoredEvent[]> {
    for (const event of await this.#host.history(this.#events.at(-1)?.seq ?? 0)) this.#events.push(event);
    return this.#events;
  }

  /** The first delta after a pause is written at once. Those that follow it closely share a write. */
  stream(delta: Delta): void {
    if (!delta.text) return;
    if (this.#held) return joinDelta(this.#held, delta);
    joinDelta(this.#open, delta);
    joinDelta(this.#unwritten, delta);
    if (!this.#timer) this.#writeGathered();
  }

  append(event: SessionEvent): Promise<void> {
    this.#stopGathering();
    this.#open = [];
    this.#unwritten = [];
    this.#writtenLength = 0;
    const ordinal = ++this.#ordinal;
    return this.#write(() => this.#host.append(ordinal, event));
  }

  /** Lets `work` add events while a tool runs. The output so far is stored first, and what comes meanwhile follows them. */
  async holdingOutput<Result>(work: () => Promise<Result>): Promise<Result> {
    const [shown] = this.#open;
    const held: Delta[] = (this.#held = []);
    try {
      if (shown?.channel === "output") {
        const { call_id, text } = shown;
        this.#storedOutput.set(call_id, (this.#storedOutput.get(call_id) ?? "") + text);
        await this.append({ type: "tool.output", call_id, text });
      }
      return await work();
    } finally {
      this.#held = undefined;
      for (const delta of held) this.stream(delta);
    }
  }

  /** What a call's result must hold of the output that has streamed. */
  outputOf(callId: string): Pick<EventOf<"tool.finished">, "streamed" | "streamed_earlier"> {
    const [earlier, open] = [this.#storedOutput.get(callId), this.#open[0]?.text];
    return earlier ? { streamed: earlier + (open ?? ""), streamed_earlier: earlier.length } : { streamed: open };
  }

  /** Closes a reply that a failure broke off, so that other events can follow it. */
  async cutReply(): Promise<void> {
    const parts = this.#open.filter((delta) => delta.channel !== "output");
    if (parts.length > 0) await this.append({ type: "assistant.message", parts, calls: [], incomplete: "cut" });
  }

  /** Stores what is still gathered, for a run that ends in mid-message. */
  flush(): Promise<void> {
    this.#writeGathered();
    this.#stopGathering();
    return this.#lastWrite;
  }

  #writeGathered(): void {
    this.#stopGathering();
    const deltas = this.#takeWholeCharacters();
    if (deltas.length === 0) return;
    const offset = this.#writtenLength;
    for (const delta of deltas) this.#writtenLength += delta.text.length;
    this.#write(() => this.#host.stream(offset, deltas)).catch(this.#onFailure);
    this.#timer = setTimeout(() => this.#writeGathered(), GATHER_MS);
  }

  /** A server may split an emoji between two deltas. Its first half waits for the second. */
  #takeWholeCharacters(): Delta[] {
    const deltas = this.#unwritten;
    const last = deltas.at(-1);
    this.#unwritten = [];
    if (last && /[\ud800-\udbff]/.test(last.text.slice(-1))) {
      this.#unwritten.push({ ...last, text: last.text.slice(-1) });
      last.text = last.text.slice(0, -1);
    }
    return deltas.filter((delta) => delta.text);
  }

  #stopGathering(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  #write(write: () => Promise<void>): Promise<void> {
    return (this.#lastWrite = this.#lastWrite.then(write));
  }
}
