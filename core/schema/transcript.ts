import { endOf, startOf } from "../base/text.ts";
import type { SubagentKind } from "./action.ts";
import {
  type ApprovalAnswer,
  type ApprovalRequest,
  describeUnanswered,
  withoutAdvice,
  withoutSandboxHint,
} from "./approval.ts";
import { describeCompaction } from "./compaction.ts";
import {
  type Cursor,
  type Delta,
  type EventOf,
  joinDelta,
  type PromptPart,
  type RunOutcome,
  type SessionEvent,
  type StoredEvent,
  streamedBy,
} from "./events.ts";
import type { ReplyPart } from "./model.ts";
import { describeOutcome } from "./run-outcome.ts";

const SUBAGENT_NAME_LENGTH = 36;
const REWOUND = { files: "files were", conversation: "conversation was", both: "conversation and the files were" };

/**
 * `pending`: a call has not started. `waiting`: it needs an approval. `unanswered`: that approval has expired.
 * `discarded`: a reply was requested again.
 */
export type Status =
  | ("pending" | "waiting" | "running")
  | (
      | "completed"
      | "failed"
      | "denied"
      | "unanswered"
      | "blocked"
      | "cancelled"
      | "interrupted"
      | "discarded"
      | "queued"
    );

interface Common {
  /** Unique in the session, and the same live and in a replay. */
  id: string;
  /** The id of the item that it is part of: a subagent, or the call that started a subagent or asked about a host. */
  parent?: string;
  /** The subagent whose work it is. A subagent's replies are for its parent, so most readers hide them. */
  thread?: SubagentItem;
  status: Status;
  /** For the user: what was said, or the title of a call or a subagent. Like all text here, it is not escaped. */
  text: string;
}

export interface CallItem extends Common {
  type: "call";
  proposal: EventOf<"tool.proposed">;
  request?: ApprovalRequest;
  answer?: ApprovalAnswer;
  subagent?: SubagentItem;
  /** What it has printed so far. */
  output: string;
  /** What the model was told, without the advice that is only for the model. Empty until the call ends. */
  result: string;
  /** In short, why it did not complete. */
  problem?: string;
}

export interface SubagentItem extends Common {
  type: "subagent";
  call_id: string;
  seq: number;
  agent: SubagentKind;
  /** A short form of its title that no other subagent had while it began. */
  name: string;
}

export type ReplyItem = Common & { type: "reply"; parts: ReplyPart[] };
export type PromptItem = Common & { type: "prompt"; prompt: PromptPart[] };
/** A `marker` is a reset or a rewind, and an `outcome` is the end of a run. */
export interface NoteItem extends Common {
  type: "notice" | "marker" | "compaction" | "outcome";
  level: "info" | "warning";
  /** What a compaction put in the place of the older messages. */
  summary?: string;
}
export type Item = PromptItem | ReplyItem | CallItem | SubagentItem | NoteItem;

export type Input = StoredEvent | ({ type: "delta"; cursor?: Cursor } & Delta);

type Changed<Type extends SessionEvent["type"], Subject> = EventOf<Type> & { item: Subject; isNew: boolean };

/** An event or a delta, with the item that it added or changed. */
export type Change =
  | ({ type: "delta"; item: ReplyItem; isNew: boolean } & ReplyPart)
  | { type: "delta"; channel: "output"; text: string; item: CallItem; isNew: false }
  | Changed<"user.message", PromptItem>
  | Changed<"assistant.message", ReplyItem>
  | Changed<Extract<SessionEvent["type"], `tool.${string}` | `approval.${string}`>, CallItem>
  | Changed<"subagent.started" | "subagent.finished", SubagentItem>
  | Changed<Extract<SessionEvent["type"], `compaction.${string}`>, NoteItem>
  | Changed<"notice" | "session.reset" | "session.rewound" | "run.parked" | "run.finished", NoteItem>;

/**
 * Turns a session's updates into items. The result depends on the updates alone. An item is updated in place, and is
 * held here only while it is open. Any number may be open at once.
 */
export class TranscriptReducer {
  readonly #open = new Map<string, Item>();
  /** By thread. */
  readonly #lastSeq = new Map<string | undefined, number>();
  #lastWait: string | undefined;

  /** Returns nothing for what users do not see, or for a call that was proposed before the first update. */
  apply(input: Input): Change | undefined {
    const item = this.#reduce(input);
    if (input.type !== "delta") this.#lastSeq.set(input.thread, input.seq);
    if (input.type === "subagent.started") this.#lastSeq.set(input.call_id, input.seq);
    if (!item) return undefined;
    const isNew = !this.#open.has(item.id);
    if (input.type === "run.finished") this.#open.clear();
    if (isOpen(item)) this.#open.set(item.id, item);
    else this.#open.delete(item.id);
    return { ...input, item, isNew } as Change;
  }

