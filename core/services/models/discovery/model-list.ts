import * as z from "zod";
import { type ApiChoice, LOCAL_CONTEXT_WINDOW, type Server } from "../select.ts";
import { askServer, lenient, type Listed, TokenCount, Words } from "./ask-server.ts";

const NOT_FOR_CHAT = /embed|whisper|\btts\b|dall-e|moderation/i;

const Support = lenient(z.object({ supported: z.boolean() }).transform(({ supported }) => supported));

/** OpenRouter gives dollars a token, as text, and -1 where the price varies. */
const Price = lenient(
  z
    .string()
    .regex(/^\d[\d.e-]*$/)
    .transform((perToken) => Number((Number(perToken) * 1e6).toPrecision(6)))
    .pipe(z.number()),
);

/** The OpenAI list has only ids. Each server adds fields of its own. */
const Entry = z.object({
  id: z.string().min(1),
  // Anthropic
  max_input_tokens: TokenCount,
  max_tokens: TokenCount,
  capabilities: lenient(z.union([z.array(z.string()), z.object({ image_input: Support, thinking: Support })])),
  // OpenRouter
  context_length: TokenCount,
  top_provider: lenient(z.object({ max_completion_tokens: TokenCount })),
  architecture: lenient(z.object({ input_modalities: Words })),
  supported_parameters: Words,
  pricing: lenient(z.object({ prompt: Price, completion: Price, input_cache_read: Price, input_cache_write: Price })),
  // LM Studio. Its `max_context_length` is what the model could take, and not what it is loaded with.
  type: lenient(z.string()),
  loaded_context_length: TokenCount,
  // llama.cpp
  meta: lenient(z.object({ n_ctx: TokenCount })),
  // vLLM
  max_model_len: TokenCount,
});

export async function listedModels(server: Server): Promise<Listed[]> {
  const { data } = await askServer(server, { path: pathOfList(server), answer: z.object({ data: z.array(Entry) }) });
  return data.filter(({ id, type }) => !NOT_FOR_CHAT.test(`${id} ${type}`)).map(toListed);
}

function pathOfList({ kind, provider }: Server): string {
  if (kind === "anthropic") return "/v1/models?limit=1000";
  return provider.toLowerCase() === "lmstudio" ? "/../api/v0/models" : "/models";
}

function toListed(entry: z.infer<typeof Entry>): Listed {
  const { capabilities, pricing, supported_parameters: parameters } = entry;
  const supports = Array.isArray(capabilities) ? undefined : capabilities;
  const isPriced = pricing?.prompt !== undefined && pricing.completion !== undefined;
  return {
    // Gemini lists its models under a prefix that requests do not need.
    id: entry.id.replace(/^models\/(?=gem)/, ""),
    context_window:
      entry.loaded_context_length ??
      entry.meta?.n_ctx ??
      entry.max_model_len ??
      entry.max_input_tokens ??
      entry.context_length,
    max_output_tokens: entry.max_tokens ?? entry.top_provider?.max_completion_tokens,
    tools: parameters?.includes("tools"),
    vision: supports?.image_input ?? entry.architecture?.input_modalities?.includes("image") ?? seesByType(entry.type),
    reasoning: supports?.thinking ?? parameters?.includes("reasoning"),
    ...(isPriced && {
      input_usd_per_mtok: pricing.prompt,
      output_usd_per_mtok: pricing.completion,
      cache_read_usd_per_mtok: pricing.input_cache_read,
      cache_write_usd_per_mtok: pricing.input_cache_write,
    }),
  };
}

function seesByType(type: string | undefined): boolean | undefined {
  return type === "vlm" || type === "llm" ? type === "vlm" : undefined;
}

const Models = z.object({ models: z.array(z.object({ name: z.string(), context_length: TokenCount })) });

const Shown = z.object({
  capabilities: Words,
  parameters: lenient(z.string()),
  model_info: lenient(z.record(z.string(), z.unknown())),
});

export async function ollamaModels(server: Server): Promise<Listed[]> {
  const { models } = await askServer(server, { path: "/api/tags", answer: Models });
  const listed: Listed[] = [];
  for (const { name } of models) {
    const shown = await askServer(server, { path: "/api/show", body: { model: name }, answer: Shown });
    const { capabilities } = shown;
    if (capabilities?.includes("completion") === false) continue;
    listed.push({
      id: withoutDefaultTag(name),
      context_window: windowToAskFor(shown),
      tools: capabilities?.includes("tools"),
      vision: capabilities?.includes("vision"),
      reasoning: capabilities?.includes("thinking"),
    });
  }
  return listed;
}

/** The window that a model is loaded with. Ollama lowers `num_ctx` to what the model was trained for. */
export async function loadedWindow(choice: ApiChoice): Promise<number | undefined> {
  const { models } = await askServer(choice, { path: "/api/ps", answer: Models });
  return models.find(({ name }) => withoutDefaultTag(name) === withoutDefaultTag(choice.id))?.context_length;
}

/** Ollama sets memory aside for the whole window, so the model's largest is no good default. */
function windowToAskFor({ parameters = "", model_info: info = {} }: z.infer<typeof Shown>): number {
  const trained = TokenCount.parse(info[`${String(info["general.architecture"])}.context_length`]);
  const inModelfile = Number(/^num_ctx\s+(\d+)/m.exec(parameters)?.[1]);
  return Math.min(inModelfile || LOCAL_CONTEXT_WINDOW, trained ?? Infinity);
}

function withoutDefaultTag(name: string): string {
  return name.replace(/:latest$/, "");
}
