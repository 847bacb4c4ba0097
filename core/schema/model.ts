import * as z from "zod";

/** A piece of a reply, as it streams. */
export const ReplyPart = z.object({ channel: z.enum(["text", "thinking"]), text: z.string() });
export type ReplyPart = z.infer<typeof ReplyPart>;

/** `arguments` is the model's own text, so it may not be JSON. */
export const ToolCall = z.object({ id: z.string(), name: z.string(), arguments: z.string() });
export type ToolCall = z.infer<typeof ToolCall>;

export const ToolSpec = z.object({
  name: z.string(),
  description: z.string(),
  parameters: z.record(z.string(), z.unknown()),
});
export type ToolSpec = z.infer<typeof ToolSpec>;

/** What a provider needs back unchanged, such as signed thinking. Only the model that wrote it is sent it. */
export const NativeReply = z.object({ model: z.string(), data: z.unknown() });
export type NativeReply = z.infer<typeof NativeReply>;

export const Usage = z.object({
  /** The `provider/model` that answered. */
  model: z.string(),
  /** The whole prompt, cached tokens included. */
  input_tokens: z.number(),
  cache_read_tokens: z.number(),
  cache_write_tokens: z.number(),
  output_tokens: z.number(),
  context_window: z.number(),
  /** Null where the price is unknown. */
  cost_usd: z.number().nullable(),
});
export type Usage = z.infer<typeof Usage>;

/** Why `auto` chose a run's model. */
export const Routing = z.object({ complexity: z.number(), reasons: z.array(z.string()) });
export type Routing = z.infer<typeof Routing>;

/** For an estimate, where no server has counted. */
export const CHARACTERS_PER_TOKEN = 4;

export type TokenCounts = Omit<Usage, "model" | "context_window" | "cost_usd">;

export interface Limits {
  contextWindow: number;
  /** The most that a reply may take of the window. Null where the request leaves that to the server. */
  maxOutputTokens: number | null;
}

export const Image = z.object({
  mime_type: z.enum(["image/png", "image/jpeg", "image/gif", "image/webp"]),
  /** Base64. */
  data: z.string(),
});
export type Image = z.infer<typeof Image>;

/** Each call of an assistant message is followed by its one `tool` message. User messages may follow one another. */
export type Message =
  | { role: "user"; parts: (string | Image)[] }
  | { role: "assistant"; text: string; calls: ToolCall[]; native?: NativeReply }
  | { role: "tool"; callId: string; text: string; failed: boolean };

export interface ModelRequest {
  sessionId: string;
  system: string;
  tools: ToolSpec[];
  messages: Message[];
}

export interface Reply {
  /** An id may be empty or repeat an earlier one; the loop replaces those, so `native` must not depend on them. */
  calls: ToolCall[];
  /** `pause` asks for the request to be sent again, with this reply appended. */
  stop: "end" | "pause" | "max_tokens" | "refusal";
  usage?: Usage;
  native?: NativeReply;
  /** Something the user should know although the reply is complete, such as a truncated prompt. */
  warning?: string;
}

export interface Model {
  /** `provider/model`. */
  readonly name: string;
  /** May load the price catalogue, as may `cost`, so neither is for the way to a first answer. */
  limits(): Promise<Limits>;
  /** In US dollars, or null where the price is unknown. */
  cost(tokens: TokenCounts): Promise<number | null>;
  /** One attempt: streams text and thinking to `emit`, and resolves only for a complete reply. */
  reply(request: ModelRequest, emit: (part: ReplyPart) => void, signal: AbortSignal): Promise<Reply>;
}

/**
 * Anthropic signs thinking together with all that came before it, and refuses it once any of that has changed.
 * Other APIs do the opposite, and refuse a call that comes back without its signature or reasoning.
 */
export function isBoundToHistory({ data }: NativeReply): boolean {
  return typeof data === "object" && data !== null && "kind" in data && data.kind === "anthropic";
}
