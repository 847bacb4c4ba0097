import type { EventOf, SessionEvent, StoredEvent } from "../../schema/events.ts";
import { eventsOfThread } from "../../schema/thread.ts";

/** What came to the run from outside the loop. A replay is given these, and must produce the rest. */
const INPUTS = new Set<SessionEvent["type"]>(["session.prefix", "context", "user.message", "compaction.finished"]);

/** The replay has come to where a failure, a cancel or a kill ended the run. */
export class EndOfRecording extends Error {}

export class Divergence extends Error {
  /** The event of the case at which the two part. */
  readonly seq: number;
  readonly recorded: string;
  readonly replayed: string;

  constructor(seq: number, recorded: string, replayed: string) {
    super("The replay diverged.");
    this.seq = seq;
    this.recorded = recorded;
    this.replayed = replayed;
  }
}

/** A run's steps, to be played in order. A subagent's work is left out: its report is the result of a call. */
export class Recording {
  readonly outcome: StoredEvent & EventOf<"run.finished">;
  readonly #steps: StoredEvent[];
  #position = 0;

  /** `events` end with `run.finished`. */
  constructor(events: StoredEvent[]) {
    this.outcome = events.at(-1) as Recording["outcome"];
    const main = eventsOfThread(events);
    const stepsOf = (callId: string): StoredEvent[] =>
      main.filter(
        (event) => (event.type === "tool.proposed" || event.type === "tool.finished") && event.call_id === callId,
      );
    const called = new Set(
      main.flatMap((event) => (event.type === "assistant.message" ? event.calls : [])).map(({ id }) => id),
    );
    this.#steps = main.flatMap((event) => {
      if (event.type === "assistant.message") return event.incomplete ? [] : event;
      // Calls that ran together are played one after another.
      if (event.type === "tool.proposed") return called.has(event.call_id) ? stepsOf(event.call_id) : [];
      return INPUTS.has(event.type) ? event : [];
    });
    // Such a message came too late to steer the run.
    while (!this.wasCutShort && this.#steps.at(-1)?.type === "user.message") this.#steps.pop();
  }

  get wasCutShort(): boolean {
    return this.outcome.status !== "done" && this.outcome.status !== "blocked";
  }

  get replies(): number {
    return this.#steps.filter(({ type }) => type === "assistant.message").length;
  }

  /** The steps that have not been played. */
  get rest(): StoredEvent[] {
    return this.#steps.slice(this.#position);
  }

  /** The inputs that come next: all of them, or those up to the last message of the user's. */
  takeInputs(upTo?: "user.message"): StoredEvent[] {
    const { rest } = this;
    const end = rest.findIndex(({ type }) => !INPUTS.has(type));
    const inputs = end < 0 ? rest : rest.slice(0, end);
    const taken = upTo ? inputs.slice(0, inputs.findLastIndex(({ type }) => type === upTo) + 1) : inputs;
    this.#position += taken.length;
    return taken;
  }

  /** The next step, which must be of this type. `replayed` says what the loop did, in case it is not. */
  take<Type extends SessionEvent["type"]>(type: Type, replayed: string): StoredEvent & EventOf<Type> {
    const step = this.#steps[this.#position];
    if (!step && this.wasCutShort) throw new EndOfRecording();
    if (step?.type !== type)
      throw new Divergence((step ?? this.outcome).seq, describeStep(step ?? this.outcome), replayed);
    this.#position++;
    return step as StoredEvent & EventOf<Type>;
  }
}

export function describeStep(event: SessionEvent): string {
  switch (event.type) {
    case "assistant.message":
      return "a request to the model";
    case "tool.proposed":
      return `the call ${event.name} ${JSON.stringify(event.input)}`;
    case "tool.finished":
      return `a result, ${event.status}: ${event.output}`;
    case "run.finished":
      return `the end of the run: ${[event.status, event.limit, event.error?.message].filter(Boolean).join(", ")}`;
    default:
      return `the event ${event.type}`;
  }
}
