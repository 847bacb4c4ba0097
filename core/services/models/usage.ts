import type { PriceCalculation } from "@pydantic/genai-prices";
import {
  CHARACTERS_PER_TOKEN,
  type Message,
  type ModelRequest,
  type TokenCounts,
  type Usage,
} from "../../schema/model.ts";
import { presetOf } from "../../schema/settings/built-in-providers.ts";
import type { ModelSettings } from "../../schema/settings/providers.ts";
import { type ApiChoice, LOCAL_CONTEXT_WINDOW } from "./select.ts";

export type { TokenCounts };

export const NO_TOKENS: TokenCounts = {
  input_tokens: 0,
  cache_read_tokens: 0,
  cache_write_tokens: 0,
  output_tokens: 0,
};

const DEFAULT_CONTEXT_WINDOW: Record<ApiChoice["kind"], number> = {
  anthropic: 200_000,
  openai: 128_000,
  "openai-compatible": 128_000,
  ollama: LOCAL_CONTEXT_WINDOW,
};

/** Adds the context window and the cost: from the settings, else from the catalogue, else the default and null. */
export async function toUsage(choice: ApiChoice, tokens: TokenCounts): Promise<Usage> {
  const { context_window } = choice.settings;
  const ownCost = costAt(choice.settings, tokens);
  // The catalogue is heavy, and seldom knows a server that the user had to describe.
  const settled = context_window !== undefined && (ownCost !== undefined || !presetOf(choice.provider)?.catalogueId);
  const listed = settled ? null : await lookUp(choice, tokens);
  return {
    model: choice.name,
    ...tokens,
    context_window: context_window ?? listed?.model.context_window ?? DEFAULT_CONTEXT_WINDOW[choice.kind],
    cost_usd: ownCost ?? listed?.total_price ?? null,
  };
}

/** What `toUsage` would charge now for a request that was made `at`. The catalogue's prices have dates. */
export async function priceOf(choice: ApiChoice, tokens: TokenCounts, at: Date): Promise<number | null> {
  return costAt(choice.settings, tokens) ?? (await lookUp(choice, tokens, at))?.total_price ?? null;
}

function costAt(prices: ModelSettings, tokens: TokenCounts): number | undefined {
  const { input_usd_per_mtok: input, output_usd_per_mtok: output } = prices;
  if (input === undefined || output === undefined) return undefined;
  const uncached = tokens.input_tokens - tokens.cache_read_tokens - tokens.cache_write_tokens;
  const read = tokens.cache_read_tokens * (prices.cache_read_usd_per_mtok ?? input);
  const written = tokens.cache_write_tokens * (prices.cache_write_usd_per_mtok ?? input);
  return (uncached * input + read + written + tokens.output_tokens * output) / 1e6;
}

async function lookUp(choice: ApiChoice, tokens: TokenCounts, timestamp?: Date): Promise<PriceCalculation | null> {
  const { calcPrice } = await import("@pydantic/genai-prices");
  const providerId = presetOf(choice.provider)?.catalogueId;
  const atAddress = calcPrice(tokens, choice.id, { providerApiUrl: choice.baseUrl, timestamp });
  return atAddress ?? (providerId ? calcPrice(tokens, choice.id, { providerId, timestamp }) : null);
}

/** Some servers cut a long prompt to their window without a word. Only their token count gives it away. */
export function truncationWarning(choice: ApiChoice, request: ModelRequest, counted: number): string | undefined {
  // No window is this small: such a count is a placeholder.
  if (counted < 1000) return undefined;
  const sent = request.system.length / CHARACTERS_PER_TOKEN + estimateTokens(request.messages);
  if (counted > sent * 0.4) return undefined;

  // Other servers count only what they had not cached, which is what followed their last reply.
  const lastReply = request.messages.findLastIndex((message) => message.role === "assistant");
  const uncached = estimateTokens(request.messages.slice(lastReply + 1));
  if (lastReply >= 0 && counted > uncached / 2 && counted < uncached * 2) return undefined;

  return (
    `${choice.provider} seems to have truncated the prompt: about ${Math.round(sent / 1000)},000 tokens were sent, ` +
    `and it counted ${counted}. Raise the server's context size, or the model will miss part of the session.`
  );
}

function estimateTokens(messages: Message[]): number {
  const texts = messages.flatMap((message) => {
    if (message.role === "user") return message.parts.filter((part) => typeof part === "string");
    return message.role === "tool" ? [message.text] : [message.text, ...message.calls.map((call) => call.arguments)];
  });
  return texts.reduce((sum, text) => sum + text.length, 0) / CHARACTERS_PER_TOKEN;
}
