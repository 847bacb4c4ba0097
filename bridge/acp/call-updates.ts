import { stripVTControlCharacters } from "node:util";
import type { ClientCapabilities, SessionUpdate, ToolCall, ToolCallContent } from "@agentclientprotocol/sdk";
import { endOf } from "../../core/base/cut.ts";
import { messageToUser, type PlanStep } from "../../core/schema/action.ts";
import type { EventOf, Proposal } from "../../core/schema/events.ts";
import type { ToolCallMeta } from "./palyra-methods.ts";
import { codeContent, toToolCall } from "./tool-call.ts";

/** Each update replaces a card's content, so a running command shows only its latest output. */
const LIVE_OUTPUT_LENGTH = 4000;

type Finished = EventOf<"tool.finished">;

/** How one call is shown to the client, from its proposal to its result. */
export interface CallView {
  /** What a permission request shows. */
  toolCall?: ToolCall;
  proposed: SessionUpdate[];
  started(): SessionUpdate[];
  output(text: string): SessionUpdate[];
  /** Adds content that stays beside the result. */
  attach?(content: ToolCallContent): SessionUpdate[];
  finished(event: Finished): SessionUpdate[];
}

const UNSEEN: CallView = { proposed: [], started: () => [], output: () => [], finished: () => [] };

export function viewOf(proposal: Proposal, capabilities: ClientCapabilities): CallView {
  const { action } = proposal;
  if (action?.type === "plan") return planView(action.steps);
  const toolCall = toToolCall(proposal);
  const spoken = messageToUser(action);
  if (spoken) return saying(spoken, action?.type === "question" ? UNSEEN : cardView(toolCall));
  if (action?.type === "command" && capabilities._meta?.terminal_output) return terminalView(toolCall, action.cwd);
  if (action?.type === "edit" && capabilities._meta?.palyra) {
    toolCall._meta = { palyra: { files: action.files } satisfies ToolCallMeta };
  }
  return cardView(toolCall);
}

function cardView(toolCall: ToolCall): CallView {
  const update = { sessionUpdate: "tool_call_update", toolCallId: toolCall.toolCallId } as const;
  const diffs = toolCall.kind === "edit" || toolCall.kind === "delete" ? (toolCall.content ?? []) : [];
  const attached: ToolCallContent[] = [];
  let live = "";
  return {
    toolCall,
    proposed: [{ sessionUpdate: "tool_call", ...toolCall }],
    started: () => [{ ...update, status: "in_progress" }],
    output(text) {
      live = endOf(live + text, LIVE_OUTPUT_LENGTH);
      return [{ ...update, content: [codeContent(stripVTControlCharacters(live))] }];
    },
    attach(content) {
      attached.push(content);
      return [{ ...update, content: [...attached] }];
    },
    finished({ status, output }) {
      const result = codeContent(status === "denied" ? denialOf(output) : output);
      if (status !== "completed") return [{ ...update, status: "failed", content: [...diffs, ...attached, result] }];
      return [{ ...update, status, content: diffs.length > 0 ? diffs : [...attached, result] }];
    },
  };
}

/** Zed shows a command's output only in a terminal, which it lets the agent feed through `_meta`. */
function terminalView(card: ToolCall, cwd: string): CallView {
  const terminal_id = card.toolCallId;
  const update = { sessionUpdate: "tool_call_update", toolCallId: card.toolCallId } as const;
  const terminal = { content: [{ type: "terminal" as const, terminalId: terminal_id }] };
  const output = (text: string): SessionUpdate[] => {
    const data = stripVTControlCharacters(text).replace(/[^\P{Cc}\t\n\r]/gu, "");
    return [{ ...update, _meta: { terminal_output: { terminal_id, data } } }];
  };
  return {
    toolCall: { ...card, ...terminal },
    proposed: [{ sessionUpdate: "tool_call", ...card, ...terminal, _meta: { terminal_info: { terminal_id, cwd } } }],
    started: () => [{ ...update, ...terminal, status: "in_progress" }],
    output,
    finished: ({ status, output: result, exit_code = null }) => [
      ...(status === "completed" ? [] : output(status === "denied" ? denialOf(result) : lastLine(result))),
      {
        ...update,
        ...terminal,
        status: status === "completed" ? status : "failed",
        _meta: { terminal_exit: { terminal_id, exit_code, signal: null } },
      },
    ],
  };
}

/** Clients have a place of their own for the plan, so its call gets no card. */
function planView(steps: PlanStep[]): CallView {
  const entries = steps.map(({ text, status }) => ({ content: text, status, priority: "medium" as const }));
  return { ...UNSEEN, proposed: [{ sessionUpdate: "plan", entries }] };
}

function saying(markdown: string, view: CallView): CallView {
  const content = { type: "text", text: `\n\n${markdown}\n\n` } as const;
  return { ...view, proposed: [{ sessionUpdate: "agent_message_chunk", content }, ...view.proposed] };
}

/** The last line of a denial is advice for the model. */
function denialOf(output: string): string {
  return output.slice(0, output.lastIndexOf("\n"));
}

function lastLine(output: string): string {
  return output.slice(output.lastIndexOf("\n") + 1);
}
