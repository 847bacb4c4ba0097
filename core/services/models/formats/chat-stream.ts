import type { Reply } from "../../../schema/model.ts";
import { type Fields, isJsonObject, type Piece } from "../history.ts";
import type { TokenCounts } from "../usage.ts";
import { CallArguments, type StreamReader, type StreamSink } from "./wire-format.ts";

/** A chunk as compatible servers really send it: any field may be missing or null, and some are their own. */
interface Chunk {
  choices?: { delta?: Delta | null; finish_reason?: string | null; error?: unknown }[] | null;
  usage?: ChunkUsage | null;
}

interface Delta {
  content?: string | ContentPart[] | null;
  refusal?: string | null;
  reasoning_content?: string | null;
  reasoning?: string | null;
  reasoning_details?: ReasoningDetail[] | null;
  extra_content?: unknown;
  tool_calls?: CallDelta[] | null;
}

interface ContentPart {
  text?: string;
  thinking?: { text?: string }[];
}

interface ReasoningDetail extends Fields {
  text?: string;
  summary?: string;
}

interface CallDelta {
  index?: number | null;
  id?: string | null;
  function?: { name?: string | null; arguments?: string | object | null } | null;
  extra_content?: unknown;
}

interface ChunkUsage {
  prompt_tokens?: number | null;
  completion_tokens?: number | null;
  total_tokens?: number | null;
  prompt_tokens_details?: { cached_tokens?: number | null; cache_write_tokens?: number | null } | null;
  prompt_cache_hit_tokens?: number | null;
}

interface OpenCall {
  index: number | undefined;
  id: string;
  name: string;
  arguments: CallArguments;
  fields?: Fields;
}

/** What the server wants back on the assistant message, under the names that it used. */
type Thinking = {
  reasoning_content?: string;
  reasoning?: string;
  reasoning_details?: ReasoningDetail[];
  extra_content?: unknown;
};

export function chatReader(sink: StreamSink): StreamReader<Chunk> {
  const calls: OpenCall[] = [];
  const thinking: Thinking = {};
  let text = "";
  let refused = false;
  let finishReason: string | undefined;
  let usage: ChunkUsage | undefined;

  function say(part: string | undefined): void {
    if (!part) return;
    text += part;
    sink.emit({ channel: "text", text: part });
  }

  function think(part: string | null | undefined): void {
    if (part) sink.emit({ channel: "thinking", text: part });
  }

  function readDelta(delta: Delta): void {
    think(delta.reasoning_content || delta.reasoning);
    keepThinking(thinking, delta);
    if (typeof delta.content === "string") say(delta.content);
    else {
      for (const part of delta.content ?? []) {
        for (const thought of part.thinking ?? []) think(thought.text);
        say(part.text);
      }
    }
    if (delta.refusal) {
      refused = true;
      say(delta.refusal);
    }
    for (const call of delta.tool_calls ?? []) extendCalls(calls, call);
  }

  return {
    read(chunk) {
      const choice = chunk.choices?.[0];
      if (choice?.error) throw sink.failure({ error: choice.error });
      if (choice?.delta) readDelta(choice.delta);
      finishReason = choice?.finish_reason || finishReason;
      usage = chunk.usage ?? usage;
      // Usage follows the finish reason, so only the end of the stream ends the reply.
      return false;
    },

    isKeepAlive(chunk) {
      const fields = Object.entries(chunk.choices?.[0]?.delta ?? {});
      return fields.every(([name, value]) => name === "role" || !value || (Array.isArray(value) && value.length === 0));
    },

    outcome(sawDone) {
      if (finishReason === undefined && !sawDone) return undefined;
      const pieces: Piece[] = Object.keys(thinking).length > 0 ? [{ type: "thinking", fields: thinking }] : [];
      pieces.push({ type: "text", text });
      for (const { id, name, arguments: json, fields } of calls) {
        pieces.push({ type: "call", call: { id, name, arguments: json.text }, fields });
      }
      return { pieces, stop: refused ? "refusal" : toStop(finishReason ?? "stop", sink), tokens: toCounts(usage) };
    },
  };
}