  openCall(callId: string): CallItem | undefined {
    return this.#latest("call", ({ proposal }) => proposal.call_id === callId);
  }

  get openCalls(): CallItem[] {
    return [...this.#open.values()].filter((item) => item.type === "call");
  }

  #reduce(input: Input): Item | undefined {
    if (input.type === "delta" && input.channel === "output") return updateCall(this.openCall(input.call_id), input);
    const thread = input.thread ? this.#latest("subagent", ({ call_id }) => call_id === input.thread) : undefined;
    const common = { parent: thread?.id, thread, status: "completed", text: "" } as const;
    if (input.type === "assistant.message" || input.type === "delta") {
      // The subagent began before the first update. Its words must not pass for its parent's.
      if (input.thread && !thread) return undefined;
      // A reply streams before it has an event, so it is named after the event before it in its thread.
      const after = this.#lastSeq.get(input.thread) ?? (input.type === "delta" ? input.cursor?.seq : undefined) ?? 0;
      const reply = this.#latest("reply", (open) => open.thread === thread);
      return updateReply(reply ?? { ...common, type: "reply", id: `reply_${after}`, parts: [] }, input);
    }

    // Without its name, a note would not say which of several explorers it is about.
    const about = thread?.agent === "explore" ? `${thread.name}: ` : "";
    const note = (type: NoteItem["type"], text: string, fields?: Partial<NoteItem>): NoteItem => {
      return { ...common, type, id: `${type}_${input.seq}`, text: about + text, level: "info", ...fields };
    };
    switch (input.type) {
      case "user.message": {
        const { prompt, seq } = input;
        return { ...common, type: "prompt", id: `prompt_${seq}`, text: prompt.map(describePart).join("\n"), prompt };
      }
      case "tool.proposed": {
        const { title: text, action, seq } = input;
        const running = this.#latest("call", (open) => open.thread === thread && open.status === "running");
        const parent = action?.type === "connect" && running ? running.id : common.parent;
        const id = `call_${seq}`;
        return { type: "call", id, parent, thread, status: "pending", text, proposal: input, output: "", result: "" };
      }
      case "subagent.started": {
        const { call_id, title: text, seq, agent = "general" } = input;
        const call = this.openCall(call_id);
        const subagent: SubagentItem = {
          type: "subagent",
          id: `subagent_${seq}`,
          parent: call?.id,
          status: "running",
          text,
          call_id,
          seq,
          agent,
          name: this.#freeName(shorten(text)),
        };
        if (call) call.subagent = subagent;
        return subagent;
      }
      case "subagent.finished": {
        const subagent = this.#latest("subagent", (open) => open.call_id === input.call_id);
        return subagent && Object.assign(subagent, { status: statusAfter(input) });
      }
      case "compaction.started":
        return note("compaction", describeCompaction(input), { status: "running" });
      case "compaction.finished":
      case "compaction.abandoned": {
        const compaction = this.#latest("compaction", (open) => open.thread === thread) ?? note("compaction", "");
        const text = about + describeCompaction(input);
        if (input.type === "compaction.finished")
          return Object.assign(compaction, { text, status: "completed", summary: input.summary?.text });
        return Object.assign(compaction, { text, status: input.error ? "failed" : "cancelled", level: "warning" });
      }
      case "compaction.undone":
        return note("notice", describeCompaction(input));
      case "notice":
        return note("notice", input.text, { level: input.level });
      case "session.reset":
        return note("marker", "The session was reset: the model has forgotten what came before.");
      case "session.rewound":
        return note("marker", `The ${REWOUND[input.what]} rewound to before "${input.prompt}".`);
      case "run.parked": {
        // A call that waits shows that itself.
        if (input.wait.approval_id) return undefined;
        // Each probe that fails parks the run again, for the same wait.
        const wait = `${input.run_id} ${input.wait.kind} ${input.wait.since}`;
        const isKnown = wait === this.#lastWait;
        this.#lastWait = wait;
        return isKnown ? undefined : note("notice", input.wait.reason);
      }
      case "run.finished":
        return note("outcome", describeOutcome(input), { status: statusAfter(input) });
      case "context":
        return undefined;
      default:
        return "call_id" in input ? updateCall(this.openCall(input.call_id), input) : undefined;
    }
  }

  #freeName(wanted: string, number = 1): string {
    const name = number > 1 ? `${wanted} #${number}` : wanted;
    return this.#latest("subagent", (open) => open.name === name) ? this.#freeName(wanted, number + 1) : name;
  }

  #latest<Type extends Item["type"]>(
    type: Type,
    matches: (item: Item & { type: Type }) => boolean,
  ): (Item & { type: Type }) | undefined {
    const isOfType = (item: Item): item is Item & { type: Type } => item.type === type;
    return [...this.#open.values()].filter(isOfType).findLast(matches);
  }
}

