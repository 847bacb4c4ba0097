import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { afterTest } from "../../support/cleanup.ts";
import { gatewayOf } from "../../support/gateway.ts";
import { palyraHome } from "../../support/home.ts";

/** The memory operations of `gateway`, in the workspace at `cwd`. */
export function notesOf(gateway, cwd) {
  const call = (name, input) => gateway.call(`memory.${name}`, { cwd, ...input });
  const texts = ({ items }) => items.map(({ text }) => text);
  return {
    call,
    add: async (text, more) => (await call("ingest", { text, ...more })).items[0],
    find: async (query, more) => texts(await call("search", { query, ...more })),
    all: async (more) => texts(await call("list", { limit: 1000, ...more })),
  };
}

/** A user with no chat model, who has ingested `texts`. */
export async function notebook(texts = [], { clock, ...options } = {}) {
  const user = await palyraHome({ format: null, ...options });
  const gateway = gatewayOf(user, { clock });
  const notes = notesOf(gateway, user.project.root);
  for (const text of texts) await notes.add(text);
  return { ...user, gateway, ...notes };
}

const TOPICS = [/car|automobile/i, /dog|puppy/i, /bread|loaf/i];
const byTopic = (text) => [...TOPICS.map((topic) => (topic.test(text) ? 0.7 : -0.01)), text.length / 200];

/**
 * OpenAI's embeddings API on loopback, for which texts on one topic are alike. Replace `vectorOf` for another model,
 * or set `override`, which may return `{ status, body }` or "hang" for a request's inputs.
 */
export async function embeddingServer() {
  const state = { requests: [], vectorOf: byTopic, override: () => undefined };
  async function respond(request, response) {
    const { model, input } = await json(request);
    state.requests.push({ model, input, authorization: request.headers.authorization });
    const data = input.map((text, index) => ({ index, embedding: state.vectorOf(text) })).reverse();
    const usual = request.url === "/v1/embeddings" ? { status: 200, body: { data } } : { status: 404, body: {} };
    const reply = state.override(input) ?? usual;
    if (reply === "hang") return;
    response.writeHead(reply.status, { "content-type": "application/json" }).end(JSON.stringify(reply.body));
  }
  const server = createServer((request, response) => void respond(request, response));
  await once(server.listen(0, "127.0.0.1"), "listening");
  afterTest(() => {
    server.close();
    server.closeAllConnections();
  });
  const url = `http://127.0.0.1:${server.address().port}`;
  const config = (model = "small", more = "") => `[memory]
embedding_model = "vectors/${model}"
${more}
[providers.vectors]
kind = "openai-compatible"
base_url = "${url}/v1"
`;
  return Object.assign(state, { url, config });
}
