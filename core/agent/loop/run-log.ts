import type { Delta, PlacedDelta, SessionEvent, StoredEvent } from "../../schema/events.ts";
import { joinDelta, MAIN_STREAM, streamClosedBy, streamOf } from "../../schema/events.ts";
import type { ReplyPart } from "../../schema/model.ts";
import { effectiveEvents } from "../../services/sessions/history.ts";
import type { RunHost } from "./host.ts";

const GATHER_MS = 16;

/** The loop's end of the journal, for one thread: the main conversation, or a subagent's. */
export class RunLog {
  readonly thread: string | undefined;
  readonly #journal: RunJournal;

  constructor(journal: RunJournal, thread?: string) {
    this.#journal = journal;
    this.thread = thread;
  }

  /** The log of the subagent that the call `callId` starts. */
  subagent(callId: string): RunLog {
    return new RunLog(this.#journal, callId);
  }

  /** The thread's conversation so far, with what the host has added. */
  async history(): Promise<StoredEvent[]> {
    return effectiveEvents(await this.journal(), this.thread);
  }

  /** The events of every thread, with those that no model is sent any more. */
  journal(): Promise<readonly StoredEvent[]> {
    return this.#journal.read();
  }

  append(event: SessionEvent): Promise<void> {
    return this.#journal.append(this.thread ? { ...event, thread: this.thread } : event);
  }

  stream(delta: Delta): void {
    this.#journal.stream(delta.channel === "output" ? delta : { ...delta, thread: this.thread });
  }

  /** What has streamed of the open reply. Its event must hold that. */
  get reply(): ReplyPart[] {
    const deltas = this.#journal.streamed(this.thread ?? MAIN_STREAM);
    return deltas.flatMap(({ channel, text }) => (channel === "output" ? [] : { channel, text }));
  }

  /** The same of a call's output. */
  outputOf(callId: string): string | undefined {
    return this.#journal.streamed(callId)[0]?.text;
  }

  /** Closes a reply that was broken off, or that will be requested again. */
  async abandonReply(incomplete: "cut" | "discarded"): Promise<void> {
    const parts = this.reply;
    if (parts.length > 0) await this.append({ type: "assistant.message", parts, calls: [], incomplete });
  }

  /** The ids of the calls of every thread, as of the last `journal`. */
  get callIds(): Set<string> {
    return this.#journal.callIds;
  }
}

interface Stream {
  all: Delta[];
  unwritten: Delta[];
  writtenLength: number;
}

/** What a run's threads share. It gathers deltas into few writes, and keeps all writes in order. */
export class RunJournal {
  readonly callIds = new Set<string>();
  readonly #host: RunHost;
  readonly #onFailure: (error: unknown) => void;
  readonly #events: StoredEvent[] = [];
  readonly #streams = new Map<string, Stream>();
  #lastWrite: Promise<void> = Promise.resolve();
  #ordinal = 0;
  #timer: NodeJS.Timeout | undefined;

  /** `onFailure` hears of a delta that could not be stored, since nobody awaits those. */
  constructor(host: RunHost, onFailure: (error: unknown) => void) {
    this.#host = host;
    this.#onFailure = onFailure;
  }

  async read(): Promise<readonly StoredEvent[]> {
    const lastSeq = (): number => this.#events.at(-1)?.seq ?? 0;
    for (const event of await this.#host.history(lastSeq())) {
      // Another thread may have read it meanwhile.
      if (event.seq <= lastSeq()) continue;
      this.#events.push(event);
      if (event.type === "assistant.message") for (const { id } of event.calls) this.callIds.add(id);
    }
    return this.#events;
  }

  append(event: SessionEvent): Promise<void> {
    const closed = streamClosedBy(event);
    if (closed !== undefined) this.#streams.delete(closed);
    if (this.#streams.size === 0) this.#stopGathering();
    const ordinal = ++this.#ordinal;
    return this.#write(() => this.#host.append(ordinal, event));
  }

  /** The first delta after a pause is written at once. Those that follow it closely share a write. */
  stream(delta: Delta): void {
    if (!delta.text) return;
    const stream = this.#streams.get(streamOf(delta)) ?? { all: [], unwritten: [], writtenLength: 0 };
    this.#streams.set(streamOf(delta), stream);
    joinDelta(stream.all, delta);
    joinDelta(stream.unwritten, delta);
    if (!this.#timer) this.#writeGathered();
  }

  streamed(name: string): readonly Delta[] {
    return this.#streams.get(name)?.all ?? [];
  }

  /** Stores what is still gathered, for a run that ends in mid-message. */
  flush(): Promise<void> {
    this.#writeGathered();
    this.#stopGathering();
    return this.#lastWrite;
  }

  #writeGathered(): void {
    this.#stopGathering();
    const deltas = [...this.#streams.values()].flatMap(takeUnwritten);
    if (deltas.length === 0) return;
    this.#write(() => this.#host.stream(deltas)).catch(this.#onFailure);
    this.#timer = setTimeout(() => this.#writeGathered(), GATHER_MS);
  }

  #stopGathering(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  #write(write: () => Promise<void>): Promise<void> {
    return (this.#lastWrite = this.#lastWrite.then(write));
  }
}

function takeUnwritten(stream: Stream): PlacedDelta[] {
  const deltas = stream.unwritten.splice(0);
  const last = deltas.at(-1);
  // A server may split an emoji between two deltas. Its first half waits for the second.
  if (last && /[\ud800-\udbff]/.test(last.text.slice(-1))) {
    stream.unwritten.push({ ...last, text: last.text.slice(-1) });
    last.text = last.text.slice(0, -1);
  }
  return deltas.flatMap((delta) => {
    const start = stream.writtenLength;
    stream.writtenLength += delta.text.length;
    return delta.text ? { start, delta } : [];
  });
}