/** Reads stored events as a watcher gets them, and then the deltas that follow the last one. */
export function* replay(events: readonly StoredEvent[], streaming: readonly Delta[] = []): Generator<Change> {
  const reducer = new TranscriptReducer();
  const asInputs = (deltas: readonly Delta[]): Input[] => deltas.map((delta) => ({ ...delta, type: "delta" }));
  for (const input of [...events.flatMap((event) => [...asInputs(streamedBy(event)), event]), ...asInputs(streaming)]) {
    const change = reducer.apply(input);
    if (change) yield change;
  }
}

/** Each item in its latest state, in the order in which they began. */
export function toItems(events: readonly StoredEvent[], streaming?: readonly Delta[]): Item[] {
  return [...new Set(Array.from(replay(events, streaming), ({ item }) => item))];
}

/** The calls that `events` leave open, by call id. */
export function openCallsIn(events: readonly StoredEvent[]): Map<string, CallItem> {
  const open = toItems(events).filter((item): item is CallItem => item.type === "call" && isOpen(item));
  return new Map(open.map((call) => [call.proposal.call_id, call]));
}

/** `items` by the id of their parent, so that work that ran together can be drawn one piece after another. */
export function byParent(items: Item[]): Map<string | undefined, Item[]> {
  const children = new Map<string | undefined, Item[]>();
  for (const item of items) {
    const siblings = children.get(item.parent) ?? [];
    siblings.push(item);
    children.set(item.parent, siblings);
  }
  return children;
}

/** What goes before a subagent's call in a flat list. It names an explorer, since others may be working beside it. */
export function threadMark({ thread }: Item): string {
  if (!thread) return "";
  return thread.agent === "explore" ? `↳ [${thread.name}] ` : "↳ ";
}

export function isOpen({ status }: Item): boolean {
  return status === "pending" || status === "waiting" || status === "running";
}

/** A diff says all that an edit does, unless it is an undo. Only the title of that names the git refs that it moves. */
export function isShownByDiff({ proposal: { action, name } }: CallItem): boolean {
  return action?.type === "edit" && name !== "undo" && name !== "redo";
}

/** It keeps both ends, since the tasks of explorers often begin with the same words. */
function shorten(title: string): string {
  const half = SUBAGENT_NAME_LENGTH / 2;
  return title.length > SUBAGENT_NAME_LENGTH ? `${startOf(title, half)}…${endOf(title, half)}` : title;
}

function updateReply(
  reply: ReplyItem,
  input: EventOf<"assistant.message"> | ({ type: "delta" } & ReplyPart),
): ReplyItem {
  if (input.type === "delta") {
    joinDelta(reply.parts, { channel: input.channel, text: input.text });
    if (input.channel === "text") reply.text += input.text;
    reply.status = "running";
  } else reply.status = input.incomplete === "cut" ? "interrupted" : (input.incomplete ?? "completed");
  return reply;
}

function updateCall(call: CallItem | undefined, input: Input): CallItem | undefined {
  if (!call) return undefined;
  if (input.type === "delta") call.output += input.text;
  if (input.type === "approval.requested") [call.status, call.request] = ["waiting", input];
  if (input.type === "approval.resolved") [call.status, call.answer] = ["pending", input];
  if (input.type === "tool.started") call.status = "running";
  if (input.type === "tool.finished") {
    call.status = input.status;
    call.result = input.status === "denied" ? withoutAdvice(input.output) : withoutSandboxHint(input.output);
    if (input.status === "denied" && call.answer?.decision === "expired") {
      call.status = "unanswered";
      // Older sessions have it stored as a denial.
      const type = call.proposal.action?.type;
      if (type !== "question")
        call.result = describeUnanswered(call.answer, type === "connect" ? "connection" : "call");
    }
    if (input.status !== "completed") call.problem = describeProblem(call, input);
  }
  return call;
}

function describeProblem(
  { result, proposal }: CallItem,
  { status, streamed, exit_code }: EventOf<"tool.finished">,
): string {
  if (status === "denied") return result;
  if (status === "queued") return "Not run here: it was queued for an approval.";
  // What follows is the server's error page.
  if (proposal.action?.type === "fetch") return result.split("\n", 1).join("");
  if (status === "failed" && exit_code) return `Exit code ${exit_code}.`;
  // The user has seen a command's output, and its last line says how it ended.
  return streamed ? result.slice(result.lastIndexOf("\n") + 1) : result;
}

function statusAfter({ status, limit }: RunOutcome): Status {
  if (status !== "done") return status;
  return limit ? "failed" : "completed";
}

function describePart(part: PromptPart): string {
  return part.type === "text" ? part.text : `[${part.type === "image" ? "image" : part.uri}]`;
}
