import type { Image, Reply, ReplyPart, ToolSpec } from "../../../schema/model.ts";
import { type HistoryTurn, isJsonObject, type Piece } from "../history.ts";
import type { ModelError } from "../model-error.ts";
import type { ApiChoice } from "../select.ts";
import type { TokenCounts } from "../usage.ts";

export interface Prompt {
  sessionId: string;
  system: string;
  tools: ToolSpec[];
  turns: HistoryTurn[];
}

export interface StreamOutcome {
  pieces: Piece[];
  stop: Reply["stop"];
  tokens: TokenCounts | undefined;
}

export interface StreamSink {
  emit(part: ReplyPart): void;
  /** Makes the error for a failure that the server reported inside the stream. */
  failure(body: unknown): ModelError;
}

/** Gathers one reply from its events. */
export interface StreamReader<Event = unknown> {
  /** Returns true for the last event of the reply. */
  read(event: Event): boolean;
  /** Whether the event only shows that the server is still there. */
  isKeepAlive(event: Event): boolean;
  /** Undefined if the stream stopped short. `sawDone` tells whether it ended with a `[DONE]` marker. */
  outcome(sawDone: boolean): StreamOutcome | undefined;
}

/** How one API spells a request and streams a reply. It does no I/O. */
export interface WireFormat<Quirk extends string = string> {
  /** Follows the base URL. */
  path: string;
  headers(key: string | undefined): Record<string, string>;
  /** The tool call ids that the API accepts. */
  callId: RegExp;
  /** Ways in which a server may depart from the API, each known by its complaint about a request. The first match counts. */
  quirks: Record<Quirk, RegExp>;
  /** The complaint about thinking that is no longer valid where it stands. */
  staleThinking?: RegExp;
  /** Whether a model may end its turn after tool results without a word. */
  mayEndSilently?: boolean;
  /** For an API that demands a limit. */
  defaultOutputLimit?(choice: ApiChoice): number;
  body(prompt: Prompt, choice: ApiChoice, quirks: ReadonlySet<Quirk>): object;
  reader(sink: StreamSink): StreamReader;
}

export function bearer(key: string | undefined): Record<string, string> {
  return key === undefined ? {} : { authorization: `Bearer ${key}` };
}

export function dataUrl({ mime_type, data }: Image): string {
  return `data:${mime_type};base64,${data}`;
}

/** Nested arguments may seem to start over once or twice. Past this, appending would only cost memory. */
const MOST_CHANCE_RESTARTS = 8;

/**
 * A call's arguments as they stream. Each fragment should follow the one before, but some servers send all that they
 * have so far, each time or once more at the end. Only the finished text shows which it was, so both readings are kept.
 */
export class CallArguments {
  #appended = "";
  #restarted = "";
  #restarts = 0;

  add(fragment: string): void {
    const startsOver = this.#isResentIn(fragment);
    if (startsOver) this.#restarts++;
    this.#restarted = startsOver ? fragment : this.#restarted + fragment;
    this.#appended = this.#restarts > MOST_CHANCE_RESTARTS ? this.#restarted : this.#appended + fragment;
  }

  get text(): string {
    return this.#restarts === 0 || isJsonObject(this.#appended) ? this.#appended : this.#restarted;
  }

  /** Some servers close the unfinished JSON each time, so what closes it is left out of the comparison. */
  #isResentIn(fragment: string): boolean {
    if (this.#restarted === "" || !fragment.trimStart().startsWith("{")) return false;
    return fragment.startsWith(this.#restarted.replace(/["\]}]{1,8}$/, ""));
  }
}
