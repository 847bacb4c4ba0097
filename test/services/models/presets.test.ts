import assert from "node:assert/strict";
import { selectModel } from "../../../core/services/models/select.ts";
import { chunk } from "../../support/model-server/chat.ts";
import { API_KEY, FORMATS, modelServer } from "../../support/model-server/index.ts";
import { conversation, read, scripted, settings } from "./conversation.ts";

const IMAGE = { mime_type: "image/png", data: "aGk=" };

/** A conversation with a preset, pointed at a server of this test. */
async function preset(name, replies, { top = "", table = "", env = {}, messages = [] } = {}) {
  const [provider] = name.split("/");
  const server = await modelServer(provider === "ollama" ? "ollama" : "chat");
  server.script(...replies);
  const config = `${top}\n[providers.${provider}]\nbase_url = "${server.url}/v1"\n${table}`;
  return { server, talk: conversation({ config, env: { ...env, PALYRA_MODEL: name } }, messages) };
}

describe("presets", () => {
  for (const [typed, env, toml, name, baseUrl] of [
    ["", { OPENROUTER_API_KEY: "k" }, "", "openrouter/anthropic/claude-sonnet-5.5", "https://openrouter.ai/api/v1"],
    [
      "Gemini",
      { GEMINI_API_KEY: "k" },
      "",
      "gemini/gemini-3.8-flash",
      "https://generativelanguage.googleapis.com/v1beta/openai",
    ],
    ["LM Studio/m", {}, "", "lmstudio/m", "http://127.0.0.1:1234/v1"],
    ["lmstudio/m", {}, `providers.lmstudio.base_url = "http://box:1"`, "lmstudio/m", "http://box:1/v1"],
    ["llama.cpp/m", {}, "", "llamacpp/m", "http://127.0.0.1:8080/v1"],
    ["ollama/m:7b", {}, "", "ollama/m:7b", "http://127.0.0.1:11434"],
    ["ollama/m", { OLLAMA_HOST: "0.0.0.0" }, "", "ollama/m", "http://127.0.0.1:11434"],
    ["ollama/m", { OLLAMA_HOST: ":1" }, "", "ollama/m", "http://127.0.0.1:1"],
    ["ollama/m", { OLLAMA_HOST: "https://box" }, "", "ollama/m", "https://box"],
  ] as const) {
    it(`resolves "${typed}" with ${JSON.stringify(env)} to ${baseUrl}`, () => {
      const choice = selectModel(settings(toml), env, typed);
      assert.deepEqual([choice.name, choice.baseUrl], [name, baseUrl]);
    });
  }

  it("takes a local server's models to be free only on this machine", () => {
    const price = (name, env = {}) => selectModel(settings(), env, name).settings.input_usd_per_mtok;
    assert.deepEqual(
      [price("ollama/m"), price("ollama/m:120b-cloud"), price("ollama/m", { OLLAMA_HOST: "box" })],
      [0, undefined, undefined],
    );
  });

  it("has Claude cache through OpenRouter, and prices it from the catalogue", async () => {
    const { server, talk } = await preset("openrouter", [{ text: "ok", usage: { input: 1000, output: 1000 } }], {
      env: { OPENROUTER_API_KEY: API_KEY },
    });
    const { usage } = await talk.ask("go");
    const { body, headers } = server.requests[0];
    assert.deepEqual([body.cache_control, headers.authorization], [{ type: "ephemeral" }, `Bearer ${API_KEY}`]);
    assert.deepEqual([usage.context_window, usage.cost_usd.toFixed(3)], [1_000_000, "0.012"]);
  });

  it("gets another model's calls past Gemini's signature check, and counts its thinking", async () => {
    const { talk: begun } = await scripted("anthropic", [{ calls: [read("a"), read("b")] }]);
    await begun.ask("go");
    const error = "Function call is missing a thought_signature in functionCall parts.";
    const usage = { prompt_tokens: 100, completion_tokens: 5, total_tokens: 405 };
    const replies = [{ status: 400, error }, { events: [{ ...chunk({ content: "ok" }, "stop"), usage }] }];
    const { server, talk } = await preset("gemini", replies, { messages: begun.messages });
    assert.equal((await talk.step()).usage.output_tokens, 305);
    assert.deepEqual(
      server.requests[1].body.messages[2].tool_calls.map((call) => call.extra_content),
      [{ google: { thought_signature: "skip_thought_signature_validator" } }, undefined],
    );
  });

  it("knows Gemini's 400 for a wrong key", async () => {
    const { talk } = await preset("gemini", [{ status: 400, error: "Please pass a valid API key" }]);
    await assert.rejects(talk.ask("go"), { kind: "auth" });
  });
});

