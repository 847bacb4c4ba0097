import * as z from "zod";
import { PalyraError } from "../../../base/errors.ts";
import { timeoutSignal } from "../../../base/timeout.ts";
import { FORMATS } from "../choose.ts";
import { endpoint } from "../http/endpoint.ts";
import { readBody } from "../http/events.ts";
import { apiFailure } from "../http/failures.ts";
import { post } from "../http/post.ts";
import type { Server } from "../select.ts";

/** What a server says of one of its models. Whatever it leaves out is unknown. */
export interface Listed {
  id: string;
  context_window?: number;
  max_output_tokens?: number;
  tools?: boolean;
  vision?: boolean;
  reasoning?: boolean;
  input_usd_per_mtok?: number;
  output_usd_per_mtok?: number;
  cache_read_usd_per_mtok?: number;
  cache_write_usd_per_mtok?: number;
}

/** Servers give one name different shapes, and an odd field must not cost the whole list. */
export function lenient<Schema extends z.ZodType>(schema: Schema): z.ZodCatch<z.ZodOptional<Schema>> {
  return schema.optional().catch(undefined);
}

export const TokenCount = lenient(z.int().positive());
export const Words = lenient(z.array(z.string()));

const TIMEOUT_SECONDS = 30;
/** Several times OpenRouter's list. */
const MAX_BYTES = 16 * 1024 * 1024;

interface Question<Answer> {
  /** Takes the place of the path that replies come from. It may begin with `/..` and end in a query. */
  path: string;
  body?: object;
  answer: z.ZodType<Answer>;
}

/** One request about a server's models, with the credential, headers and proxy of any other. */
export async function askServer<Answer>(server: Server, { path, body, answer }: Question<Answer>): Promise<Answer> {
  const { format } = await FORMATS[server.kind]();
  const replies = endpoint(server, format);
  const url = new URL(replies.url);
  const [pathname, query] = path.split("?");
  url.pathname = url.pathname.slice(0, -format.path.length) + pathname;
  for (const [name, value] of new URLSearchParams(query)) url.searchParams.set(name, value);
  const target = { ...replies, url, address: url.origin + url.pathname };

  const timeout = timeoutSignal(TIMEOUT_SECONDS * 1000);
  try {
    const posted = await post(target, body && Buffer.from(JSON.stringify(body)), timeout);
    const said = await readBody(posted, MAX_BYTES).finally(() => posted.release(false));
    const parsed = answer.safeParse(said);
    if (posted.response.statusCode !== 200 || !parsed.success) throw apiFailure(target, said, posted.response);
    return parsed.data;
  } catch (error) {
    if (!timeout.aborted) throw error;
    throw new PalyraError(
      "connectivity",
      `${target.address} did not answer in ${TIMEOUT_SECONDS} s. Check the server.`,
    );
  }
}
