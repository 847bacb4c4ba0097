import assert from "node:assert/strict";
import { read, scripted } from "./conversation.ts";

const completed = (output) => ({ type: "response.completed", response: { status: "completed", output } });

describe("OpenAI Responses", () => {
  it("stores nothing at the server, and replays finished reasoning with each message's phase", async () => {
    const replies = [{ thinking: "Hm.", text: "Reading.", calls: [read("a")] }, { text: "Done." }, { text: "ok" }];
    const { server, talk } = await scripted("responses", replies);
    await talk.ask("go");
    await talk.step();
    await talk.ask("more");
    const { store, prompt_cache_key, input } = server.requests[2].body;
    assert.deepEqual([store, prompt_cache_key], [false, "s1"]);
    assert.deepEqual(
      input.slice(1, -1).map(({ type, id, phase }) => [type, id, phase]),
      [
        ["reasoning", "rs_1", undefined],
        ["message", "msg_1", "commentary"],
        ["function_call", "fc_1_0", undefined],
        ["function_call_output", undefined, undefined],
        ["message", undefined, "final_answer"],
      ],
    );
  });

  it("asks for no reasoning from a model that has none", async () => {
    const { server, talk } = await scripted("responses", [{ text: "ok" }], { model: "gpt-4.1" });
    await talk.ask("go");
    assert.deepEqual([server.requests[0].body.reasoning, server.requests[0].body.include], [undefined, undefined]);
  });

  it("does without summaries for an organisation that may not have them", async () => {
    const refusal = { status: 400, error: "Your organization must be verified to generate reasoning summaries." };
    const { server, talk } = await scripted("responses", [refusal, { text: "ok" }]);
    await talk.ask("go");
    assert.deepEqual(
      server.requests.map(({ body }) => body.reasoning),
      [{ summary: "auto" }, undefined],
    );
  });

  it("drops reasoning that the server can no longer decrypt", async () => {
    const { server, talk } = await scripted("responses", [
      { thinking: "Hm.", text: "a" },
      { text: "b" },
      { text: "c" },
    ]);
    server.expectRejection(/could not be verified/);
    await talk.ask("one");
    talk.messages[1].native.data.pieces[0].fields.encrypted_content = "of another account";
    await talk.ask("two");
    assert.equal((await talk.ask("three")).text, "c");
    assert.equal(server.rejections.length, 1);
  });

  it("shows text that came only in the last event, and knows a refusal", async () => {
    const message = (part) => ({ events: [completed([{ type: "message", content: [part] }])] });
    const { talk } = await scripted("responses", [
      message({ type: "output_text", text: "Whole." }),
      message({ type: "refusal", refusal: "No." }),
    ]);
    assert.equal((await talk.ask("a")).text, "Whole.");
    const { text, stop } = await talk.ask("b");
    assert.deepEqual([text, stop], ["No.", "refusal"]);
  });

  it("shows text once when the events have no indexes", async () => {
    const item = { type: "message", content: [{ type: "output_text", text: "Once." }] };
    const events = [
      { type: "response.output_text.delta", delta: "Once." },
      { type: "response.output_item.done", item },
      completed([item]),
    ];
    const { talk } = await scripted("responses", [{ events }]);
    assert.equal((await talk.ask("go")).text, "Once.");
  });

  it("shows an error event", async () => {
    const events = [{ type: "error", code: "invalid_prompt", message: "Not allowed." }];
    const { talk } = await scripted("responses", [{ events }]);
    await assert.rejects(talk.ask("go"), { kind: "invalid", message: /Not allowed/ });
  });
});
