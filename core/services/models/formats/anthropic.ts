import type {
  ContentBlockParam,
  ImageBlockParam,
  MessageCreateParamsStreaming,
  TextBlockParam,
  ThinkingBlockParam,
  ThinkingConfigParam,
  ToolResultBlockParam,
} from "@anthropic-ai/sdk/resources/messages";
import type { Image } from "../../../schema/model.ts";
import { type HistoryTurn, isBlank, type Piece } from "../history.ts";
import type { ApiChoice } from "../select.ts";
import { anthropicReader } from "./anthropic-stream.ts";
import type { Prompt, WireFormat } from "./wire-format.ts";

type Quirk = "noEffort" | "noThinking" | "noCaching";

type WireMessage =
  | { role: "user"; content: (TextBlockParam | ImageBlockParam | ToolResultBlockParam)[] }
  | { role: "assistant"; content: ContentBlockParam[] };

const CACHED = { cache_control: { type: "ephemeral" } } as const;
const SMALLEST_BUDGET = 1024;
const BUDGETS = { low: 2048, medium: 8000, high: 16_000, max: 32_000 };

/** Anthropic Messages. */
export const format: WireFormat<Quirk> = {
  path: "/v1/messages",
  // The version and the key header that gateways and compatible servers know too.
  headers: (key) => ({ "anthropic-version": "2023-06-01", ...(key && { "x-api-key": key }) }),
  callId: /^[\w-]+$/,
  quirks: {
    noEffort: /output_config|effort/i,
    noThinking: /thinking.*(not supported|not permitted)|not support.*thinking/i,
    noCaching: /cache_control/,
  },
  staleThinking: /thinking`? block|`(redacted_)?thinking`|thinking\.signature/i,
  mayEndSilently: true,
  defaultOutputLimit: ({ id }) => defaultMaxTokens(claudeGeneration(id)),
  body,
  reader: anthropicReader,
};

function body(
  { system, tools, turns }: Prompt,
  choice: ApiChoice,
  quirks: ReadonlySet<Quirk>,
): MessageCreateParamsStreaming {
  const generation = claudeGeneration(choice.id);
  const maxTokens = choice.settings.max_output_tokens ?? defaultMaxTokens(generation);
  const messages = toMessages(turns);
  const budget = Math.min(BUDGETS[choice.effort ?? "high"], Math.floor(maxTokens / 2));
  // Older Claudes take the effort as a budget.
  const takesEffort = (generation === 0 || generation >= 4.6) && !quirks.has("noEffort");
  const thinks = choice.settings.reasoning !== false && !quirks.has("noThinking");
  const cached = quirks.has("noCaching") ? {} : CACHED;
  // The second mark is where the last request ended: a mark looks back only 20 blocks, and one step can add more.
  for (const { content } of messages.filter((message) => message.role === "user").slice(-2)) {
    Object.assign(content.at(-1) ?? {}, cached);
  }
  return {
    model: choice.id,
    stream: true,
    max_tokens: maxTokens,
    thinking: thinks ? thinking(generation, budget, messages) : undefined,
    output_config: choice.effort && takesEffort ? { effort: choice.effort } : undefined,
    system: isBlank(system) ? undefined : [{ type: "text", text: system, ...cached }],
    tools:
      tools.length === 0
        ? undefined
        : tools.map(({ name, description, parameters }) => ({
            name,
            description,
            input_schema: { ...parameters, type: "object" },
          })),
    messages,
  };
}

/** 4.5 for `claude-haiku-4-5-20251001`. A Claude with no number is taken to be new, and any other model is 0. */
function claudeGeneration(id: string): number {
  if (!/claude/i.test(id)) return 0;
  const [, major, minor = "0"] = /claude\D*(\d+)(?:[-.](\d)(?!\d))?/i.exec(id) ?? [];
  return major === undefined ? Infinity : Number(`${major}.${minor}`);
}

function defaultMaxTokens(generation: number): number {
  if (generation >= 4.5) return 64_000;
  return generation >= 3.7 ? 32_000 : 8192;
}

function thinking(generation: number, budget: number, messages: WireMessage[]): ThinkingConfigParam | undefined {
  // Without a display mode, newer models think in silence and the agent looks frozen.
  if (generation >= 4.6) return { type: "adaptive", display: "summarized" };
  if (generation < 3.7 || budget < SMALLEST_BUDGET) return undefined;

  // With a budget, a round of tool calls that began without thinking has to finish without it.
  const prompt = messages.findLastIndex(({ role, content }) => role === "user" && content[0]?.type !== "tool_result");
  const opening = messages[prompt + 1]?.content[0]?.type;
  return opening === "text" || opening === "tool_use" ? undefined : { type: "enabled", budget_tokens: budget };
}

/** All the results of one step must share a message. */
function toMessages(turns: HistoryTurn[]): WireMessage[] {
  const messages: WireMessage[] = [];
  for (const turn of turns) {
    const last = messages.at(-1);
    if (turn.role === "assistant") messages.push({ role: "assistant", content: turn.pieces.map(toBlock) });
    else if (turn.role === "user") {
      messages.push({ role: "user", content: turn.parts.map(toUserBlock) });
    } else {
      const result: ToolResultBlockParam = { type: "tool_result", tool_use_id: turn.callId, content: turn.text };
      if (turn.failed) result.is_error = true;
      if (last?.role === "user") last.content.push(result);
      else messages.push({ role: "user", content: [result] });
    }
  }
  return messages;
}

function toUserBlock(part: string | Image): TextBlockParam | ImageBlockParam {
  if (typeof part === "string") return { type: "text", text: part };
  return { type: "image", source: { type: "base64", media_type: part.mime_type, data: part.data } };
}

function toBlock(piece: Piece): ContentBlockParam {
  switch (piece.type) {
    case "thinking":
      return piece.fields as unknown as ThinkingBlockParam;
    case "text":
      return { type: "text", text: piece.text };
    case "call":
      return { type: "tool_use", id: piece.call.id, name: piece.call.name, input: JSON.parse(piece.call.arguments) };
  }
}
