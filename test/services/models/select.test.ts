import assert from "node:assert/strict";
import { credentialVariables } from "../../../core/schema/settings/built-in-providers.ts";
import { selectModel } from "../../../core/services/models/select.ts";
import { settings } from "./conversation.ts";

const LOCAL = `[providers.local]\nkind = "OpenAI_Compatible"\nbase_url = "http://127.0.0.1:8080/v1"\n`;
const KEYS = { ANTHROPIC_API_KEY: "a-key", OPENAI_API_KEY: "o-key" };

describe("choosing a model", () => {
  it("prefers the request, then PALYRA_MODEL, then the setting, then a key", () => {
    const configured = settings(`model = "local/setting"\n${LOCAL}`);
    const env = { ...KEYS, PALYRA_MODEL: "local/variable" };
    assert.equal(selectModel(configured, env, "local/request").name, "local/request");
    assert.equal(selectModel(configured, env).name, "local/variable");
    assert.equal(selectModel(configured, { ...KEYS, PALYRA_MODEL: " " }).name, "local/setting");
    assert.equal(selectModel(settings(), KEYS).name, "anthropic/claude-sonnet-5-5");
    assert.equal(selectModel(settings(), { ...KEYS, ANTHROPIC_API_KEY: "" }).name, "openai/gpt-6.1-sol");
    assert.equal(selectModel(settings(), {}), undefined);
  });

  it("forgives case and spaces, and keeps the slashes of an id", () => {
    const table = `${LOCAL}[providers.local.models."qwen/coder:7b"]\ncontext_window = 8192`;
    const choice = selectModel(settings(table), {}, " Local / Qwen/Coder:7b ");
    assert.deepEqual(
      [choice.name, choice.id, choice.settings],
      ["local/Qwen/Coder:7b", "Qwen/Coder:7b", { context_window: 8192 }],
    );
  });

  it("selects the deterministic provider with any id or none", () => {
    assert.deepEqual(selectModel(settings(), {}, "deterministic"), {
      kind: "deterministic",
      name: "deterministic/default",
    });
    assert.deepEqual(selectModel(settings(), {}, "deterministic/x"), {
      kind: "deterministic",
      name: "deterministic/x",
    });
  });

  it("speaks Responses to OpenAI, and Chat Completions to OPENAI_BASE_URL", () => {
    const direct = selectModel(settings(), KEYS, "openai/x");
    const redirected = selectModel(settings(), { ...KEYS, OPENAI_BASE_URL: "http://127.0.0.1:1/v1" }, "openai/x");
    assert.deepEqual([direct.kind, direct.baseUrl], ["openai", "https://api.openai.com/v1"]);
    assert.deepEqual([redirected.kind, redirected.baseUrl], ["openai-compatible", "http://127.0.0.1:1/v1"]);
  });

  for (const [name, toml, env, kind, message] of [
    ["gpt-5", "", {}, "invalid", /PROVIDER\/MODEL with one of anthropic, openai, openrouter, .*deterministic/],
    ["constructor/x", "", {}, "invalid", /names no known provider/],
    ["local", LOCAL, {}, "invalid", /Write it as local\/MODEL/],
    ["a/x", "[providers.a]", {}, "invalid", /\[providers.a\] needs a kind/],
    ["b/x", `[providers.b]\nkind = "openai-compatible"`, {}, "invalid", /Set providers.b.base_url to an http/],
    ["openai/x", "", { ...KEYS, OPENAI_BASE_URL: "localhost:8080" }, "invalid", /Set OPENAI_BASE_URL to an http/],
    ["anthropic/x", "", {}, "auth", /Set ANTHROPIC_API_KEY/],
    ["anthropic/y", "", { ANTHROPIC_API_KEY: "sk-a\nb" }, "auth", /^ANTHROPIC_API_KEY holds a line break/],
    ["local/x", `${LOCAL}api_key_env = "LOCAL_KEY"`, KEYS, "auth", /Set LOCAL_KEY/],
    [
      "local/y",
      `${LOCAL}api_key_env = "gsk_pasted"`,
      {},
      "auth",
      /Set the variable that providers.local.api_key_env names/,
    ],
  ] as const) {
    it(`names the way out when ${name} cannot be used`, () => {
      assert.throws(() => selectModel(settings(toml), env, name), { kind, message });
    });
  }

  it("refuses unknown keys, half a price and a key in place of its variable", () => {
    assert.throws(() => settings(`${LOCAL}baseurl = "x"`), /baseurl/);
    assert.throws(() => settings(`${LOCAL}[providers.local.models.m]\ninput_usd_per_mtok = 1`), /set both/);
    assert.throws(() => settings(`${LOCAL}api_key_env = "sk-123"`), /not the key itself/);
  });

  it("lists every variable that holds a key", () => {
    const variables = credentialVariables(settings(`${LOCAL}api_key_env = "LOCAL_KEY"\nheader_env.X-Gate = "GATE"`));
    assert.deepEqual(variables, [
      "ANTHROPIC_API_KEY",
      "OPENAI_API_KEY",
      "OPENROUTER_API_KEY",
      "GEMINI_API_KEY",
      "LOCAL_KEY",
      "GATE",
    ]);
  });
});
