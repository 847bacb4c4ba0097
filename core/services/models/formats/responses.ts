import type {
  ResponseCreateParamsStreaming,
  ResponseInputItem,
  ResponseReasoningItem,
} from "openai/resources/responses/responses";
import type { HistoryTurn, Piece } from "../history.ts";
import type { ApiChoice } from "../select.ts";
import { responsesReader } from "./responses-stream.ts";
import { bearer, dataUrl, type Prompt, type WireFormat } from "./wire-format.ts";

type Quirk = "noEffort" | "noSummary" | "noEncryptedReasoning" | "noCacheKey";

/** OpenAI Responses, with nothing stored at the server: the journal is the only copy of a session. */
export const format: WireFormat<Quirk> = {
  path: "/responses",
  headers: bearer,
  callId: /^[\w-]{1,64}$/,
  quirks: {
    noEffort: /effort|unsupported value: '(low|medium|high|max)'/i,
    noSummary: /reasoning\.(summary|effort)|reasoning summar|parameter: '?reasoning/i,
    noEncryptedReasoning: /encrypted.content.*not supported/i,
    noCacheKey: /prompt_cache_key/,
  },
  staleThinking: /encrypted.content.*(verified|decrypted)|'reasoning' (item|was provided)|item with id/i,
  body,
  reader: responsesReader,
};

function body(prompt: Prompt, choice: ApiChoice, quirks: ReadonlySet<Quirk>): ResponseCreateParamsStreaming {
  const reasons = choice.settings.reasoning ?? !/^(chat)?gpt-[34]/.test(choice.id);
  const reasoning = {
    ...(!quirks.has("noSummary") && { summary: "auto" as const }),
    ...(choice.effort && !quirks.has("noEffort") && { effort: choice.effort }),
  };
  return {
    model: choice.id,
    stream: true,
    store: false,
    max_output_tokens: choice.settings.max_output_tokens,
    reasoning: reasons && Object.keys(reasoning).length > 0 ? reasoning : undefined,
    include: reasons && !quirks.has("noEncryptedReasoning") ? ["reasoning.encrypted_content"] : undefined,
    prompt_cache_key: quirks.has("noCacheKey") ? undefined : prompt.sessionId.slice(-64),
    instructions: prompt.system || undefined,
    // Strict mode, the default, would make every optional parameter required.
    tools: prompt.tools.map((tool) => ({ type: "function", ...tool, strict: false })),
    input: prompt.turns.flatMap(toItems),
  };
}

function toItems(turn: HistoryTurn): ResponseInputItem[] {
  switch (turn.role) {
    case "user":
      return [
        {
          type: "message",
          role: "user",
          content: turn.parts.map((part) =>
            typeof part === "string"
              ? { type: "input_text", text: part }
              : { type: "input_image", image_url: dataUrl(part), detail: "auto" },
          ),
        },
      ];
    case "tool":
      return [{ type: "function_call_output", call_id: turn.callId, output: turn.text }];
    case "assistant":
      return turn.pieces.map(toItem);
  }
}

function toItem(piece: Piece): ResponseInputItem {
  switch (piece.type) {
    case "thinking":
      return piece.fields as unknown as ResponseReasoningItem;
    case "text": {
      const { text, fields } = piece;
      if (typeof fields?.id !== "string") return { type: "message", role: "assistant", content: text, ...fields };
      const content = [{ type: "output_text" as const, text, annotations: [] }];
      return { type: "message", role: "assistant", status: "completed", content, ...fields, id: fields.id };
    }
    case "call": {
      const { id, name, arguments: json } = piece.call;
      return { type: "function_call", call_id: id, name, arguments: json, ...piece.fields };
    }
  }
}