function keepThinking(thinking: Thinking, delta: Delta): void {
  // An empty `reasoning_content` is kept too: some servers refuse a call that comes back without the field.
  if (typeof delta.reasoning_content === "string") {
    thinking.reasoning_content = (thinking.reasoning_content ?? "") + delta.reasoning_content;
  }
  if (delta.reasoning) thinking.reasoning = (thinking.reasoning ?? "") + delta.reasoning;
  if (delta.extra_content) thinking.extra_content = delta.extra_content;
  for (const detail of delta.reasoning_details ?? []) extendDetails((thinking.reasoning_details ??= []), detail);
}

/** OpenRouter streams one signed block as many details, and wants it back whole. */
function extendDetails(details: ReasoningDetail[], detail: ReasoningDetail): void {
  const last = details.at(-1);
  if (!last || last.type !== detail.type || last.index !== detail.index || "data" in detail) {
    details.push(detail);
    return;
  }
  for (const [name, value] of Object.entries(detail)) {
    if (!value) continue;
    last[name] = name === "text" || name === "summary" ? `${last[name] ?? ""}${detail[name]}` : value;
  }
}

function extendCalls(calls: OpenCall[], delta: CallDelta): void {
  const given = delta.function?.arguments ?? "";
  const fragment = typeof given === "string" ? given : JSON.stringify(given);
  let call = continuedCall(calls, delta, fragment);
  if (call === undefined) {
    if (!delta.id && !delta.function?.name && !fragment) return;
    call = { index: delta.index ?? undefined, id: "", name: "", arguments: new CallArguments() };
    calls.push(call);
  }
  call.id ||= delta.id ?? "";
  call.name ||= delta.function?.name ?? "";
  call.arguments.add(fragment);
  if (delta.extra_content) call.fields = { extra_content: delta.extra_content };
}

/** Servers give every call index 0, or no index, or no id, or repeat the id and name on each fragment. */
function continuedCall(
  calls: OpenCall[],
  { index, id, function: named }: CallDelta,
  fragment: string,
): OpenCall | undefined {
  const candidates = typeof index === "number" ? calls.filter((call) => call.index === index) : calls;
  const call = candidates.findLast((candidate) => id && candidate.id === id) ?? candidates.at(-1);
  if (call === undefined || !named?.name || !call.name) return call;

  const another = named.name !== call.name || (id && call.id && id !== call.id);
  const { text } = call.arguments;
  // Under the same id, the same arguments again are no second call, and nor are the real ones after an empty object.
  const isResent = id && (fragment === text || text === "{}");
  const startsOver =
    !isResent && isJsonObject(text) && (fragment.trim() === "" ? !id : fragment.trimStart().startsWith("{"));
  return another || startsOver ? undefined : call;
}

function toStop(finishReason: string, sink: StreamSink): Reply["stop"] {
  if (/length|max_tokens/i.test(finishReason)) return "max_tokens";
  if (/content_filter|safety|refusal/i.test(finishReason)) return "refusal";
  if (/error|abort|insufficient|malformed|exceeded/i.test(finishReason))
    throw sink.failure(`finish_reason: ${finishReason}`);
  return "end";
}

function toCounts(usage: ChunkUsage | undefined): TokenCounts | undefined {
  if (typeof usage?.prompt_tokens !== "number") return undefined;
  const cached = usage.prompt_tokens_details?.cached_tokens ?? usage.prompt_cache_hit_tokens ?? 0;
  // A count below the cached part cannot include it.
  const input = usage.prompt_tokens < cached ? usage.prompt_tokens + cached : usage.prompt_tokens;
  return {
    input_tokens: input,
    cache_read_tokens: cached,
    cache_write_tokens: Math.min(usage.prompt_tokens_details?.cache_write_tokens ?? 0, input - cached),
    // Gemini counts its thinking only in the total.
    output_tokens: Math.max(usage.completion_tokens ?? 0, (usage.total_tokens ?? 0) - input),
  };
}
