import type {
  ChatCompletionAssistantMessageParam,
  ChatCompletionCreateParamsStreaming,
  ChatCompletionMessageParam,
} from "openai/resources/chat/completions";
import { type HistoryTurn, type Piece, shortCallId } from "../history.ts";
import type { ApiChoice } from "../select.ts";
import { chatReader } from "./chat-stream.ts";
import { bearer, dataUrl, type Prompt, type WireFormat } from "./wire-format.ts";

type Quirk =
  | "noEffort"
  | "noCaching"
  | "signedCalls"
  | "maxCompletionTokens"
  | "noStreamOptions"
  | "noReasoning"
  | "shortCallIds"
  | "alternatingRoles";

/** Gemini refuses a call that it did not sign, such as another model's, unless it carries this. */
const UNSIGNED = { extra_content: { google: { thought_signature: "skip_thought_signature_validator" } } };

/** Chat Completions, in the plainest form that compatible servers share. */
export const format: WireFormat<Quirk> = {
  path: "/chat/completions",
  headers: bearer,
  callId: /^.{1,40}$/,
  quirks: {
    noEffort: /effort|thinking level/i,
    noCaching: /cache_control/,
    signedCalls: /missing a thought.signature/i,
    maxCompletionTokens: /max_completion_tokens/,
    noStreamOptions: /stream_options|include_usage/,
    // A server that demands its reasoning back names the same fields.
    noReasoning:
      /^(?!.*(missing|must be passed)).*(reasoning_content|reasoning_details|extra_content|['".]reasoning\b)/i,
    shortCallIds: /tool call id.*length of 9/i,
    alternatingRoles: /roles must alternate|role 'user' after role 'tool'/i,
  },
  body,
  reader: chatReader,
};

function body(
  { system, tools, turns }: Prompt,
  choice: ApiChoice,
  quirks: ReadonlySet<Quirk>,
): ChatCompletionCreateParamsStreaming {
  const messages = (quirks.has("alternatingRoles") ? alternate(turns) : turns).map((turn) => toMessage(turn, quirks));
  // Through OpenRouter, as at Anthropic, Claude caches only when asked to.
  const asksToCache = choice.provider.toLowerCase() === "openrouter" && choice.id.includes("anthropic/");
  return {
    ...(asksToCache && !quirks.has("noCaching") && { cache_control: { type: "ephemeral" } }),
    model: choice.id,
    stream: true,
    stream_options: quirks.has("noStreamOptions") ? undefined : { include_usage: true },
    [quirks.has("maxCompletionTokens") ? "max_completion_tokens" : "max_tokens"]: choice.settings.max_output_tokens,
    reasoning_effort: quirks.has("noEffort") ? undefined : choice.effort,
    tools: tools.length > 0 ? tools.map((tool) => ({ type: "function", function: tool })) : undefined,
    messages: system ? [{ role: "system", content: system }, ...messages] : messages,
  };
}

/** A cancelled run leaves a prompt or a tool result with no reply, which some chat templates refuse. */
function alternate(turns: HistoryTurn[]): HistoryTurn[] {
  return turns.flatMap((turn, index): HistoryTurn[] => {
    const unanswered = turn.role === "user" && index > 0 && turns[index - 1]?.role !== "assistant";
    return unanswered ? [{ role: "assistant", pieces: [{ type: "text", text: "(no reply)" }] }, turn] : [turn];
  });
}

function toMessage(turn: HistoryTurn, quirks: ReadonlySet<Quirk>): ChatCompletionMessageParam {
  switch (turn.role) {
    case "user": {
      const [only, ...more] = turn.parts;
      if (typeof only === "string" && more.length === 0) return { role: "user", content: only };
      return {
        role: "user",
        content: turn.parts.map((part) =>
          typeof part === "string"
            ? { type: "text", text: part }
            : { type: "image_url", image_url: { url: dataUrl(part) } },
        ),
      };
    }
    case "tool":
      return { role: "tool", tool_call_id: wireId(turn.callId, quirks), content: turn.text };
    case "assistant":
      return toAssistantMessage(turn.pieces, quirks);
  }
}

function toAssistantMessage(pieces: Piece[], quirks: ReadonlySet<Quirk>): ChatCompletionAssistantMessageParam {
  const message: ChatCompletionAssistantMessageParam = { role: "assistant", content: null };
  let text = "";
  for (const piece of pieces) {
    const fields = quirks.has("noReasoning") ? undefined : piece.fields;
    if (piece.type === "thinking") Object.assign(message, fields);
    else if (piece.type === "text") text += piece.text;
    else {
      const { id, ...call } = piece.call;
      const signature = quirks.has("signedCalls") && !message.tool_calls ? UNSIGNED : undefined;
      message.tool_calls ??= [];
      message.tool_calls.push({ id: wireId(id, quirks), type: "function", function: call, ...signature, ...fields });
    }
  }
  return { ...message, content: text || null };
}

function wireId(id: string, quirks: ReadonlySet<Quirk>): string {
  return quirks.has("shortCallIds") && !/^[a-z\d]{9}$/i.test(id) ? shortCallId(id) : id;
}
