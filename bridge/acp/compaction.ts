import type { ClientCapabilities, SessionUpdate, ToolCall } from "@agentclientprotocol/sdk";
import { type CompactionEvent, describeCompaction } from "../../core/agent/compaction/wording.ts";
import { fenced } from "../../core/base/text.ts";
import { codeContent } from "./tool-call.ts";

type Step = Exclude<CompactionEvent, { type: "compaction.undone" }> & { seq: number };

/** Shows compactions as ACP's own updates or, to a client without those, as cards like a tool's. */
export class CompactionView {
  readonly #isNative: boolean;
  #openId: string | undefined;

  constructor(capabilities: ClientCapabilities) {
    this.#isNative = Boolean(capabilities.session?.compaction);
  }

  map(step: Step): SessionUpdate {
    const isNew = this.#openId === undefined;
    const id = this.#openId ?? `compaction_${step.seq}`;
    this.#openId = step.type === "compaction.started" ? id : undefined;
    return this.#isNative ? toNative(id, step) : toCard(id, step, isNew);
  }
}

function toNative(compactionId: string, step: Step): SessionUpdate {
  const update = { sessionUpdate: "compaction_update", compactionId } as const;
  if (step.type === "compaction.started") return { ...update, status: "in_progress" };
  if (step.type === "compaction.abandoned")
    return { ...update, status: step.error ? "failed" : "cancelled", error: step.error };
  // It may quote any file or tool, whose text must not become a link or an image.
  const text = step.summary ? fenced(step.summary.text, "text") : describeCompaction(step);
  return { ...update, status: "completed", summary: [{ type: "text", text }] };
}

function toCard(toolCallId: string, step: Step, isNew: boolean): SessionUpdate {
  const card = { toolCallId, kind: "think", ...faceOf(step) } as const;
  return isNew ? { sessionUpdate: "tool_call", ...card } : { sessionUpdate: "tool_call_update", ...card };
}

function faceOf(step: Step): Pick<ToolCall, "title" | "status" | "content"> {
  const sentence = describeCompaction(step);
  if (step.type === "compaction.started") return { title: sentence, status: "in_progress" };
  if (step.type === "compaction.abandoned")
    return { title: "No summary was written.", status: "failed", content: [codeContent(sentence, "text")] };
  return { title: sentence, status: "completed", content: step.summary && [codeContent(step.summary.text, "text")] };
}
