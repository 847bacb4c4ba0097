import type { ClientCapabilities, SessionUpdate, StateUpdate, ToolCall } from "@agentclientprotocol/sdk";
import { isCompactionEvent } from "../../core/agent/compaction/wording.ts";
import type { EventOf, RunOutcome, Update } from "../../core/schema/events.ts";
import { describeOutcome } from "../../core/schema/run-outcome.ts";
import { STOP_REASONS } from "./turn.ts";
import { UpdateMapper } from "./updates.ts";

export interface Addressed {
  sessionId: string;
  update: SessionUpdate;
}

/**
 * Maps a session's journal, and says which ACP session each update is for. To a client with `subagents`, a subagent
 * is a session of its own. Any other sees its calls and notices among the parent's, and then its report.
 */
export class SessionMapper {
  readonly #id: string;
  readonly #capabilities: ClientCapabilities;
  readonly #main: UpdateMapper;
  #subagent: { id: string; mapper: UpdateMapper; asking: Set<string> } | undefined;

  /** `fromStart` says that it will be shown the whole session. */
  constructor(id: string, capabilities: ClientCapabilities, fromStart: boolean) {
    this.#id = id;
    this.#capabilities = capabilities;
    this.#main = new UpdateMapper(capabilities, fromStart);
  }

  get openCall(): ToolCall | undefined {
    return (this.#subagent?.mapper ?? this.#main).openCall;
  }

  map(update: Update): Addressed[] {
    if (update.type === "subagent.started") return this.#start(update);
    const subagent = this.#subagent;
    if (!subagent) return to(this.#id, this.#main.map(update));
    if (update.type === "assistant.message") return to(this.#id, this.#main.spend(update.usage));
    // The meter is of the main conversation.
    if (isCompactionEvent(update)) return to(this.#id, "usage" in update ? this.#main.spend(update.usage) : []);
    if (update.type === "subagent.finished") {
      this.#subagent = undefined;
      return this.#setState(subagent.id, idleState(update));
    }
    if (!this.#capabilities.subagents) return to(this.#id, isTalk(update) ? [] : subagent.mapper.map(marked(update)));

    const updates = subagent.mapper.map(update);
    // Approvals are asked under the session that the user has open, so that one needs the call's card too.
    if (update.type === "tool.proposed" && update.approval_required) subagent.asking.add(update.call_id);
    const cards = updates.filter((mapped) => "toolCallId" in mapped && subagent.asking.has(mapped.toolCallId));
    const state = stateAfter(update);
    return [...to(subagent.id, updates), ...to(this.#id, cards), ...(state ? this.#setState(subagent.id, state) : [])];
  }

  #start({ call_id, title, task, cursor }: Update & EventOf<"subagent.started">): Addressed[] {
    const sessionId = `${this.#id}.${cursor.seq}`;
    this.#subagent = { id: sessionId, mapper: new UpdateMapper(this.#capabilities, false), asking: new Set() };
    if (!this.#capabilities.subagents) return [];
    const message: SessionUpdate = {
      sessionUpdate: "session_message",
      messageId: call_id,
      senderSessionId: this.#id,
      recipientSessionId: sessionId,
      content: [{ type: "text", text: task }],
    };
    return [
      ...to(this.#id, [
        { sessionUpdate: "subagent_update", sessionId, title, state: { state: "running" } },
        ...this.#main.attach({ type: "session", sessionId }),
      ]),
      ...to(sessionId, [message]),
    ];
  }

  #setState(sessionId: string, state: StateUpdate): Addressed[] {
    return this.#capabilities.subagents ? to(this.#id, [{ sessionUpdate: "subagent_update", sessionId, state }]) : [];
  }
}

function to(sessionId: string, updates: SessionUpdate[]): Addressed[] {
  return updates.map((update) => ({ sessionId, update }));
}

function isTalk(update: Update): boolean {
  return update.type === "delta" && update.channel !== "output";
}

function marked(update: Update): Update {
  return update.type === "tool.proposed" ? { ...update, title: `↳ ${update.title}` } : update;
}

function stateAfter({ type }: Update): StateUpdate | undefined {
  if (type === "approval.requested") return { state: "requires_action" };
  return type === "approval.resolved" ? { state: "running" } : undefined;
}

function idleState(outcome: RunOutcome): StateUpdate {
  const { status, limit } = outcome;
  if (status === "cancelled") return { state: "idle", stopReason: status };
  if (status === "done") return { state: "idle", stopReason: limit ? STOP_REASONS[limit] : "end_turn" };
  return { state: "idle", stopReason: "error", error: { code: -32603, message: describeOutcome(outcome) } };
}
