import { stripVTControlCharacters } from "node:util";
import type { ClientCapabilities, SessionUpdate, ToolCall, ToolCallContent } from "@agentclientprotocol/sdk";
import { endOf } from "../../core/base/text.ts";
import { messageToUser } from "../../core/schema/action.ts";
import { type CallItem, type Change, threadMark } from "../../core/schema/transcript.ts";
import type { KeptMeta, ToolCallMeta } from "./palyra-methods.ts";
import { codeContent, toToolCall } from "./tool-call.ts";

/** Each update replaces a card's content, so a running command shows only its latest output. */
const LIVE_OUTPUT_LENGTH = 4000;

type CallChange = Extract<Change, { item: CallItem }>;
type Fields = Partial<Pick<ToolCall, "status" | "content" | "_meta">>;

/** A call as it is first shown, and as a permission request shows it. A plan and a question have no card. */
export function toCard(call: CallItem, capabilities: ClientCapabilities): ToolCall | undefined {
  const { action, call_id: terminalId } = call.proposal;
  if (!hasCard(call)) return undefined;
  const card = toToolCall(call.proposal);
  if (!capabilities.subagents) card.title = threadMark(call) + card.title;
  if (inTerminal(call, capabilities)) card.content = [{ type: "terminal", terminalId }];
  if (action?.type === "edit" && capabilities._meta?.palyra)
    card._meta = { palyra: { files: action.files } satisfies ToolCallMeta };
  return card;
}

/** `attached` is content that stays beside the result. */
export function callUpdates(
  change: CallChange,
  capabilities: ClientCapabilities,
  attached: ToolCallContent[],
): SessionUpdate[] {
  const call = change.item;
  if (change.type === "tool.proposed") return proposalUpdates(call, capabilities);
  if (!hasCard(call)) return [];
  const updates = inTerminal(call, capabilities) ? terminalFields(change) : cardFields(change, attached);
  if (change.type === "approval.resolved" && change.keep && capabilities._meta?.palyra) {
    updates.push({ _meta: { palyra: { keep: change.keep } satisfies KeptMeta } });
  }
  return updates.map((fields) => ({ sessionUpdate: "tool_call_update", toolCallId: call.proposal.call_id, ...fields }));
}

function proposalUpdates(call: CallItem, capabilities: ClientCapabilities): SessionUpdate[] {
  const { action, call_id: terminal_id } = call.proposal;
  if (action?.type === "plan") {
    const entries = action.steps.map(({ text, status }) => ({ content: text, status, priority: "medium" as const }));
    return [{ sessionUpdate: "plan", entries }];
  }
  const updates: SessionUpdate[] = [];
  const spoken = messageToUser(action);
  if (spoken)
    updates.push({ sessionUpdate: "agent_message_chunk", content: { type: "text", text: `\n\n${spoken}\n\n` } });
  const card = toCard(call, capabilities);
  if (card && action?.type === "command" && inTerminal(call, capabilities))
    card._meta = { terminal_info: { terminal_id, cwd: action.cwd } };
  return card ? [...updates, { sessionUpdate: "tool_call", ...card }] : updates;
}

function cardFields({ type, item }: CallChange, attached: ToolCallContent[]): Fields[] {
  if (type === "tool.started") return [{ status: "in_progress" }];
  if (type === "delta")
    return [{ content: [codeContent(stripVTControlCharacters(endOf(item.output, LIVE_OUTPUT_LENGTH)))] }];
  if (type !== "tool.finished") return [];
  const diffs = item.proposal.action?.type === "edit" ? (toToolCall(item.proposal).content ?? []) : [];
  const result = [...attached, codeContent(item.result)];
  if (item.status !== "completed") return [{ status: "failed", content: [...diffs, ...result] }];
  return [{ status: "completed", content: diffs.length > 0 ? diffs : result }];
}

function terminalFields(change: CallChange): Fields[] {
  const { status, result, proposal } = change.item;
  const terminal_id = proposal.call_id;
  const content: ToolCallContent[] = [{ type: "terminal", terminalId: terminal_id }];
  const print = (text: string): Fields => {
    const data = stripVTControlCharacters(text).replace(/[^\P{Cc}\t\n\r]/gu, "");
    return { _meta: { terminal_output: { terminal_id, data } } };
  };
  if (change.type === "tool.started") return [{ content, status: "in_progress" }];
  if (change.type === "delta") return [print(change.text)];
  if (change.type !== "tool.finished") return [];
  const _meta = { terminal_exit: { terminal_id, exit_code: change.exit_code ?? null, signal: null } };
  if (status === "completed") return [{ content, status, _meta }];
  // The terminal shows the output already. The result's last line says how the command ended.
  const ending = status === "denied" || status === "unanswered" ? result : result.slice(result.lastIndexOf("\n") + 1);
  return [print(ending), { content, status: "failed", _meta }];
}

function hasCard({ proposal: { action } }: CallItem): boolean {
  return action?.type !== "plan" && action?.type !== "question";
}

/** Zed shows a command's output only in a terminal, which it lets the agent feed through `_meta`. */
function inTerminal({ proposal }: CallItem, capabilities: ClientCapabilities): boolean {
  return proposal.action?.type === "command" && Boolean(capabilities._meta?.terminal_output);
}
