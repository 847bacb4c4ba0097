import type { ContentBlock, SessionUpdate, ToolCall, ToolCallUpdate } from "@agentclientprotocol/sdk";
import type { KeptMeta } from "../../bridge/acp/palyra-methods.ts";
import type { FilePreview } from "../../core/schema/file-preview.ts";
import type { ApprovalCard, Item, Remedy, TranscriptPage } from "../protocol.ts";
import { Marks } from "../review/marks.ts";
import { partOf } from "./blocks.ts";
import { outputOf, previewsOf, toChanges, type ToolItem, toToolItem } from "./tool-item.ts";

const PAGE_LENGTH = 60;

type Notice = Item & { kind: "notice" };

export interface TranscriptListener {
  put(item: Item): void;
  append(id: number, text: string): void;
}

/** A session as the chat shows it, built from ACP's updates. An item is replaced and never changed. */
export class Transcript {
  readonly #root: string;
  readonly #listener: TranscriptListener;
  /** By id. A place that was reserved stays empty until it is filled. */
  readonly #items: (Item | undefined)[] = [];
  readonly #calls = new Map<string, number>();
  readonly #previews = new Map<number, FilePreview[]>();
  /** The message that the next chunk of its kind continues. */
  #open: number | undefined;
  #lastNotice = -1;

  constructor(root: string, listener: TranscriptListener) {
    this.#root = root;
    this.#listener = listener;
  }

  get isEmpty(): boolean {
    return !this.#items.some((item) => item?.kind === "user");
  }

  page(before = this.#items.length): TranscriptPage {
    const start = Math.max(0, before - PAGE_LENGTH);
    return { items: this.#items.slice(start, before).filter((item) => item !== undefined), hasEarlier: start > 0 };
  }

  previews(itemId: number): FilePreview[] {
    return this.#previews.get(itemId) ?? [];
  }

  apply(update: SessionUpdate): void {
    switch (update.sessionUpdate) {
      case "user_message_chunk":
        return this.#userChunk(update.content);
      case "agent_message_chunk":
        return this.#agentChunk("answer", update.content);
      case "agent_thought_chunk":
        return this.#agentChunk("thinking", update.content);
      case "tool_call":
        return this.#startCall(update);
      case "tool_call_update":
        return this.#updateCall(update);
      case "notice": {
        const severity = update.severity === "error" ? "error" : update.severity === "warning" ? "warning" : "info";
        this.endMessage();
        return this.notice(severity, [update.title, update.description].filter(Boolean).join("\n"));
      }
      default:
    }
  }

  /** Shows what the user just sent. An answer that is streaming goes on above it, in one piece. */
  addPrompt(prompt: ContentBlock[]): void {
    const parts = prompt.map(partOf);
    const text = parts.map((part) => part.text).join("");
    this.put({ id: this.reserve(), kind: "user", text, attachments: parts.flatMap((part) => part.attachments) });
  }

  notice(severity: Notice["severity"], text: string, remedies: Remedy[] = []): void {
    this.offer([]);
    this.#lastNotice = this.reserve();
    this.put({ id: this.#lastNotice, kind: "notice", severity, text, remedies });
  }

  /** Gives the last notice other ways out, or none once the conversation has gone on. */
  offer(remedies: Remedy[]): void {
    const notice = this.#items[this.#lastNotice];
    if (notice?.kind === "notice" && notice.remedies.length + remedies.length > 0) this.put({ ...notice, remedies });
  }

  /** Without a card, the call no longer waits, and `marks` are what was decided. */
  showApproval(callId: string, approval: ApprovalCard | undefined, marks: Marks): void {
    const item = this.#call(callId);
    if (item) this.put({ ...item, approval, changes: toChanges(this.previews(item.id), this.#root, marks) });
  }

  /** The agent is gone, so what it was doing will never report its end. */
  failOpenCalls(): void {
    for (const callId of this.#calls.keys()) {
      const item = this.#call(callId);
      if (item?.status === "pending" || item?.status === "in_progress") this.put({ ...item, status: "failed" });
    }
  }

  endMessage(): void {
    this.#open = undefined;
  }

  /** The id of the next item, for one whose content may take a while to fetch. */
  reserve(): number {
    return this.#items.push(undefined) - 1;
  }

  put(item: Item): void {
    this.#items[item.id] = item;
    this.#listener.put(item);
  }

  #userChunk(block: ContentBlock): void {
    const open = this.#items[this.#open ?? -1];
    if (open?.kind !== "user") {
      this.#open = this.#items.length;
      return this.addPrompt([block]);
    }
    const { text, attachments } = partOf(block);
    this.put({ ...open, text: open.text + text, attachments: [...open.attachments, ...attachments] });
  }

  #agentChunk(kind: "answer" | "thinking", block: ContentBlock): void {
    const text = block.type === "text" ? block.text : "";
    const open = this.#items[this.#open ?? -1];
    if (open?.kind === kind) {
      this.#items[open.id] = { ...open, text: open.text + text };
      return this.#listener.append(open.id, text);
    }
    if (text.trim() === "") return;
    this.#open = this.reserve();
    this.put({ id: this.#open, kind, text });
  }

  #startCall(call: ToolCall): void {
    this.endMessage();
    const id = this.reserve();
    this.#calls.set(call.toolCallId, id);
    this.#previews.set(id, previewsOf(call));
    this.put(toToolItem(id, call, this.#root));
  }

  #updateCall({ toolCallId, status, content, _meta }: ToolCallUpdate): void {
    const item = this.#call(toolCallId);
    if (!item) return;
    const kept = _meta?.palyra as KeptMeta | undefined;
    if (kept) return this.showApproval(toolCallId, undefined, Marks.keeping(this.previews(item.id), kept.keep));
    // The content of an edit that was made only repeats its diff.
    const isMade = status === "completed" && item.changes.length > 0;
    this.put({ ...item, status: status ?? item.status, output: content && !isMade ? outputOf(content) : item.output });
  }

  #call(callId: string): ToolItem | undefined {
    const item = this.#items[this.#calls.get(callId) ?? -1];
    return item?.kind === "tool" ? item : undefined;
  }
}
