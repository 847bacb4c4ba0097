import type { ClientCapabilities, SessionUpdate, ToolCall, ToolCallContent } from "@agentclientprotocol/sdk";
import { describeCompaction } from "../../core/agent/compaction/wording.ts";
import { usageAfter } from "../../core/schema/compaction.ts";
import type { Delta, Update } from "../../core/schema/events.ts";
import type { Usage } from "../../core/schema/model.ts";
import { describeOutcome } from "../../core/schema/run-outcome.ts";
import { type CallView, viewOf } from "./call-updates.ts";
import { CompactionView } from "./compaction.ts";
import { toContentBlock } from "./content.ts";
import type { KeptMeta } from "./palyra-methods.ts";

const REWOUND = {
  files: "The files were",
  conversation: "The conversation was",
  both: "The conversation and the files were",
};

/** Turns a session's journal into ACP updates, the same way live and in a replay. */
export class UpdateMapper {
  readonly #capabilities: ClientCapabilities;
  readonly #compactions: CompactionView;
  /** Those that are open, by id. Tools run one at a time, but a command may have asked for a connection. */
  readonly #calls = new Map<string, CallView>();
  /** Null once any part of it is unknown. */
  #costUsd: number | null;
  #context: { used: number; size: number } | undefined;

  /** `fromStart` says that it will be shown the whole session, and so can add up its cost. */
  constructor(capabilities: ClientCapabilities, fromStart: boolean) {
    this.#capabilities = capabilities;
    this.#compactions = new CompactionView(capabilities);
    this.#costUsd = fromStart ? 0 : null;
  }

  get #call(): CallView | undefined {
    return [...this.#calls.values()].at(-1);
  }

  get openCall(): ToolCall | undefined {
    return this.#call?.toolCall;
  }

  attach(content: ToolCallContent): SessionUpdate[] {
    return this.#call?.attach?.(content) ?? [];
  }

  /** Adds to the cost alone, as for a subagent's reply, which takes no room in this context. */
  spend(usage: Usage | undefined): SessionUpdate[] {
    if (!usage) return [];
    this.#costUsd = this.#costUsd === null || usage.cost_usd === null ? null : this.#costUsd + usage.cost_usd;
    const cost = this.#costUsd === null ? undefined : { amount: this.#costUsd, currency: "USD" };
    return this.#context ? [{ sessionUpdate: "usage_update", ...this.#context, cost }] : [];
  }

  map(update: Update): SessionUpdate[] {
    switch (update.type) {
      case "delta":
        return this.#delta(update);
      case "user.message":
        return update.prompt.map((part) => ({ sessionUpdate: "user_message_chunk", content: toContentBlock(part) }));
      case "assistant.message":
        return update.usage ? this.#usage(update.usage) : [];
      case "tool.proposed": {
        const call = viewOf(update, this.#capabilities);
        this.#calls.set(update.call_id, call);
        return call.proposed;
      }
      case "approval.resolved":
        return update.keep ? this.#kept(update.keep) : [];
      case "tool.started":
        return this.#call?.started() ?? [];
      case "tool.finished": {
        const call = this.#calls.get(update.call_id);
        this.#calls.delete(update.call_id);
        return call?.finished(update) ?? [];
      }
      case "compaction.started":
      case "compaction.abandoned":
        return [this.#compactions.map(update)];
      case "compaction.finished":
        return [this.#compactions.map(update), ...this.#usage(usageAfter(update))];
      case "compaction.undone":
        return [this.#notice("info", describeCompaction(update))];
      case "notice":
        return [this.#notice(update.level, update.text)];
      case "session.reset":
        return [this.#notice("info", "The session was reset: the model has forgotten what came before.")];
      case "session.rewound":
        return [this.#notice("info", `${REWOUND[update.what]} rewound to before "${update.prompt}".`)];
      case "run.finished":
        return update.status === "done" || update.status === "cancelled"
          ? []
          : [this.#notice("error", describeOutcome(update))];
      default:
        return [];
    }
  }

  #delta(delta: Delta): SessionUpdate[] {
    if (delta.channel === "output") return this.#calls.get(delta.call_id)?.output(delta.text) ?? [];
    const sessionUpdate = delta.channel === "text" ? "agent_message_chunk" : "agent_thought_chunk";
    return [{ sessionUpdate, content: { type: "text", text: delta.text } }];
  }

  #kept(keep: string[]): SessionUpdate[] {
    const toolCallId = this.openCall?.toolCallId;
    if (!toolCallId || !this.#capabilities._meta?.palyra) return [];
    return [{ sessionUpdate: "tool_call_update", toolCallId, _meta: { palyra: { keep } satisfies KeptMeta } }];
  }

  #usage(usage: Usage): SessionUpdate[] {
    this.#context = { used: usage.input_tokens + usage.output_tokens, size: usage.context_window };
    return this.spend(usage);
  }

  #notice(severity: "info" | "warning" | "error", text: string): SessionUpdate {
    if (this.#capabilities.session?.notices) return { sessionUpdate: "notice", severity, title: text };
    // A notice may quote a server, whose text must not become a link or an image.
    const plain = text.replace(/\s*\n\s*/g, " ").replace(/[\\[\]<`*]/g, "\\$&");
    return { sessionUpdate: "agent_message_chunk", content: { type: "text", text: `\n\n> ${plain}\n\n` } };
  }
}
