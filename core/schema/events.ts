import * as z from "zod";
import { Failure } from "../base/errors.ts";
import { Action, SUBAGENTS } from "./action.ts";
import { ApprovalAnswer, ApprovalRequest } from "./approval.ts";
import { Compaction, Trigger } from "./compaction.ts";
import { Image, NativeReply, ReplyPart, Routing, ToolCall, ToolSpec, Usage } from "./model.ts";
import { Verification } from "./verification.ts";
import { Wait } from "./wait.ts";

export const PromptPart = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text"), text: z.string() }),
  /** Content that the client attached. */
  z.object({ type: z.literal("resource"), uri: z.string(), text: z.string() }),
  /** Something that the user pointed at. A `file:` address may end in a line range. */
  z.object({ type: z.literal("link"), uri: z.string(), name: z.string() }),
  z.object({ type: z.literal("image"), ...Image.shape }),
]);
export type PromptPart = z.infer<typeof PromptPart>;
export type Prompt = PromptPart[];

export const RunOutcome = z.object({
  /** `blocked`: it needed an approval that nobody gave. `interrupted`: its process ended first. */
  status: z.enum(["done", "failed", "cancelled", "blocked", "interrupted"]),
  /** Why a run that is `done` stopped short. */
  limit: z.enum(["max_steps", "max_tokens", "refusal"]).optional(),
  error: Failure.optional(),
  /** Of a run that had checks, and got as far as running them. */
  verification: Verification.optional(),
});
export type RunOutcome = z.infer<typeof RunOutcome>;

/** Marks a subagent's work, with the id of the call that started the subagent. The main conversation has none. */
const Thread = z.string().optional();

export const Proposal = z.object({
  thread: Thread,
  call_id: z.string(),
  name: z.string(),
  input: z.unknown(),
  title: z.string(),
  /** Absent when the call could not be planned. */
  action: Action.optional(),
});
export type Proposal = z.infer<typeof Proposal>;

/** What an edit did to the text at a real path, as digests. `before` is null where the model wrote all of the text. */
export const EditedText = z.object({ path: z.string(), before: z.string().nullable(), after: z.string() });
export type EditedText = z.infer<typeof EditedText>;

export const REWIND_SCOPES = ["files", "conversation", "both"] as const;

const event = <const Type extends string, Shape extends z.ZodRawShape>(
  type: Type,
  shape: Shape,
): z.ZodObject<{ type: z.ZodLiteral<Type>; thread: typeof Thread } & Shape> =>
  z.object({ type: z.literal(type), thread: Thread, ...shape });

/** All that a session's journal holds. Events never change once they are stored. */
export const SessionEvent = z.discriminatedUnion("type", [
  /** What every request of the session starts with. `facts` are those that `system` includes, by topic. */
  event("session.prefix", {
    system: z.string(),
    tools: z.array(ToolSpec),
    facts: z.record(z.string(), z.string()),
  }),
  /** The model forgets all that came before. */
  event("session.reset", {}),
  /** Unless it was only the files, the model forgets the events from `from_seq`, where the run of `prompt` started. */
  event("session.rewound", { what: z.enum(REWIND_SCOPES), from_seq: z.number(), prompt: z.string() }),
  event("run.started", { model: z.string(), routing: Routing.optional() }),
  /** The model is not sent this run again, nor the unanswered prompts before it that start at `from_seq`. */
  event("run.withdrawn", { from_seq: z.number().optional() }),
  /** No process holds the run until `run.resumed`. Its subagents, and the calls that have not started, stay open. */
  event("run.parked", { wait: Wait }),
  event("run.resumed", {}),
  event("run.finished", RunOutcome.shape),
  event("user.message", { prompt: z.array(PromptPart) }),
  /**
   * Something that the model is told and the user need not see. One with a `topic` is told again when it changes.
   * One with a `call_id` goes with the result of that call.
   */
  event("context", { text: z.string(), topic: z.string().optional(), call_id: z.string().optional() }),
  event("assistant.message", {
    parts: z.array(ReplyPart),
    calls: z.array(ToolCall),
    /** `cut`: the run ended in mid-reply. `discarded`: the request was sent again, so the model never reads this one. */
    incomplete: z.enum(["cut", "discarded"]).optional(),
    /** Absent where the model ended it in the usual way. */
    stop: z.enum(["pause", "max_tokens", "refusal"]).optional(),
    usage: Usage.optional(),
    native: NativeReply.optional(),
  }),
  event("tool.proposed", { ...Proposal.shape, approval_required: z.boolean() }),
  event("approval.requested", ApprovalRequest.shape),
  event("approval.resolved", { approval_id: z.string(), call_id: z.string(), ...ApprovalAnswer.shape }),
  /** The intent, stored before the tool acts. */
  event("tool.started", { call_id: z.string() }),
  event("tool.finished", {
    call_id: z.string(),
    /** `queued`: it has not run. It is an outward step, which its execution does later if that is allowed. */
    status: z.enum(["completed", "failed", "denied", "interrupted", "queued"]),
    /** What the model reads. */
    output: z.string(),
    /** What the user saw while it ran. */
    streamed: z.string().optional(),
    exit_code: z.number().optional(),
    /** Of an edit: the files whose new text follows from the old one, the call and its output. */
    edited: z.array(EditedText).optional(),
  }),
  /** The subagent's own events have `call_id` as their thread. `agent` is absent in runs from before store format 6. */
  event("subagent.started", {
    call_id: z.string(),
    title: z.string(),
    task: z.string(),
    agent: z.enum(SUBAGENTS).optional(),
  }),
  event("subagent.finished", { call_id: z.string(), ...RunOutcome.shape }),
  event("compaction.started", { trigger: Trigger }),
  /** From here on, the model reads what came before as this says. */
  event("compaction.finished", Compaction.shape),
  event("compaction.abandoned", { error: z.string().optional() }),
  /** Takes back the latest compaction that is in force. */
  event("compaction.undone", {}),
  event("notice", { level: z.enum(["info", "warning"]), text: z.string() }),
]);
export type SessionEvent = z.infer<typeof SessionEvent>;
export type EventOf<Type extends SessionEvent["type"]> = Extract<SessionEvent, { type: Type }>;

