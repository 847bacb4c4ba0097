import type { Response, ResponseOutputItem, ResponseStreamEvent } from "openai/resources/responses/responses";
import type { Reply } from "../../../schema/model.ts";
import type { Fields, Piece } from "../history.ts";
import type { TokenCounts } from "../usage.ts";
import type { StreamReader, StreamSink } from "./wire-format.ts";

/** Items are followed by their order alone, since compatible servers leave out their indexes or vary their ids. */
export function responsesReader(sink: StreamSink): StreamReader<ResponseStreamEvent> {
  const finished: { item: ResponseOutputItem; text: string }[] = [];
  /** What has been emitted of the message that is still open. */
  let shown = "";
  let thought = false;
  let final: Response | undefined;

  function show(text: string): void {
    if (!text) return;
    shown += text;
    sink.emit({ channel: "text", text });
  }

  /** Only a finished item counts: the copy that announces it may hold half of its encrypted content. */
  function finish(item: ResponseOutputItem): void {
    if (item.type !== "message") {
      finished.push({ item, text: "" });
      return;
    }
    if (shown === "") show(item.content.map((part) => (part.type === "refusal" ? part.refusal : part.text)).join(""));
    finished.push({ item, text: shown });
    shown = "";
  }

  return {
    read(event) {
      switch (event.type) {
        case "response.output_text.delta":
        case "response.refusal.delta":
          show(event.delta);
          return false;
        case "response.reasoning_summary_part.added":
          if (thought) sink.emit({ channel: "thinking", text: "\n\n" });
          return false;
        case "response.reasoning_summary_text.delta":
        case "response.reasoning_text.delta":
          thought = true;
          sink.emit({ channel: "thinking", text: event.delta });
          return false;
        case "response.output_item.done":
          finish(event.item);
          return false;
        case "response.completed":
        case "response.incomplete":
          final = event.response;
          for (const item of final.output?.slice(finished.length) ?? []) finish(item);
          return true;
        case "response.failed":
          throw sink.failure({ error: event.response.error ?? "The response failed." });
        case "error":
          throw sink.failure(event);
        default:
          return false;
      }
    },

    isKeepAlive: ({ type }) => !/^response\.(?!in_progress|queued)/.test(type),

    outcome() {
      if (final === undefined) return undefined;
      const output = finished.map(({ item }) => item);
      // An item's id ties it to the reasoning before it, and is refused without that reasoning.
      const keepIds = output.some((item) => item.type === "reasoning" && item.encrypted_content);
      const pieces = finished.flatMap(({ item, text }) => toPieces(item, text, keepIds));
      if (shown !== "") pieces.push({ type: "text", text: shown });
      return { pieces, stop: toStop(final, output), tokens: toCounts(final) };
    },
  };
}

function toPieces(item: ResponseOutputItem, text: string, keepIds: boolean): Piece[] {
  const identity: Fields | undefined = keepIds && item.id ? { id: item.id } : undefined;
  switch (item.type) {
    case "reasoning": {
      const { type, id, summary, encrypted_content } = item;
      return encrypted_content ? [{ type: "thinking", fields: { type, id, summary, encrypted_content } }] : [];
    }
    case "message":
      return [{ type: "text", text, fields: item.phase ? { ...identity, phase: item.phase } : identity }];
    case "function_call":
      return [
        {
          type: "call",
          call: { id: item.call_id ?? "", name: item.name, arguments: item.arguments },
          fields: identity,
        },
      ];
    default:
      return [];
  }
}

function toStop({ status, incomplete_details }: Response, output: ResponseOutputItem[]): Reply["stop"] {
  if (status === "incomplete") return incomplete_details?.reason === "content_filter" ? "refusal" : "max_tokens";
  const refused = output.some(
    (item) => item.type === "message" && item.content.some((part) => part.type === "refusal"),
  );
  return refused ? "refusal" : "end";
}

function toCounts({ usage }: Response): TokenCounts | undefined {
  if (!usage) return undefined;
  return {
    input_tokens: usage.input_tokens,
    cache_read_tokens: usage.input_tokens_details?.cached_tokens ?? 0,
    cache_write_tokens: usage.input_tokens_details?.cache_write_tokens ?? 0,
    output_tokens: usage.output_tokens,
  };
}
