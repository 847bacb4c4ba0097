import type {
  ContentBlock,
  MessageDeltaUsage,
  RawContentBlockDelta,
  RawMessageStreamEvent,
  StopReason,
} from "@anthropic-ai/sdk/resources/messages";
import type { Reply } from "../../../schema/model.ts";
import type { Piece } from "../history.ts";
import type { TokenCounts } from "../usage.ts";
import { CallArguments, type StreamReader, type StreamSink } from "./wire-format.ts";

interface OpenBlock {
  start: ContentBlock;
  /** Its text or thinking so far. */
  content: string;
  input: CallArguments;
  signature: string;
}

export function anthropicReader(sink: StreamSink): StreamReader<RawMessageStreamEvent> {
  const blocks = new Map<number, OpenBlock>();
  let tokens: TokenCounts | undefined;
  let stopReason: StopReason | null = null;

  function append(block: OpenBlock, channel: "text" | "thinking", text: string): void {
    if (!text) return;
    block.content += text;
    sink.emit({ channel, text });
  }

  function open(index: number, start: ContentBlock): void {
    const signature = start.type === "thinking" ? (start.signature ?? "") : "";
    const block = { start, content: "", input: new CallArguments(), signature };
    blocks.set(index, block);
    if (start.type === "text") append(block, "text", start.text);
    if (start.type === "thinking") append(block, "thinking", start.thinking);
  }

  function extend(block: OpenBlock | undefined, delta: RawContentBlockDelta): void {
    if (block === undefined) throw sink.failure("A delta came for a block that had not started.");
    if (delta.type === "text_delta") append(block, "text", delta.text);
    else if (delta.type === "thinking_delta") append(block, "thinking", delta.thinking);
    else if (delta.type === "input_json_delta") block.input.add(delta.partial_json);
    else if (delta.type === "signature_delta") block.signature += delta.signature;
  }

  return {
    read(event) {
      if (event.type === "content_block_delta") extend(blocks.get(event.index), event.delta);
      else if (event.type === "content_block_start") open(event.index, event.content_block);
      else if (event.type === "message_start") tokens = updateCounts(tokens, event.message.usage);
      else if (event.type === "message_delta") {
        stopReason = event.delta.stop_reason ?? stopReason;
        tokens = updateCounts(tokens, event.usage);
      }
      return event.type === "message_stop";
    },

    isKeepAlive: ({ type }) => !/^(message|content_block)_/.test(type),

    outcome() {
      if (stopReason === null) return undefined;
      return { pieces: [...blocks.values()].flatMap(toPieces), stop: toStop(stopReason, sink), tokens };
    },
  };
}

/** The counts are running totals, and an event may leave some out. Anthropic's own input count omits the cache. */
function updateCounts(
  before: TokenCounts | undefined,
  usage: Partial<MessageDeltaUsage> | undefined,
): TokenCounts | undefined {
  if (!usage) return before;
  const uncached = before ? before.input_tokens - before.cache_read_tokens - before.cache_write_tokens : 0;
  const read = usage.cache_read_input_tokens ?? before?.cache_read_tokens ?? 0;
  const written = usage.cache_creation_input_tokens ?? before?.cache_write_tokens ?? 0;
  return {
    input_tokens: (usage.input_tokens ?? uncached) + read + written,
    cache_read_tokens: read,
    cache_write_tokens: written,
    output_tokens: usage.output_tokens ?? before?.output_tokens ?? 0,
  };
}

function toPieces({ start, content, input, signature }: OpenBlock): Piece[] {
  switch (start.type) {
    case "text":
      return [{ type: "text", text: content }];
    case "thinking":
      return signature ? [{ type: "thinking", fields: { type: "thinking", thinking: content, signature } }] : [];
    case "redacted_thinking":
      return [{ type: "thinking", fields: { type: "redacted_thinking", data: start.data } }];
    case "tool_use": {
      // Some compatible servers put the whole input in the opening event.
      const whole = Object.keys(start.input ?? {}).length > 0 ? JSON.stringify(start.input) : "";
      return [{ type: "call", call: { id: start.id ?? "", name: start.name, arguments: input.text || whole } }];
    }
    default:
      return [];
  }
}

function toStop(reason: StopReason, sink: StreamSink): Reply["stop"] {
  switch (reason) {
    case "max_tokens":
    case "refusal":
      return reason;
    case "pause_turn":
      return "pause";
    case "model_context_window_exceeded":
    case "schema_enforcement_failed":
      throw sink.failure(reason);
    default:
      return "end";
  }
}
