import type { ClientCapabilities, SessionUpdate, ToolCall } from "@agentclientprotocol/sdk";
import { fenced } from "../../core/base/text.ts";
import type { Change } from "../../core/schema/transcript.ts";
import { codeContent } from "./tool-call.ts";

type Step = Extract<Change, { type: `compaction.${"started" | "finished" | "abandoned"}` }>;

/** Shows a compaction as ACP's own update or, to a client without those, as a card like a tool's. */
export function compactionUpdate(step: Step, capabilities: ClientCapabilities): SessionUpdate {
  if (capabilities.session?.compaction) return toNative(step);
  const card = { toolCallId: step.item.id, kind: "think", ...faceOf(step) } as const;
  return step.isNew ? { sessionUpdate: "tool_call", ...card } : { sessionUpdate: "tool_call_update", ...card };
}

function toNative(step: Step): SessionUpdate {
  const update = { sessionUpdate: "compaction_update", compactionId: step.item.id } as const;
  if (step.type === "compaction.started") return { ...update, status: "in_progress" };
  if (step.type === "compaction.abandoned")
    return { ...update, status: step.error ? "failed" : "cancelled", error: step.error };
  // It may quote any file or tool, whose text must not become a link or an image.
  const text = step.summary ? fenced(step.summary.text, "text") : step.item.text;
  return { ...update, status: "completed", summary: [{ type: "text", text }] };
}

function faceOf(step: Step): Pick<ToolCall, "title" | "status" | "content"> {
  const sentence = step.item.text;
  if (step.type === "compaction.started") return { title: sentence, status: "in_progress" };
  if (step.type === "compaction.abandoned")
    return { title: "No summary was written.", status: "failed", content: [codeContent(sentence, "text")] };
  return { title: sentence, status: "completed", content: step.summary && [codeContent(step.summary.text, "text")] };
}
