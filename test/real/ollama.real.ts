import assert from "node:assert/strict";
import { conversation } from "../services/models/conversation.ts";
import { palyraHome } from "../support/home.ts";
import { ollama } from "./ollama.ts";

// The tiny model makes a token of each character.
const LONG_PROMPT = "word ".repeat(2400);

async function testConnection({ cli }, ...args) {
  const { items } = (await cli(["models", "test-connection", ...args, "--json"])).json();
  return items.slice(1).map(({ status, message }) => `${status}: ${message}`);
}

describe("Ollama", () => {
  it("gets a prompt of 12,000 tokens whole, though its default window is 4,096", async () => {
    const { env } = await ollama();
    const { cli } = await palyraHome({ format: null, env, config: "max_steps = 1", files: { "a.txt": "alpha" } });
    await cli(["agent", "run", "--prompt", "?"]);
    const { stdout } = await cli(["agent", "run", "--prompt", `?${LONG_PROMPT}`]);
    assert.equal(stdout.trim(), "Reading now.");
    const [long, short] = (await cli(["usage", "--requests", "--json"])).json().items;
    assert.equal(long.input_tokens - short.input_tokens, 12_000);
  });

  it("streams text and a call, and accepts them back with the result", async () => {
    const talk = conversation({ ...(await ollama()), config: "" });
    const first = await talk.ask("Read a.txt.");
    assert.deepEqual(
      [first.text.trim(), first.calls.map((call) => [call.name, JSON.parse(call.arguments)])],
      ["Reading now.", [["read_file", { path: "a.txt" }]]],
    );
    assert.ok((await talk.step()).usage.input_tokens > first.usage.input_tokens);
  });

  it("reports a prompt that overflows the window, instead of cutting it", async () => {
    const talk = conversation({ ...(await ollama()), config: "providers.ollama.models.tiny.context_window = 2048" });
    await assert.rejects(talk.ask(LONG_PROMPT), { kind: "precondition", reason: "overflow" });
  });

  it("says what its models can do", async () => {
    const { cli } = await palyraHome({ format: null, env: (await ollama()).env });
    const { items } = (await cli(["models", "discover", "ollama", "--json"])).json();
    assert.deepEqual(
      items.map(({ id, context_window, tools, vision }) => [id, context_window, tools, vision]),
      [["ollama/tiny", 32_768, true, false]],
    );
  });

  it("passes test-connection, which finds an overstated window, and that /v1 truncates", async () => {
    const { url, env } = await ollama();
    const config = `providers.v1 = { kind = "openai-compatible", base_url = "${url}/v1" }
providers.ollama.models."tiny:latest".context_window = 100000`;
    const user = await palyraHome({ format: null, env, config });
    assert.deepEqual(await testConnection(user), [
      "ok: It called a tool when asked",
      "ok: 32,768 tokens, says the server",
    ]);
    assert.match((await testConnection(user, "ollama/tiny:latest"))[1], /^failed: The server's window is 32,768 /);
    assert.match((await testConnection(user, "v1/tiny"))[1], /^failed: The server cut .* 12,000 tokens to 4,096,/);
  });
});
