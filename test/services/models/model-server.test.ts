import assert from "node:assert/strict";
import { modelServer } from "../../support/model-server/index.ts";

const PATHS = { anthropic: "messages", responses: "responses", chat: "chat/completions" };
const user = (content) => ({ role: "user", content });
const hi = user("hi");
const assistant = (...content) => ({ role: "assistant", content });
const use = (id) => ({ type: "tool_use", id, name: "f", input: {} });
const result = (id) => user([{ type: "tool_result", tool_use_id: id, content: "x" }]);
const marked = { type: "text", text: "x", cache_control: { type: "ephemeral" } };
const chatCall = (json) => ({
  role: "assistant",
  tool_calls: [{ id: "a", type: "function", function: { name: "f", arguments: json } }],
});

describe("the strict model server", () => {
  for (const [format, body, complaint] of [
    ["anthropic", { messages: [hi, assistant(use("a")), hi] }, /without results/],
    ["anthropic", { messages: [result("a")] }, /No tool call was found/],
    [
      "anthropic",
      { messages: [hi, assistant(use("a")), result("a"), assistant(use("a")), result("a")] },
      /must be unique/,
    ],
    ["anthropic", { messages: [hi, assistant(use("a:1")), result("a:1")] }, /should match pattern/],
    ["anthropic", { messages: [user(" ")] }, /non-whitespace/],
    ["anthropic", { messages: [user("\ud83d")] }, /surrogate/],
    [
      "anthropic",
      { messages: [hi, assistant({ type: "thinking", thinking: "x" }, marked), hi] },
      /Invalid `signature`/,
    ],
    ["anthropic", { messages: [user(Array(5).fill(marked))] }, /maximum of 4/],
    ["anthropic", { messages: [hi], temperature: 0 }, /temperature/],
    ["responses", { input: [hi, { type: "reasoning", id: "rs_1", summary: [] }], store: false }, /not found/],
    ["responses", { input: [{ type: "function_call_output", call_id: "a", output: "x" }] }, /No tool call was found/],
    ["chat", { messages: [hi, chatCall("{}")] }, /without results/],
    ["chat", { messages: [hi, chatCall("{")] }, /not valid JSON/],
    ["chat", { messages: [hi, { role: "assistant", content: null }, hi] }, /empty/],
  ] as const) {
    it(`refuses ${complaint} in ${format}`, async () => {
      const server = await modelServer(format);
      server.expectRejection(complaint);
      const response = await fetch(`${server.url}/v1/${PATHS[format]}`, {
        method: "POST",
        headers: { "anthropic-version": "2023-06-01" },
        body: JSON.stringify({ model: "m", stream: true, ...(format === "anthropic" && { max_tokens: 9 }), ...body }),
      });
      assert.match((await response.json()).error.message, complaint);
    });
  }
});
