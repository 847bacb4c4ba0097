import type {
  ClientCapabilities,
  SessionUpdate,
  StateUpdate,
  ToolCall,
  ToolCallContent,
} from "@agentclientprotocol/sdk";
import { fenced } from "../../core/base/text.ts";
import { usageAfter } from "../../core/schema/compaction.ts";
import type { RunOutcome, Update } from "../../core/schema/events.ts";
import type { Usage } from "../../core/schema/model.ts";
import { describeOutcome } from "../../core/schema/run-outcome.ts";
import { type CallItem, type Change, type SubagentItem, TranscriptReducer } from "../../core/schema/transcript.ts";
import { callUpdates, toCard } from "./call-updates.ts";
import { compactionUpdate } from "./compaction.ts";
import { toContentBlock } from "./content.ts";
import { STOP_REASONS } from "./turn.ts";

export interface Addressed {
  sessionId: string;
  update: SessionUpdate;
}

/**
 * Turns a session's journal into ACP updates, the same way live and in a replay. To a client with `subagents`, a
 * subagent is a session of its own. Any other sees its calls and notices among the parent's, and then its report.
 */
export class SessionMapper {
  readonly #id: string;
  readonly #capabilities: ClientCapabilities;
  readonly #reducer = new TranscriptReducer();
  /** Null once any part of it is unknown. */
  #costUsd: number | null;
  #context: { used: number; size: number } | undefined;

  /** `fromStart` says that it will be shown the whole session, and so can add up its cost. */
  constructor(id: string, capabilities: ClientCapabilities, fromStart: boolean) {
    this.#id = id;
    this.#capabilities = capabilities;
    this.#costUsd = fromStart ? 0 : null;
  }

  /** What a permission request shows of an open call. */
  card(callId: string): ToolCall | undefined {
    const call = this.#reducer.openCall(callId);
    return call && toCard(call, this.#capabilities);
  }

  map(update: Update): Addressed[] {
    const change = this.#reducer.apply(update);
    if (!change) return [];
    const { type, thread } = change.item;
    if (!thread) return [...to(this.#id, this.#draw(change)), ...this.#announce(change)];
    // The meter is of the main conversation, so a subagent adds only to the cost.
    if (change.type === "assistant.message" || change.type === "compaction.finished")
      return to(this.#id, this.#spend(change.usage));
    if (type === "compaction") return [];
    if (!this.#capabilities.subagents) return type === "reply" ? [] : to(this.#id, this.#draw(change));

    const updates = this.#draw(change);
    // Approvals are asked under the session that the user has open, so that one needs the call's card too.
    const asks = change.item.type === "call" && change.item.proposal.approval_required;
    const forParent: SessionUpdate[] = asks ? updates.filter((mapped) => "toolCallId" in mapped) : [];
    if (change.type === "approval.requested") forParent.push(this.#state(thread, { state: "requires_action" }));
    if (change.type === "approval.resolved") forParent.push(this.#state(thread, { state: "running" }));
    return [...to(this.#sessionOf(thread), updates), ...to(this.#id, forParent)];
  }

  notice(severity: "info" | "warning" | "error", text: string): SessionUpdate {
    if (this.#capabilities.session?.notices) return { sessionUpdate: "notice", severity, title: text };
    // A notice may quote a server, whose text must not become a link or an image.
    const plain = text.includes("\n") ? fenced(text) : `> ${text.replace(/[\\[\]<`*]/g, "\\$&")}`;
    return { sessionUpdate: "agent_message_chunk", content: { type: "text", text: `\n\n${plain}\n\n` } };
  }

  #draw(change: Change): SessionUpdate[] {
    if (isCallChange(change)) return callUpdates(change, this.#capabilities, this.#linkTo(change.item.subagent));
    switch (change.type) {
      case "delta": {
        const sessionUpdate = change.channel === "text" ? "agent_message_chunk" : "agent_thought_chunk";
        return [{ sessionUpdate, content: { type: "text", text: change.text } }];
      }
      case "user.message":
        return change.prompt.map((part) => ({ sessionUpdate: "user_message_chunk", content: toContentBlock(part) }));
      case "assistant.message":
        return change.usage ? this.#measure(change.usage) : [];
      case "compaction.started":
      case "compaction.abandoned":
        return [compactionUpdate(change, this.#capabilities)];
      case "compaction.finished":
        return [compactionUpdate(change, this.#capabilities), ...this.#measure(usageAfter(change))];
      case "run.finished":
        return change.status === "done" || change.status === "cancelled"
          ? []
          : [this.notice("error", change.item.text)];
      default:
        return change.item.type === "subagent" ? [] : [this.notice(change.item.level, change.item.text)];
    }
  }

  /** Tells a client with `subagents` that one has started or ended. */
  #announce(change: Change): Addressed[] {
    if (!this.#capabilities.subagents) return [];
    if (change.type === "subagent.finished") return to(this.#id, [this.#state(change.item, idleState(change))]);
    if (change.type !== "subagent.started") return [];
    const { call_id, title, task, item } = change;
    const sessionId = this.#sessionOf(item);
    const updates: SessionUpdate[] = [
      { sessionUpdate: "subagent_update", sessionId, title, state: { state: "running" } },
    ];
    if (item.parent)
      updates.push({ sessionUpdate: "tool_call_update", toolCallId: call_id, content: this.#linkTo(item) });
    const message: SessionUpdate = {
      sessionUpdate: "session_message",
      messageId: call_id,
      senderSessionId: this.#id,
      recipientSessionId: sessionId,
      content: [{ type: "text", text: task }],
    };
    return [...to(this.#id, updates), ...to(sessionId, [message])];
  }

  #sessionOf({ seq }: SubagentItem): string {
    return `${this.#id}.${seq}`;
  }

  #linkTo(subagent: SubagentItem | undefined): ToolCallContent[] {
    return subagent && this.#capabilities.subagents ? [{ type: "session", sessionId: this.#sessionOf(subagent) }] : [];
  }

  #state(subagent: SubagentItem, state: StateUpdate): SessionUpdate {
    return { sessionUpdate: "subagent_update", sessionId: this.#sessionOf(subagent), state };
  }

  #measure(usage: Usage): SessionUpdate[] {
    this.#context = { used: usage.input_tokens + usage.output_tokens, size: usage.context_window };
    return this.#spend(usage);
  }

  #spend(usage: Usage | undefined): SessionUpdate[] {
    if (!usage) return [];
    this.#costUsd = this.#costUsd === null || usage.cost_usd === null ? null : this.#costUsd + usage.cost_usd;
    const cost = this.#costUsd === null ? undefined : { amount: this.#costUsd, currency: "USD" };
    return this.#context ? [{ sessionUpdate: "usage_update", ...this.#context, cost }] : [];
  }
}

function isCallChange(change: Change): change is Extract<Change, { item: CallItem }> {
  return change.item.type === "call";
}

function to(sessionId: string, updates: SessionUpdate[]): Addressed[] {
  return updates.map((update) => ({ sessionId, update }));
}

function idleState(outcome: RunOutcome): StateUpdate {
  const { status, limit } = outcome;
  if (status === "cancelled") return { state: "idle", stopReason: status };
  if (status === "done") return { state: "idle", stopReason: limit ? STOP_REASONS[limit] : "end_turn" };
  return { state: "idle", stopReason: "error", error: { code: -32603, message: describeOutcome(outcome) } };
}
