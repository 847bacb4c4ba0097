import * as z from "zod";
import { PalyraError } from "../../base/errors.ts";
import { timeoutSignal } from "../../base/timeout.ts";
import type { Services } from "../../platform/services.ts";
import { chooseModel } from "../models/choose.ts";
import { format as chat } from "../models/formats/chat.ts";
import { endpoint } from "../models/http/endpoint.ts";
import { readBody } from "../models/http/events.ts";
import { apiFailure } from "../models/http/failures.ts";
import { post } from "../models/http/post.ts";
import type { ApiChoice } from "../models/select.ts";
import { projectSettings } from "../settings/project.ts";

const MAX_REPLY_BYTES = 64 * 1024 * 1024;

const Reply = z.object({
  data: z.array(z.object({ index: z.int().optional(), embedding: z.array(z.number()).min(1) })),
});

export interface Embedder {
  /** `provider/model`. */
  name: string;
  /** A vector for each text, in order. */
  embed(texts: string[]): Promise<number[][]>;
}

/** The embedding model of the workspace at `cwd`, if it has one. */
export function embedderAt(services: Services, cwd: string, signal?: AbortSignal): Embedder | undefined {
  const { settings } = projectSettings(services, cwd);
  const { embedding_model: name, embedding_timeout_seconds: seconds } = settings.memory;
  if (name === undefined) return undefined;
  const choice = chooseModel({ ...services, settings: () => settings }, name);
  if (!name.includes("/") || !choice || choice.kind === "anthropic" || choice.kind === "deterministic") {
    const wayOut = "Name a PROVIDER/MODEL with OpenAI's embeddings API, such as openai/text-embedding-3-small.";
    throw new PalyraError("invalid", `memory.embedding_model is "${name}", which makes no embeddings. ${wayOut}`);
  }
  return {
    name: choice.name,
    async embed(texts) {
      const deadline = timeoutSignal(Math.ceil(seconds * 1000));
      try {
        return await request(choice, texts, AbortSignal.any(signal ? [signal, deadline] : [deadline]));
      } catch (error) {
        if (!deadline.aborted) throw error;
        const wayOut = "If it is only slow, raise memory.embedding_timeout_seconds.";
        throw new PalyraError("connectivity", `${choice.name} gave no answer in ${seconds} s. ${wayOut}`);
      }
    },
  };
}

async function request(choice: ApiChoice, input: string[], signal: AbortSignal): Promise<number[][]> {
  const target = endpoint(choice, { ...chat, path: choice.kind === "ollama" ? "/v1/embeddings" : "/embeddings" });
  const posted = await post(target, Buffer.from(JSON.stringify({ model: choice.id, input })), signal);
  const body = await readBody(posted, MAX_REPLY_BYTES).finally(() => posted.release(true));
  if ((posted.response.statusCode ?? 0) >= 400) throw apiFailure(target, body, posted.response);

  const data = Reply.safeParse(body).data?.data ?? [];
  const vectors = data.toSorted((a, b) => (a.index ?? 0) - (b.index ?? 0)).map(({ embedding }) => embedding);
  if (vectors.length === input.length) return vectors;
  throw new PalyraError("unsupported", `${target.address} did not answer with embeddings. Check the base URL.`);
}
