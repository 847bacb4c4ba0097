/// <reference lib="es2024.string" />
import { createParser, type EventSourceMessage } from "eventsource-parser";
import { readUpTo } from "../../../base/read-up-to.ts";
import { parseIfJson } from "../../../base/text.ts";
import { Timeout } from "../../../base/timeout.ts";
import type { StreamReader } from "../formats/wire-format.ts";
import { ModelError } from "../model-error.ts";
import type { Endpoint } from "./endpoint.ts";
import { apiFailure, onlyKeepAlives } from "./failures.ts";
import { post, type Posted } from "./post.ts";

const ERROR_BODY_BYTES = 64 * 1024;

/**
 * Posts `body` and hands each JSON event of the answer to `reader`, until it has the last one or the stream ends.
 * Resolves to whether it ended with a `[DONE]` marker.
 */
export async function postForEvents(
  target: Endpoint,
  body: object,
  reader: StreamReader,
  signal: AbortSignal,
): Promise<boolean> {
  const posted = await post(target, serialize(body), signal);
  const stall = new Timeout(target.choice.keepAliveSeconds * 1000, () => posted.fail(onlyKeepAlives(target)));
  const read = (event: object): boolean => {
    if (!reader.isKeepAlive(event)) stall.restart();
    return reader.read(event);
  };
  let finished = false;
  try {
    const { statusCode = 0, headers } = posted.response;
    if (statusCode >= 300 || /^(text\/html|application\/json)/i.test(headers["content-type"] ?? "")) {
      throw apiFailure(target, await readBody(posted), posted.response);
    }
    const sawDone = await readEvents(target, posted, read, signal);
    finished = true;
    return sawDone;
  } finally {
    stall.stop();
    posted.release(finished);
  }
}

/** Cutting text can split a surrogate pair, and the APIs would then refuse every later request of the session. */
function serialize(body: object): Buffer {
  return Buffer.from(
    JSON.stringify(body, (_, value: unknown) => (typeof value === "string" ? value.toWellFormed() : value)),
  );
}

async function readEvents(
  target: Endpoint,
  posted: Posted,
  read: (event: object) => boolean,
  signal: AbortSignal,
): Promise<boolean> {
  for await (const events of decode(posted)) {
    for (const { event: name, data } of events) {
      signal.throwIfAborted();
      if (data.startsWith("[DONE]")) return true;
      const event = parseIfJson(data);
      if (name === "error") throw apiFailure(target, event);
      if (name === "ping" || data === "") continue;
      if (typeof event !== "object" || event === null) {
        throw new ModelError("transient", `${target.choice.provider} sent an event that is not JSON.`);
      }
      if ("error" in event && event.error) throw apiFailure(target, event);
      if (read(event)) return false;
    }
  }
  return false;
}

/** Server-sent events, or one event to a line, as Ollama sends them. Those of one chunk come together, to spare a promise each. */
function decode({ response, body }: Posted): AsyncIterable<EventSourceMessage[]> {
  return /ndjson/i.test(response.headers["content-type"] ?? "") ? lines(body) : serverSentEvents(body);
}

async function* serverSentEvents(body: AsyncIterable<Buffer>): AsyncIterable<EventSourceMessage[]> {
  const decoder = new TextDecoder();
  const events: EventSourceMessage[] = [];
  const parser = createParser({ onEvent: (event) => events.push(event) });
  let text = "";
  for await (const chunk of body) {
    text = decoder.decode(chunk, { stream: true });
    parser.feed(text);
    yield events.splice(0);
  }
  // The parser holds a last carriage return back, in case a line feed follows.
  if (text.endsWith("\r")) parser.feed("\n");
  yield events;
}

async function* lines(body: AsyncIterable<Buffer>): AsyncIterable<{ data: string }[]> {
  const decoder = new TextDecoder();
  let unfinished = "";
  for await (const chunk of body) {
    const texts = (unfinished + decoder.decode(chunk, { stream: true })).split("\n");
    unfinished = texts.pop() ?? "";
    yield texts.map((text) => ({ data: text.trim() }));
  }
  yield [{ data: unfinished.trim() }];
}

/** The body as JSON, or as text if it is not. Reading stops once it is past `maxBytes`. */
export async function readBody({ body }: Posted, maxBytes = ERROR_BODY_BYTES): Promise<unknown> {
  return parseIfJson((await readUpTo(body, maxBytes)).toString());
}