export type StoredEvent = SessionEvent & { seq: number; run_id: string | null; at: string };

/** Text that streams ahead of the event that will hold it. */
export const Delta = z.union([
  ReplyPart.extend({ thread: Thread }),
  z.object({ channel: z.literal("output"), call_id: z.string(), text: z.string() }),
]);
export type Delta = z.infer<typeof Delta>;

/** A delta that begins `start` characters into its stream. */
export const PlacedDelta = z.object({ start: z.int().min(0), delta: Delta });
export type PlacedDelta = z.infer<typeof PlacedDelta>;

/** A place in a journal: after event `seq`, and some characters into each stream that is open there. */
export const Cursor = z.object({
  seq: z.int().min(0),
  /** Of the main conversation's reply. */
  offset: z.int().min(0),
  /** Of the other streams, by name. */
  offsets: z.record(z.string(), z.int().min(0)).optional(),
});
export type Cursor = z.infer<typeof Cursor>;

/** What a watcher gets. All of an event's streamed text comes as deltas before it, live or replayed. */
export type Update = (StoredEvent | ({ type: "delta"; run_id: string | null } & Delta)) & { cursor: Cursor };

export const MAIN_STREAM = "";

/** Each open item has a stream. A call's output, and the reply of the subagent that a call started, have the call's id. */
export function streamOf(delta: Delta): string {
  return delta.channel === "output" ? delta.call_id : (delta.thread ?? MAIN_STREAM);
}

export function streamClosedBy(closing: SessionEvent): string | undefined {
  if (closing.type === "assistant.message") return closing.thread ?? MAIN_STREAM;
  return closing.type === "tool.finished" ? closing.call_id : undefined;
}

/** All the text of the stream that an event closes. */
export function streamedBy(closing: SessionEvent): Delta[] {
  const { type, thread } = closing;
  if (type === "assistant.message") return thread ? closing.parts.map((part) => ({ ...part, thread })) : closing.parts;
  if (type !== "tool.finished" || !closing.streamed) return [];
  return [{ channel: "output", call_id: closing.call_id, text: closing.streamed }];
}

/** What the model said, without its thinking. */
export function answerOf(message: EventOf<"assistant.message">): string {
  return message.parts.map((part) => (part.channel === "text" ? part.text : "")).join("");
}

/** Adds `delta` to `deltas`, joined to the last one where both are of one stream and channel. */
export function joinDelta<Part extends Delta>(deltas: Part[], delta: Part): void {
  const last = deltas.at(-1);
  if (last?.channel === delta.channel && streamOf(last) === streamOf(delta)) last.text += delta.text;
  else deltas.push({ ...delta });
}

export interface WatchRequest {
  session_id: string;
  after: Cursor;
  /** Whether to wait for more at the end of the journal. */
  follow: boolean;
}

export interface RunRef {
  sessionId: string;
  runId: string;
}