describe("Ollama's own API", () => {
  it("sets the window, forbids truncation, and gets back calls, thinking and images", async () => {
    const replies = [
      { thinking: "Hm.", text: ["Hé", "llo"], calls: [read("a")] },
      { text: "a", stop: "max_tokens" },
    ];
    const { server, talk } = await preset("ollama/m", replies, { table: "models.m.context_window = 9000" });
    const first = await talk.ask(["one", IMAGE, "two"]);
    assert.deepEqual([first.text, first.thinking, first.usage.cost_usd], ["Héllo", "Hm.", 0]);
    assert.equal((await talk.step()).stop, "max_tokens");
    const { options, truncate, messages } = server.requests[1].body;
    assert.deepEqual([options, truncate], [{ num_ctx: 9000 }, false]);
    const call = { id: "call_1_0", function: { name: "read_file", arguments: { path: "a" } } };
    assert.deepEqual(messages.slice(1), [
      { role: "user", content: "one\n\ntwo", images: ["aGk="] },
      { role: "assistant", content: "Héllo", thinking: "Hm.", tool_calls: [call] },
      { role: "tool", content: "done", tool_call_id: "call_1_0", tool_name: "read_file" },
    ]);
  });

  it("fails on a stream that ends early or holds an error", async () => {
    const { talk } = await preset("ollama/m", [
      { text: "Ha", endEarly: true },
      { text: "Ha", error: "out of memory" },
    ]);
    await assert.rejects(talk.ask("go"), /before it was complete/);
    await assert.rejects(talk.step(), /out of memory/);
  });

  for (const other of FORMATS) {
    it(`takes a session from ${other}, and hands it back`, async () => {
      const { talk: away } = await scripted(other, [{ thinking: "Private.", calls: [read("a")] }, { text: "Back." }]);
      await away.ask("go");
      const replies = [{ thinking: "Mine.", calls: [{ ...read("b"), id: "call_b" }] }];
      const { server, talk } = await preset("ollama/m", replies, { messages: away.messages });
      await talk.step();
      assert.doesNotMatch(JSON.stringify(server.requests[0].body), /Private/);
      assert.equal((await away.step()).text, "Back.");
    });
  }
});

describe("custom headers", () => {
  const table = `headers = { X-Team = "tools", User-Agent = "mine" }\nheader_env = { X-Gate = "GATE" }`;

  it("are sent, win over Palyra's, and are not quoted in an error", async () => {
    const replies = [{ status: 403, error: "gate-secret-1 is not known" }];
    const { server, talk } = await preset("llamacpp/m", replies, { table, env: { GATE: "gate-secret-1\n" } });
    await assert.rejects(talk.ask("go"), /"\[key\] is not known"/);
    const { headers } = server.requests[0];
    assert.deepEqual([headers["x-team"], headers["user-agent"], headers["x-gate"]], ["tools", "mine", "gate-secret-1"]);
  });

  it("are refused when they are unset or would break the request", async () => {
    const { talk } = await preset("llamacpp/m", [], { table });
    await assert.rejects(talk.ask("go"), { kind: "auth", message: /no value for its X-Gate header/ });
    for (const header of [`"X Y" = "a"`, `X = "a\\nb"`, `Content-Length = "1"`]) {
      assert.throws(() => settings(`providers.a.headers = { ${header} }`), /headers/);
    }
  });
});

describe("reasoning effort", () => {
  async function bodyFor(format, model, top, replies = [{ text: "ok" }]) {
    const server = await modelServer(format);
    server.script(...replies);
    const talk = conversation({ config: `${top}\n${server.config}`, env: { ...server.env, PALYRA_MODEL: model } });
    const { warning } = await talk.ask("go");
    return { ...server.requests.at(-1).body, warning };
  }

  for (const [format, model, field, expected] of [
    ["anthropic", "anthropic/claude-opus-5-5", "output_config", { effort: "low" }],
    ["anthropic", "anthropic/claude-haiku-4-5", "thinking", { type: "enabled", budget_tokens: 2048 }],
    ["responses", "openai/gpt-6-luna", "reasoning", { summary: "auto", effort: "low" }],
    ["chat", "openai/m", "reasoning_effort", "low"],
    ["ollama", "ollama/m", "think", "low"],
  ] as const) {
    it(`reaches ${model} as ${field}`, async () => {
      assert.deepEqual((await bodyFor(format, model, `reasoning_effort = "Low"`))[field], expected);
    });
  }

  it("is dropped, with a warning, for a model that refuses it", async () => {
    const replies = [
      { status: 400, error: "Unsupported value: 'max' is not supported with this model." },
      { text: "ok" },
    ];
    const { reasoning, warning } = await bodyFor("responses", "openai/gpt-5", `reasoning_effort = "max"`, replies);
    assert.deepEqual(reasoning, { summary: "auto" });
    assert.match(warning, /openai\/gpt-5 refused the reasoning effort "max"/);
  });

  it("is not sent to a model that does not reason", async () => {
    const top = `reasoning_effort = "high"\nproviders.openai.models.m.reasoning = false`;
    assert.equal((await bodyFor("chat", "openai/m", top)).reasoning_effort, undefined);
  });
});

describe("a model without vision", () => {
  it("refuses a new image without a request, and is spared earlier ones", async () => {
    const { server, talk } = await preset("lmstudio/m", [{ text: "ok" }], { table: "models.m.vision = false" });
    await assert.rejects(talk.ask(["look", IMAGE]), { reason: "rejected", message: /cannot read images/ });
    await talk.ask("go on");
    assert.deepEqual(server.requests[0].messages[0].parts, ["look", "(an image)"]);
  });
});
