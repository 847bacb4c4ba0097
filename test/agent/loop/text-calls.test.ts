import assert from "node:assert/strict";
import { endsWithTextCall } from "../../../core/agent/loop/text-call.ts";
import { palyraHome } from "../../support/home.ts";

const XML = "<tool_call>\n<function=read_file>\n<parameter=path>\na.txt\n</parameter>\n</function>\n</tool_call>";
const JSON_CALL = '{"name": "read_file", "arguments": {"path": "a.txt"}}';
const fenced = (code, language = "") => `\`\`\`${language}\n${code}\n\`\`\``;
const isCall = (text) => endsWithTextCall(text, ["read_file", "write_file"]);

describe("a call written as text", () => {
  const calls = {
    "Qwen's XML": `I will read it.\n\n${XML}\n`,
    "the same with CRLF": XML.replaceAll("\n", "\r\n"),
    "the same, never closed": "Reading. <tool_call><function=read_file><parameter=path>a.txt",
    "the same, with no parameter": "<tool_call><function=read_file>",
    "the same, stopped in a long parameter": "<tool_call>\n<function=write_file>\n<parameter=content>\n<p>a</p>\nb",
    "the same, stopped in a second call": `${XML}\n<tool_call>\n<function=read_file>`,
    "the same, before punctuation": `${XML}.`,
    "the same, without its opening tag": XML.replace("<tool_call>", ""),
    "the same, of a tool that does not exist": XML.replace("read_file", "cat"),
    "the same, after a code block": `${fenced("a < b")}\n${XML}`,
    "the same, holding a code block": XML.replace("a.txt", fenced("code")),
    Hermes: `<tool_call>\n${JSON_CALL}\n</tool_call>`,
    "Hermes, stopped in its JSON": '<tool_call>\n{"name": "read_file", "arguments": {"path": "a.txt"',
    GLM: "<tool_call>read_file\n<arg_key>path</arg_key><arg_value>a.txt</arg_value></tool_call>",
    MiniMax: '<minimax:tool_call>\n<invoke name="read_file">\n</invoke>\n</minimax:tool_call>',
    Mistral: '[TOOL_CALLS]read_file[ARGS]{"path": "a.txt"}',
    Llama: '<|python_tag|>{"type": "function", "name": "read_file", "parameters": {"path": "a.txt"}}',
    DeepSeek: '<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>read_file<｜tool▁sep｜>{"path":"a"}<｜tool▁calls▁end｜>',
    Kimi: '<|tool_calls_section_begin|><|tool_call_begin|>functions.read_file:0{"path":"a"}<|tool_call_end|>',
    Harmony: '<|channel|>commentary to=functions.read_file <|message|>{"path":"a.txt"}',
    "tags named after the tool": "<read_file>\n<path>a.txt</path>\n</read_file>",
    "a Python list": '[read_file(path="a.txt")]',
    "Gemma's block": `First the file.\n${fenced('read_file(path="a.txt")', "tool_code")}`,
    "bare JSON": JSON_CALL,
    "JSON in a code block, alone": fenced(JSON_CALL, "json"),
    "JSON in a code block, announced": `Let me read it:\n\n${fenced(JSON_CALL, "json")}`,
  };
  for (const [name, text] of Object.entries(calls)) it(`is found in ${name}`, () => assert.equal(isCall(text), true));

  const answers = {
    "a code block": `Qwen writes:\n${fenced(XML, "xml")}`,
    "an example of JSON": `A call looks like this:\n${fenced(JSON_CALL, "json")}`,
    "inline code": `It printed \`<tool_call>${JSON_CALL}</tool_call>\``,
    "a quotation": `The log has:\n> <tool_call>${JSON_CALL}</tool_call>`,
    "an indented block": `The log has:\n\n    <tool_call>${JSON_CALL}</tool_call>`,
    "an explanation that goes on": `Given\n${XML}\nthe parser returns one call.`,
    "an explanation that goes on to name the tag": `Given\n${XML}\nthe parser looks for <tool_call> first.`,
    "the names of the tags": "It opens with <tool_call> and closes with </tool_call>",
    "other JSON": '{"name": "Ada", "arguments": []}',
    "a tool's definition": '{"name": "read_file", "description": "Reads.", "parameters": {}}',
  };
  for (const [name, text] of Object.entries(answers)) it(`is not ${name}`, () => assert.equal(isCall(text), false));

  for (const format of ["chat", "anthropic"]) {
    it(`is asked for again as a real call, in ${format}`, async () => {
      const { cli, server } = await palyraHome({ format, files: { "a.txt": "alpha" } });
      const real = { calls: [{ name: "read_file", input: { path: "a.txt" } }] };
      server.script({ text: XML }, real, { text: XML }, real, { text: "Alpha." });
      const result = await cli(["agent", "run", "--json", "--prompt", "Go."]);
      assert.deepEqual([result.code, result.json().text], [0, "Alpha."]);
      const { role, parts } = server.requests[1].messages.at(-1);
      assert.equal(role, "user");
      assert.match(parts.join(), /written as text, so nothing ran/);
      assert.equal((await cli(["case", "save", result.json().id, "--out", "case.json"])).code, 0);
      assert.equal((await cli(["case", "run", "case.json"])).code, 0);
    });
  }

  it("fails the run the second time in a row", async () => {
    const { cli, server } = await palyraHome();
    server.script({ text: XML }, { text: XML });
    const result = await cli(["agent", "run", "--json", "--prompt", "Go."]);
    assert.deepEqual([result.code, result.json().status], [1, "failed"]);
    assert.match(result.stderr, /wrote a tool call as text again/);
  });
});
