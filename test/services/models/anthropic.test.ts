import assert from "node:assert/strict";
import { palyraHome } from "../../support/home.ts";
import { read, READ_FILE, scripted } from "./conversation.ts";

const thoughts = ({ body }) => body.messages.flatMap(({ content }) => content.flatMap((block) => block.thinking ?? []));
const types = (message) => message.content.map((block) => block.type);

function stream(blocks, stop_reason) {
  const starts = blocks.map((content_block, index) => ({ type: "content_block_start", index, content_block }));
  return { events: [...starts, { type: "message_delta", delta: { stop_reason } }, { type: "message_stop" }] };
}

describe("Anthropic Messages", () => {
  it("marks the system prompt and the ends of this request and the last for caching", async () => {
    const { server, talk } = await scripted("anthropic", [{ text: "a" }, { calls: [read("a")] }, { text: "b" }]);
    await talk.ask("one");
    await talk.ask("two");
    await talk.step();
    const { system, messages } = server.requests[2].body;
    assert.deepEqual(system[0].cache_control, { type: "ephemeral" });
    assert.deepEqual(
      messages.map(({ content }) => "cache_control" in content.at(-1)),
      [false, false, true, false, true],
    );
  });

  for (const [model, thinking, maxTokens] of [
    ["claude-opus-5-6", { type: "adaptive", display: "summarized" }, 64000],
    ["claude-sonnet-5", { type: "adaptive", display: "summarized" }, 64000],
    ["claude-haiku-4-5-20251001", { type: "enabled", budget_tokens: 16000 }, 64000],
    ["claude-opus-4-1", { type: "enabled", budget_tokens: 16000 }, 32000],
    ["claude-3-5-haiku-20241022", undefined, 8192],
    ["glm-5", undefined, 8192],
  ] as const) {
    it(`asks ${model} to think in the way that it can`, async () => {
      const { server, talk } = await scripted("anthropic", [{ text: "a" }], { model });
      await talk.ask("go");
      assert.deepEqual([server.requests[0].body.thinking, server.requests[0].body.max_tokens], [thinking, maxTokens]);
    });
  }

  it("gives no budget to a round of calls that began without thinking", async () => {
    const replies = [{ calls: [read("a")] }, { text: "a" }, { text: "b" }];
    const { server, talk } = await scripted("anthropic", replies, { model: "claude-haiku-4-5" });
    await talk.ask("one");
    await talk.step();
    await talk.ask("two");
    assert.deepEqual(
      server.requests.map(({ body }) => body.thinking?.type),
      ["enabled", undefined, "enabled"],
    );
  });

  it("sends an empty thinking block back", async () => {
    const { server, talk } = await scripted("anthropic", [{ thinking: "", calls: [read("a")] }, { text: "ok" }]);
    await talk.ask("go");
    await talk.step();
    assert.deepEqual(types(server.requests[1].body.messages[1]), ["thinking", "tool_use"]);
  });

  it("sends interleaved blocks back in their order, less thinking that has no signature", async () => {
    const blocks = [
      { type: "thinking", thinking: "Unsigned.", signature: "" },
      { type: "text", text: "First." },
      { type: "redacted_thinking", data: "opaque" },
      { type: "text", text: "Second." },
      { type: "tool_use", id: "t1", ...read("a") },
    ];
    const { server, talk } = await scripted("anthropic", [stream(blocks, "tool_use"), { text: "ok" }]);
    await talk.ask("go");
    await talk.step();
    assert.deepEqual(server.requests[1].body.messages[1].content, blocks.slice(1));
  });

  it("never sends back thinking that was cut before its signature", async () => {
    const { server, talk } = await scripted("anthropic", [{ thinking: "Half", cut: true }, { text: "ok" }]);
    await assert.rejects(talk.ask("go"), { kind: "connectivity" });
    await talk.step();
    assert.deepEqual(thoughts(server.requests[1]), []);
  });

  for (const [what, change] of [
    ["the system prompt", { system: "Be thorough." }],
    ["the tools", { tools: [READ_FILE, { ...READ_FILE, name: "search" }] }],
  ] as const) {
    it(`drops old thinking once when ${what} changed, and keeps what is thought afterwards`, async () => {
      const replies = ["Old.", "New.", "Newer."].map((thinking) => ({ thinking, text: "ok" }));
      const { server, talk } = await scripted("anthropic", replies);
      server.expectRejection(/Invalid `signature`/);
      await talk.ask("one");
      Object.assign(talk, change);
      assert.equal((await talk.ask("two")).text, "ok");
      await talk.ask("three");
      assert.deepEqual(server.requests.map(thoughts), [[], ["Old."], [], ["New."]]);
    });
  }

  it("keeps old thinking when the mode changes", async () => {
    const { server, cli } = await palyraHome({ format: "anthropic" });
    server.script({ thinking: "Old.", text: "ok" }, { text: "ok" });
    for (const mode of ["plan", "accept-edits"]) {
      await cli(["agent", "run", "--session-key", "k", "--mode", mode, "--prompt", "go"]);
    }
    assert.deepEqual(server.requests.map(thoughts), [[], ["Old."]]);
  });

  it("does without thinking or caching where a server refuses them", async () => {
    const { server, talk } = await scripted("anthropic", [
      { status: 400, error: "thinking.adaptive.display: Extra inputs are not permitted" },
      { status: 400, error: "system.0.cache_control: Extra inputs are not permitted" },
      { text: "ok" },
    ]);
    assert.equal((await talk.ask("go")).text, "ok");
    assert.doesNotMatch(JSON.stringify(server.requests[2].body), /thinking|cache_control/);
  });

  it("may end its turn without a word after tool results", async () => {
    const { talk } = await scripted("anthropic", [{ calls: [read("a")] }, {}, { text: "ok" }]);
    await talk.ask("go");
    assert.equal((await talk.step()).stop, "end");
    assert.equal((await talk.ask("more")).text, "ok");
  });

  it("pauses, overflows and discards a reply as its stop reason says", async () => {
    const call = [{ type: "tool_use", id: "t1", ...read("a") }];
    const reasons = ["pause_turn", "model_context_window_exceeded", "schema_enforcement_failed"];
    const { talk } = await scripted(
      "anthropic",
      reasons.map((reason) => stream(call, reason)),
    );
    assert.equal((await talk.ask("go")).stop, "pause");
    await assert.rejects(talk.step(), { reason: "overflow" });
    await assert.rejects(talk.step(), { reason: "transient", message: /schema_enforcement_failed/ });
  });
});
