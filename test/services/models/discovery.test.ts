import assert from "node:assert/strict";
import { palyraHome } from "../../support/home.ts";
import { site } from "../web/site.ts";

const json = (body) => (res) => res.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(body));

describe("models discover", () => {
  it("reads what a server says of its models, and saves one without touching the user's own facts", async () => {
    const coder = {
      id: "acme/coder",
      context_length: 64_000,
      supported_parameters: ["tools"],
      pricing: { prompt: "0.0000002", completion: "0.0000008" },
    };
    const odd = { id: "odd", context_length: "big", pricing: { prompt: "-1", completion: "-1" } };
    const { url } = await site({ "/v1/models": json({ data: [coder, odd, { id: "text-embedding-3" }] }) });
    const config = `[providers.hub] # mine\nkind = "openai-compatible"\nbase_url = "${url}/v1"
[providers.hub.models."acme/coder"]\ncontext_window = 1000`;
    const { cli, home } = await palyraHome({ format: null, config });
    const { items } = (await cli(["models", "discover", "HUB", "--json"])).json();
    assert.deepEqual(
      items.map((model) => [model.id, model.context_window, model.input_usd_per_mtok, model.tools]),
      [
        ["hub/acme/coder", 64_000, 0.2, true],
        ["hub/odd", null, null, null],
      ],
    );

    assert.equal((await cli(["models", "discover", "hub", "--save", "nonesuch"])).code, 8);
    await cli(["models", "discover", "hub", "--save", "acme/coder"]);
    assert.match((await cli(["models", "list"])).stdout, /^MODEL.*\nhub\/acme\/coder +1,000 .* 0\.2, 0\.8 +low .*\n$/);
    assert.match(home.read("config/config.toml"), /# mine/);
  });
});

describe("models test-connection", () => {
  async function tested({ window, callsTools }) {
    const { server, cli } = await palyraHome();
    server.expectRejection(/./);
    server.script(function answer({ messages, tools }) {
      server.script(answer);
      const usage = { input: Math.min(window, JSON.stringify(messages).split(" ").length) };
      return tools.length > 0 && callsTools
        ? { calls: [{ name: "read_file", input: { path: "a.txt" } }] }
        : { text: "OK", usage };
    });
    const result = await cli(["models", "test-connection", "--json"]);
    return [result.code, ...result.json().items.map(({ status, message }) => `${status}: ${message}`)];
  }

  it("passes a model that calls tools and takes a long prompt", async () => {
    const [code, , tools, window] = await tested({ window: 128_000, callsTools: true });
    assert.deepEqual([code, tools], [0, "ok: It called a tool when asked"]);
    assert.match(window, /^ok: It took a prompt of about 12,000 tokens whole/);
  });

  it("finds a server that truncates silently, and a model without tools", async () => {
    const [code, , tools, window] = await tested({ window: 4096, callsTools: false });
    assert.equal(code, 7);
    assert.match(tools, /^failed: It made no valid tool call/);
    assert.match(window, /^failed: The server cut a prompt of about 12,000 tokens to 4,096/);
  });
});
