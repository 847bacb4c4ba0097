import assert from "node:assert/strict";
import fc from "fast-check";
import { API_KEY, FORMATS, modelServer } from "../../support/model-server/index.ts";
import { conversation, read, scripted } from "./conversation.ts";

for (const format of FORMATS) {
  describe(`a model that speaks ${format}`, () => {
    it("streams thinking and text, and is sent the system prompt, the tools and separate parts", async () => {
      const { server, talk } = await scripted(format, [{ thinking: "Hm.", text: ["Hé", "llo 🙂"] }]);
      const parts = [];
      const reply = await talk.ask(["one", "two"], { onPart: (part) => parts.push(part) });
      assert.deepEqual(parts, [
        { channel: "thinking", text: "Hm." },
        { channel: "text", text: "Hé" },
        { channel: "text", text: "llo 🙂" },
      ]);
      assert.equal(reply.stop, "end");
      const { system, tools, messages } = server.requests[0];
      assert.deepEqual(
        [system, tools, messages],
        ["Be brief.", ["read_file"], [{ role: "user", parts: ["one", "two"] }]],
      );
    });

    it("makes several calls, and is sent them back with their results and its thinking", async () => {
      const { server, talk } = await scripted(format, [
        { thinking: "Both files.", text: "Reading.", calls: [read("a"), read("b")] },
        { text: "Done." },
      ]);
      assert.deepEqual((await talk.ask("go")).calls, [
        { id: "call_1_0", name: "read_file", arguments: '{"path":"a"}' },
        { id: "call_1_1", name: "read_file", arguments: '{"path":"b"}' },
      ]);
      await talk.step();
      assert.deepEqual(server.requests[1].messages.slice(1), [
        {
          role: "assistant",
          text: "Reading.",
          calls: [
            { id: "call_1_0", ...read("a") },
            { id: "call_1_1", ...read("b") },
          ],
        },
        { role: "tool", callId: "call_1_0", text: "done" },
        { role: "tool", callId: "call_1_1", text: "done" },
      ]);
      assert.match(JSON.stringify(server.requests[1].body), /Both files\./);
    });

    it("keeps nothing native from a plain reply", async () => {
      const { talk } = await scripted(format, [{ calls: [read("a")] }]);
      assert.equal("native" in (await talk.ask("go")), false);
    });

    it("uses the ids that the loop put in place of its own", async () => {
      const { server, talk } = await scripted(format, [
        { thinking: "Hm.", calls: [{ ...read("a"), id: "" }] },
        { text: "ok" },
      ]);
      assert.equal((await talk.ask("go")).calls[0].id, "");
      talk.messages[1].calls[0].id = talk.messages[2].callId = "made_up";
      await talk.step();
      assert.equal(server.requests[1].messages[1].calls[0].id, "made_up");
    });

    it("hands over cut-off arguments as they came, and sends them back as an empty object", async () => {
      const cutOff = { name: "read_file", input: '{"path": "a.t' };
      const { server, talk } = await scripted(format, [{ calls: [cutOff], stop: "max_tokens" }, { text: "ok" }]);
      const reply = await talk.ask("go");
      assert.deepEqual([reply.stop, reply.calls[0].arguments], ["max_tokens", '{"path": "a.t']);
      await talk.step();
      assert.deepEqual(server.requests[1].messages[1].calls[0].input, {});
    });

    it("reads absent arguments as an empty object", async () => {
      const { talk } = await scripted(format, [{ calls: [{ name: "list_files", input: "" }] }]);
      assert.equal((await talk.ask("go")).calls[0].arguments, "{}");
    });

    it("reports a refusal, and a limit reached while thinking", async () => {
      const { talk } = await scripted(format, [
        { stop: "refusal" },
        { thinking: "Long", stop: "max_tokens" },
        { text: "ok" },
      ]);
      assert.equal((await talk.ask("a")).stop, "refusal");
      assert.equal((await talk.ask("b")).stop, "max_tokens");
      assert.equal((await talk.ask("c")).text, "ok");
    });

    for (const [fault, reply, message] of [
      ["an empty reply", {}, /sent an empty reply/],
      ["a blank reply", { thinking: "Hm.", text: "\n" }, /sent an empty reply/],
      ["a stream with only [DONE]", { events: ["[DONE]"] }, /empty reply|before it was complete/],
      ["a stream that ends early", { text: "Half", endEarly: true }, /before it was complete/],
      ["a broken connection", { text: "Half", cut: true }, /connection to \w+ broke/],
      ["an event that is not JSON", { events: ['{"cho'] }, /not JSON/],
    ] as const) {
      it(`fails on ${fault}`, async () => {
        const { talk } = await scripted(format, [reply]);
        await assert.rejects(talk.ask("go"), { kind: "connectivity", reason: "transient", message });
      });
    }

    it("closes the stream on cancel, and emits nothing more", async () => {
      const { server, talk } = await scripted(format, [{ text: ["a", "b", "c"], hang: true }]);
      const cancel = new AbortController();
      const parts = [];
      const onPart = (part) => {
        parts.push(part.text);
        cancel.abort();
      };
      await assert.rejects(talk.ask("go", { signal: cancel.signal, onPart }), { name: "AbortError" });
      await server.requests[0].closed;
      assert.deepEqual(parts, ["a"]);
    });

    it("keeps one connection across runs", async () => {
      const { server, talk } = await scripted(format, [{ text: "a" }, { text: "b" }]);
      await talk.ask("one");
      await new Promise((resolve) => setTimeout(resolve, 50));
      await talk.ask("two");
      assert.equal(server.requests[1].port, server.requests[0].port);
    });

    it("sends its own key, and no key to a provider that has none", async () => {
      const { server, talk } = await scripted(format, [{ text: "a" }, { text: "b" }]);
      await talk.ask("one");
      assert.match(JSON.stringify(server.requests[0].headers), new RegExp(API_KEY));

      const kind = { anthropic: "anthropic", responses: "openai", chat: "openai-compatible" }[format];
      const config = `[providers.local]\nkind = "${kind}"\nbase_url = "${server.url}/v1/"`;
      await conversation({ config, env: { ...server.env, PALYRA_MODEL: "local/m" } }).ask("two");
      const { authorization, "x-api-key": key } = server.requests[1].headers;
      assert.deepEqual([authorization, key], [undefined, undefined]);
    });

    for (const other of FORMATS.filter((name) => name !== format)) {
      it(`carries on a session begun in ${other}`, async () => {
        const odd = { ...read("a"), id: `functions.read_file:${"0".repeat(format === "chat" ? 30 : 1)}` };
        const { talk } = await scripted(other, [{ thinking: "Private.", text: "Reading.", calls: [odd] }]);
        await talk.ask("go");
        const server = await modelServer(format);
        server.script({ text: "ok" });
        await conversation(server, talk.messages).step();
        assert.equal(server.requests[0].messages[1].text, "Reading.");
        assert.doesNotMatch(JSON.stringify(server.requests[0].body), /Private/);
      });
    }

    it("accepts any history that the loop can hold", async () => {
      const text = fc.oneof(fc.constantFrom("", " \n", "\ud83d", "[]", "null", '{"a":"\\ud83d"}'), fc.string());
      const call = fc.record({ id: fc.string({ maxLength: 90, size: "max" }), name: text, arguments: text });
      const step = fc.record({
        parts: fc.array(text, { maxLength: 2 }),
        text,
        calls: fc.array(call, { maxLength: 3 }),
      });
      const server = await modelServer(format);
      const accepted = fc.asyncProperty(fc.array(step, { maxLength: 4 }), async (steps) => {
        const messages = steps.flatMap(({ parts, text, calls: drawn }, n) => {
          const calls = drawn.map((each, i) => ({ ...each, id: `${n}_${i}_${each.id}` }));
          const results = calls.map(({ id }) => ({ role: "tool", callId: id, text, failed: true }));
          return [{ role: "user", parts }, { role: "assistant", text, calls }, ...results];
        });
        server.script({ text: "ok" });
        assert.equal((await conversation(server, messages).ask("go")).text, "ok");
      });
      await fc.assert(accepted, { seed: 1, numRuns: 60 });
    });
  });
}
