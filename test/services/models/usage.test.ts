import assert from "node:assert/strict";
import { openModel } from "../../../core/services/models/choose.ts";
import { selectModel } from "../../../core/services/models/select.ts";
import { FORMATS, modelServer } from "../../support/model-server/index.ts";
import { conversation, read, scripted, settings } from "./conversation.ts";

const TWENTY_THOUSAND_TOKENS = "word".repeat(20_000);

describe("usage", () => {
  it("tells a model's limits and the cost of a request before it is sent", async () => {
    const config = settings(`[providers.local]\nkind = "openai-compatible"\nbase_url = "http://127.0.0.1:1"`);
    const open = (name) => openModel(selectModel(config, { ANTHROPIC_API_KEY: "k" }, name));
    const tokens = { input_tokens: 1000, cache_read_tokens: 0, cache_write_tokens: 0, output_tokens: 1000 };
    const [haiku, unlisted] = [await open("anthropic/claude-haiku-4-5"), await open("local/m")];
    assert.deepEqual(await haiku.limits(), { contextWindow: 200_000, maxOutputTokens: 64_000 });
    assert.equal((await haiku.cost(tokens)).toFixed(4), "0.0060");
    assert.deepEqual(await unlisted.limits(), { contextWindow: 128_000, maxOutputTokens: null });
    assert.equal(await unlisted.cost(tokens), null);
  });

  for (const format of FORMATS) {
    it(`counts cached tokens into the prompt in ${format}, at the limits and prices that are set`, async () => {
      const table = "models.m = { context_window = 9000, input_usd_per_mtok = 2, output_usd_per_mtok = 10 }";
      const usage = { input: 500, cached: 400, output: 100 };
      const { talk, provider } = await scripted(format, [{ text: "ok", usage }], { model: "m", table });
      assert.deepEqual((await talk.ask("go")).usage, {
        model: `${provider}/m`,
        input_tokens: 500,
        cache_read_tokens: 400,
        cache_write_tokens: 0,
        output_tokens: 100,
        context_window: 9000,
        cost_usd: 0.002,
      });
    });
  }

  it("takes the window and the price of a known model from the catalogue", async () => {
    const usage = { input: 101_000, cached: 100_000, output: 1000 };
    const { talk } = await scripted("responses", [{ text: "ok", usage }], { model: "gpt-5" });
    const { context_window, cost_usd } = (await talk.ask("go")).usage;
    assert.deepEqual([context_window, cost_usd.toFixed(5)], [400_000, "0.02375"]);
  });

  it("gives an unknown model the default window and no price", async () => {
    const { talk } = await scripted("anthropic", [{ text: "ok" }], { model: "claude-unheard-of" });
    const { context_window, cost_usd } = (await talk.ask("go")).usage;
    assert.deepEqual([context_window, cost_usd], [200_000, null]);
  });

  it("does not price a local model by its name", async () => {
    const server = await modelServer("chat");
    server.script({ text: "ok" });
    const config = `model = "local/gpt-5"\n[providers.local]\nkind = "openai-compatible"\nbase_url = "${server.url}/v1"`;
    const { context_window, cost_usd } = (await conversation({ config, env: {} }).ask("go")).usage;
    assert.deepEqual([context_window, cost_usd], [128_000, null]);
  });

  it("warns when the server counted far fewer tokens than were sent", async () => {
    const { talk } = await scripted("chat", [{ text: "ok", usage: { input: 2048 } }]);
    const { warning } = await talk.ask(TWENTY_THOUSAND_TOKENS);
    assert.match(
      warning,
      /^openai seems to have truncated the prompt: about 20,000 tokens were sent, and it counted 2048\./,
    );
  });

  it("does not warn of a placeholder count, a plausible one or one that leaves out the cache", async () => {
    const { talk } = await scripted("chat", [
      { text: "ok", usage: { input: 100 } },
      { calls: [read("a")], usage: { input: 14_000 } },
      { text: "ok", usage: { input: 2100 } },
    ]);
    assert.equal((await talk.ask(TWENTY_THOUSAND_TOKENS)).warning, undefined);
    assert.equal((await talk.ask("more")).warning, undefined);
    talk.messages.at(-1).text = "word".repeat(2000);
    assert.equal((await talk.step()).warning, undefined);
  });
});
