import assert from "node:assert/strict";
import { conversation } from "../services/models/conversation.ts";
import { llamaServer } from "./llama-server.ts";

for (const kind of ["openai-compatible", "anthropic", "openai"]) {
  describe(`llama-server as a provider of kind ${kind}`, () => {
    it("streams text and a call, and accepts them back with the result", async () => {
      const talk = conversation(await llamaServer({ kind }));
      const first = await talk.ask(["Read a.txt.", "Then stop."]);
      assert.equal(first.text.trim(), "Reading now.");
      assert.deepEqual(
        first.calls.map((call) => [call.name, JSON.parse(call.arguments)]),
        [["read_file", { path: "a.txt" }]],
      );

      const second = await talk.step();
      assert.deepEqual([second.stop, second.calls.length, second.warning], ["end", 1, undefined]);
      assert.ok(second.usage.input_tokens > first.usage.input_tokens);
      assert.ok(second.usage.cache_read_tokens > 0);
    });

    it("accepts a history with cut-off arguments", async () => {
      const talk = conversation(await llamaServer({ kind }), [
        { role: "user", parts: ["Read a.txt."] },
        { role: "assistant", text: "", calls: [{ id: "c1", name: "read_file", arguments: '{"path": "a' }] },
        { role: "tool", callId: "c1", text: "The arguments are not JSON.", failed: true },
      ]);
      assert.equal((await talk.step()).calls.length, 1);
    });

    it("reports a prompt that overflows the window", async () => {
      const talk = conversation(await llamaServer({ kind, contextWindow: 1024 }));
      await assert.rejects(talk.ask("word ".repeat(2000)), { kind: "precondition", reason: "overflow" });
    });
  });
}
