import assert from "node:assert/strict";
import { palyraHome } from "../../support/home.ts";
import { chunk } from "../../support/model-server/chat.ts";
import { read, scripted } from "./conversation.ts";

const A = '{"path":"a"}';
const B = '{"path":"b"}';
const stream = (deltas, finish = "tool_calls") => ({
  events: [...deltas.map((delta) => chunk(delta)), chunk({}, finish), "[DONE]"],
});
const fragment = ([index, id, name, json]) => ({ tool_calls: [{ index, id, function: { name, arguments: json } }] });
const _ = undefined;

describe("Chat Completions", () => {
  for (const [style, fragments, ids] of [
    [
      "both have index 0",
      [
        [0, "x", "f", A],
        [0, "y", "f", B],
      ],
      ["x", "y"],
    ],
    [
      "neither has an index",
      [
        [_, "x", "f", ""],
        [_, _, _, A],
        [_, "y", "f", ""],
        [_, _, _, B],
      ],
      ["x", "y"],
    ],
    [
      "neither has an index or an id",
      [
        [_, _, "f", A],
        [_, _, "f", ""],
        [_, _, _, B],
      ],
      ["", ""],
    ],
    [
      "they share an id",
      [
        [0, "x", "f", A],
        [1, "x", "f", B],
      ],
      ["x", "x"],
    ],
    [
      "they share an id and an index",
      [
        [0, "x", "f", A],
        [0, "x", "f", B],
      ],
      ["x", "x"],
    ],
    [
      "their fragments interleave",
      [
        [0, "x", "f", ""],
        [1, "y", "f", ""],
        [0, _, _, A],
        [1, _, _, B],
      ],
      ["x", "y"],
    ],
    [
      "each fragment repeats the id and name",
      [
        [0, "x", "f", '{"path"'],
        [0, "x", "f", ':"a"}'],
        [0, "x", "f", ""],
        [1, "y", "f", B],
      ],
      ["x", "y"],
    ],
    [
      "later fragments have null, empty or fresh ids",
      [
        [0, "x", "f", null],
        [0, "", null, A],
        [1, "y", "f", ""],
        [1, "z", "", B],
      ],
      ["x", "y"],
    ],
    [
      "the arguments are objects",
      [
        [0, "x", "f", { path: "a" }],
        [1, "y", "f", { path: "b" }],
      ],
      ["x", "y"],
    ],
  ] as const) {
    it(`reads two calls when ${style}`, async () => {
      const { talk } = await scripted("chat", [stream(fragments.map(fragment))]);
      assert.deepEqual((await talk.ask("go")).calls, [
        { id: ids[0], name: "f", arguments: A },
        { id: ids[1], name: "f", arguments: B },
      ]);
    });
  }

  const NESTED = '{"a":{"a":1}}';
  for (const [style, texts, whole] of [
    ["start over in each chunk", ["{", '{"pa', '{"path":"', A], A],
    ["start over, and come whole twice", ['{"pa', A, A], A],
    ["come in pieces, and then whole", ['{"pa', 'th":"a"}', A], A],
    ["come as an empty object first", ["{}", '{"pa', 'th":"a"}'], A],
    ["only seem to start over", ['{"a":', '{"a":1}', "}"], NESTED],
  ] as const) {
    for (const [id, name] of [[], ["x", "f"]]) {
      it(`reads one call whose arguments ${style}${id ? ", with its id and name repeated" : ""}`, async () => {
        const fragments = [[0, "x", "f", ""], ...texts.map((text) => [0, id, name, text])];
        const { talk } = await scripted("chat", [stream(fragments.map(fragment))]);
        assert.deepEqual((await talk.ask("go")).calls, [{ id: "x", name: "f", arguments: whole }]);
      });
    }
  }

  it("does not choose between two sets of arguments for one call", async () => {
    const { talk } = await scripted("chat", [stream([fragment([0, "x", "f", A]), fragment([0, _, _, B])])]);
    assert.equal((await talk.ask("go")).calls[0].arguments, A + B);
  });

  it('hands over calls that finish with "stop"', async () => {
    const { talk } = await scripted("chat", [stream([fragment([0, "x", "f", A])], "stop")]);
    const { stop, calls } = await talk.ask("go");
    assert.deepEqual([stop, calls.length], ["end", 1]);
  });

  it("sends reasoning and extra content back unchanged, also after a restart", async () => {
    const extra_content = { google: { thought_signature: "sig" } };
    const call = { id: "x", type: "function", function: { name: "read_file", arguments: A }, extra_content };
    const deltas = [{ reasoning_content: "Hm" }, { reasoning_content: "m." }, { tool_calls: [call] }];
    const { server, cli } = await palyraHome({ files: { a: "a" } });
    server.script(stream(deltas), { text: "ok" }, { text: "ok" });
    for (const prompt of ["go", "more"]) await cli(["agent", "run", "--session-key", "k", "--prompt", prompt]);
    const sent = { role: "assistant", content: null, reasoning_content: "Hmm.", tool_calls: [call] };
    assert.deepEqual(
      server.requests.slice(1).map(({ body }) => body.messages[2]),
      [sent, sent],
    );
  });

  it("joins streamed reasoning details into the blocks that were signed", async () => {
    const detail = (fields) => ({
      reasoning: fields.text,
      reasoning_details: [{ type: "reasoning.text", index: 0, ...fields }],
    });
    const deltas = [
      detail({ text: "Hm", signature: "" }),
      detail({ text: "m." }),
      detail({ signature: "sig" }),
      { content: "a" },
    ];
    const { server, talk } = await scripted("chat", [stream(deltas, "stop"), { text: "ok" }]);
    assert.equal((await talk.ask("one")).thinking, "Hmm.");
    await talk.ask("two");
    assert.deepEqual(server.requests[1].body.messages[2].reasoning_details, [
      { type: "reasoning.text", index: 0, text: "Hmm.", signature: "sig" },
    ]);
  });

  it("reads content that comes as parts, and chunks with no choice", async () => {
    const parts = [
      { type: "thinking", thinking: [{ type: "text", text: "Hm." }] },
      { type: "text", text: "a" },
    ];
    const events = [
      { choices: [] },
      chunk({ content: null, tool_calls: null }),
      chunk({ content: parts }, "stop"),
      { choices: null },
    ];
    const { talk } = await scripted("chat", [{ events }]);
    const { text, thinking } = await talk.ask("go");
    assert.deepEqual([text, thinking], ["a", "Hm."]);
  });

  it("ends at [DONE], without a finish reason and on a connection left open", async () => {
    const { talk } = await scripted("chat", [{ events: [chunk({ content: "a" }), "[DONE]"], hang: true }]);
    assert.equal((await talk.ask("go")).stop, "end");
  });

  it("fails on a finish reason that reports an error", async () => {
    const { talk } = await scripted("chat", [stream([{ content: "Half" }], "error")]);
    await assert.rejects(talk.ask("go"), { reason: "transient", message: /finish_reason: error/ });
  });

  it("sends one part as a string, and no empty tools or output limit", async () => {
    const { server, talk } = await scripted("chat", [{ text: "ok" }]);
    talk.tools = [];
    await talk.ask("go");
    assert.deepEqual(server.requests[0].body, {
      model: "test-model",
      stream: true,
      stream_options: { include_usage: true },
      messages: [
        { role: "system", content: "Be brief." },
        { role: "user", content: "go" },
      ],
    });
  });

  it("fills in a missing reply for a template whose roles must alternate", async () => {
    const refusal = { status: 400, error: "Conversation roles must alternate user/assistant/user/assistant/..." };
    const { server, talk } = await scripted("chat", [refusal, { text: "ok" }]);
    talk.messages.push({ role: "user", parts: ["cancelled"] });
    await talk.ask("again");
    assert.deepEqual(
      server.requests[1].messages.map(({ role }) => role),
      ["user", "assistant", "user"],
    );
  });

  it("switches to max_completion_tokens when asked, and remembers", async () => {
    const refusal = { status: 400, error: "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead." };
    const table = "models.test-model.max_output_tokens = 500";
    const { server, talk } = await scripted("chat", [refusal, { text: "a" }, { text: "b" }, refusal], { table });
    await talk.ask("one");
    await talk.ask("two");
    await assert.rejects(talk.ask("three"), { kind: "invalid" });
    assert.deepEqual(
      server.requests.map(({ body }) => [body.max_tokens, body.max_completion_tokens]),
      [
        [500, _],
        [_, 500],
        [_, 500],
        [_, 500],
      ],
    );
  });

  for (const [error, gone] of [
    ["Unrecognized request argument supplied: stream_options", /stream_options/],
    ["'messages.2': property 'reasoning_content' is unsupported", /reasoning_content/],
    ["Tool call id was call_1_0 but must be a-z, A-Z, 0-9, with a length of 9.", /call_1_0/],
  ] as const) {
    it(`adapts to "${error}"`, async () => {
      const replies = [{ thinking: "Hm.", calls: [read("a")] }, { status: 400, error }, { text: "ok" }];
      const { server, talk } = await scripted("chat", replies);
      await talk.ask("go");
      assert.equal((await talk.step()).text, "ok");
      assert.match(JSON.stringify(server.requests[1].body), gone);
      assert.doesNotMatch(JSON.stringify(server.requests[2].body), gone);
    });
  }
});
