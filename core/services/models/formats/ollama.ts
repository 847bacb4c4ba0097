import type { ToolCall } from "../../../schema/model.ts";
import type { HistoryTurn, Piece } from "../history.ts";
import type { ApiChoice } from "../select.ts";
import { bearer, type Prompt, type StreamReader, type StreamSink, type WireFormat } from "./wire-format.ts";

type Quirk = "noEffort";

interface WireCall {
  id?: string;
  function: { name: string; arguments?: unknown };
}

interface WireMessage {
  role: string;
  content?: string;
  thinking?: string;
  images?: string[];
  tool_calls?: WireCall[];
  tool_call_id?: string;
  tool_name?: string;
}

interface Chunk {
  message?: WireMessage;
  done?: boolean;
  done_reason?: string;
  prompt_eval_count?: number;
  eval_count?: number;
}

/** Ollama's own API. Its Chat Completions cannot set the context size, and cuts a longer prompt without a word. */
export const format: WireFormat<Quirk> = {
  path: "/api/chat",
  headers: bearer,
  callId: /./,
  quirks: { noEffort: /not support thinking|think value/i },
  body,
  reader,
};

function body({ system, tools, turns }: Prompt, choice: ApiChoice, quirks: ReadonlySet<Quirk>): object {
  const calls = turns.flatMap((turn) => (turn.role === "assistant" ? callsIn(turn.pieces) : []));
  const toolNames = new Map(calls.map(({ id, name }) => [id, name]));
  const messages = turns.map((turn) => toMessage(turn, toolNames));
  return {
    model: choice.id,
    stream: true,
    // With these off, a prompt that does not fit is an error, which Palyra can act on.
    truncate: false,
    shift: false,
    think: quirks.has("noEffort") ? undefined : choice.effort,
    options: { num_ctx: choice.settings.context_window, num_predict: choice.settings.max_output_tokens },
    tools: tools.length > 0 ? tools.map((tool) => ({ type: "function", function: tool })) : undefined,
    messages: system ? [{ role: "system", content: system }, ...messages] : messages,
  };
}

function callsIn(pieces: Piece[]): ToolCall[] {
  return pieces.flatMap((piece) => (piece.type === "call" ? piece.call : []));
}

function toMessage(turn: HistoryTurn, toolNames: Map<string, string>): WireMessage {
  switch (turn.role) {
    case "user": {
      const images = turn.parts.flatMap((part) => (typeof part === "string" ? [] : part.data));
      const content = turn.parts.filter((part) => typeof part === "string").join("\n\n");
      return { role: "user", content, ...(images.length > 0 && { images }) };
    }
    case "tool":
      return { role: "tool", content: turn.text, tool_call_id: turn.callId, tool_name: toolNames.get(turn.callId) };
    case "assistant": {
      const calls = callsIn(turn.pieces).map(({ id, name, arguments: json }): WireCall => ({
        id,
        function: { name, arguments: JSON.parse(json) },
      }));
      return {
        role: "assistant",
        content: turn.pieces.map((piece) => (piece.type === "text" ? piece.text : "")).join(""),
        ...turn.pieces.find((piece) => piece.type === "thinking")?.fields,
        ...(calls.length > 0 && { tool_calls: calls }),
      };
    }
  }
}

function reader(sink: StreamSink): StreamReader<Chunk> {
  const said = { thinking: "", text: "" };
  const calls: Piece[] = [];
  let last: Chunk | undefined;

  function say(channel: keyof typeof said, text: string | undefined): void {
    if (!text) return;
    said[channel] += text;
    sink.emit({ channel, text });
  }

  return {
    read(chunk) {
      say("thinking", chunk.message?.thinking);
      say("text", chunk.message?.content);
      for (const { id = "", function: called } of chunk.message?.tool_calls ?? []) {
        calls.push({
          type: "call",
          call: { id, name: called.name, arguments: JSON.stringify(called.arguments ?? {}) },
        });
      }
      if (chunk.done) last = chunk;
      return last !== undefined;
    },

    isKeepAlive: ({ message }) => !(message?.thinking || message?.content || message?.tool_calls?.length),

    outcome() {
      if (!last) return undefined;
      const { thinking, text } = said;
      const thoughts: Piece[] = thinking ? [{ type: "thinking", fields: { thinking } }] : [];
      return {
        pieces: [...thoughts, { type: "text", text }, ...calls],
        stop: last.done_reason === "length" ? "max_tokens" : "end",
        tokens: {
          input_tokens: last.prompt_eval_count ?? 0,
          cache_read_tokens: 0,
          cache_write_tokens: 0,
          output_tokens: last.eval_count ?? 0,
        },
      };
    },
  };
}
