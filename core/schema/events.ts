import * as z from "zod";
import { Failure } from "../base/errors.ts";
import { Action } from "./action.ts";
import { ApprovalAnswer, ApprovalRequest } from "./approval.ts";
import { Compaction, Trigger } from "./compaction.ts";
import { Image, NativeReply, ReplyPart, Routing, ToolCall, ToolSpec, Usage } from "./model.ts";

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
});
export type RunOutcome = z.infer<typeof RunOutcome>;

export const Proposal = z.object({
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
): z.ZodObject<{ type: z.ZodLiteral<Type> } & Shape> => z.object({ type: z.literal(type), ...shape });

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
  event("run.finished", RunOutcome.shape),
  event("user.message", { prompt: z.array(PromptPart) }),
  /** Something that the model is told and the user need not see. One with a `topic` is told again when it changes. */
  event("context", { text: z.string(), topic: z.string().optional() }),
  event("assistant.message", {
    parts: z.array(ReplyPart),
    calls: z.array(ToolCall),
    /** `cut`: the run ended in mid-reply. `discarded`: the request was sent again, so the model never reads this one. */
    incomplete: z.enum(["cut", "discarded"]).optional(),
    usage: Usage.optional(),
    native: NativeReply.optional(),
  }),
  event("tool.proposed", { ...Proposal.shape, approval_required: z.boolean() }),
  event("approval.requested", ApprovalRequest.shape),
  event("approval.resolved", { approval_id: z.string(), call_id: z.string(), ...ApprovalAnswer.shape }),
  /** The intent, stored before the tool acts. */
  event("tool.started", { call_id: z.string() }),
  /** What a running tool had streamed when a question came between, such as one about a connection. */
  event("tool.output", { call_id: z.string(), text: z.string() }),
  event("tool.finished", {
    call_id: z.string(),
    status: z.enum(["completed", "failed", "denied", "interrupted"]),
    /** What the model reads. */
    output: z.string(),
    /** What the user saw while it ran. */
    streamed: z.string().optional(),
    /** How many characters of that its `tool.output` events hold too. */
    streamed_earlier: z.number().optional(),
    exit_code: z.number().optional(),
    /** Of an edit: the files whose new text follows from the old one, the call and its output. */
    edited: z.array(EditedText).optional(),
  }),
  /** The events from here to its end are those of the subagent that the call `call_id` started. */
  event("subagent.started", { call_id: z.string(), title: z.string(), task: z.string() }),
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
export type Delta = ReplyPart | { channel: "output"; call_id: string; text: string };

/** A place in a journal: after event `seq`, and `offset` characters into the message that streams after it. */
export const Cursor = z.object({ seq: z.int().min(0), offset: z.int().min(0) });
export type Cursor = z.infer<typeof Cursor>;

/** What a watcher gets. All of an event's streamed text comes as deltas before it, live or replayed. */
export type Update = (StoredEvent | ({ type: "delta"; run_id: string | null } & Delta)) & { cursor: Cursor };

export function streamedBy(closing: SessionEvent): Delta[] {
  if (closing.type === "assistant.message") return closing.parts;
  if (closing.type !== "tool.output" && closing.type !== "tool.finished") return [];
  const text = closing.type === "tool.output" ? closing.text : closing.streamed?.slice(closing.streamed_earlier);
  return text ? [{ channel: "output", call_id: closing.call_id, text }] : [];
}

/** What the model said, without its thinking. */
export function answerOf(message: EventOf<"assistant.message">): string {
  return message.parts.map((part) => (part.channel === "text" ? part.text : "")).join("");
}

/** Adds `delta` to `deltas`, joined to the last one where both are of one channel. */
export function joinDelta<Part extends Delta>(deltas: Part[], delta: Part): void {
  const last = deltas.at(-1);
  if (last?.channel === delta.channel) last.text += delta.text;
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
