import assert from "node:assert/strict";
import { builtInTools } from "../../../core/agent/tools/built-in.ts";
import { findTools } from "../../../core/agent/tools/find-tools.ts";
import { callByName } from "../../../core/agent/tools/mcp-tool.ts";
import { sendMessage } from "../../../core/agent/tools/send-message.ts";
import { useNode } from "../../../core/agent/tools/use-node.ts";
import { verdictTool } from "../../../core/agent/tools/verdict.ts";
import { editing } from "../../services/workspace/editing.ts";

describe("an argument that a tool does not know", () => {
  it("is refused before anything is asked or run, with the arguments that there are", async () => {
    const { project, client, run } = await editing({ "out/a": "", "web/out/b": "" });
    assert.deepEqual(await run(["shell", { command: "rm -r out", cwd: "web" }]), [
      'Invalid input for shell: there is no argument "cwd", only command, timeout_seconds, background, outside_sandbox. Nothing was done.',
    ]);
    assert.deepEqual([project.has("out/a"), client.received("session/request_permission")], [true, []]);
  });

  it("is found inside an argument and under a name of Object's, and is ignored if it is null", async () => {
    const { run } = await editing({ a: "a\n" });
    const steps = [1, 2].map((id) => ({ text: "Do", status: "pending", id }));
    const results = await run(
      ["update_plan", { steps }],
      ["read_file", '{"path": "a", "constructor": 1, "__proto__": 2}'],
      ["read_file", { path: "a", encoding: null }],
    );
    assert.deepEqual(results, [
      'Invalid input for update_plan: there is no argument "id" in steps, only text, status. Nothing was done.',
      'Invalid input for read_file: there is no argument "constructor" or "__proto__", only path, offset, limit. Nothing was done.',
      "1\ta",
    ]);
  });

  it("is refused by every tool", async () => {
    for (const tool of [...builtInTools, verdictTool, sendMessage, useNode, findTools([]), callByName([])]) {
      await assert.rejects(tool.plan({ surplus: 1 }, {}), /there is no argument "surplus"/, tool.name);
    }
  });

  it("is passed on to an MCP tool, whose server alone can tell", async () => {
    const servers = [
      { entry: { name: "tracker", spec: {} }, tools: [{ name: "add", inputSchema: { properties: {} } }] },
    ];
    const input = { title: "a", extra: { deep: null }, nothing: null };
    const context = { signal: new AbortController().signal };
    const { action } = await callByName(servers).plan({ name: "tracker/add", arguments: input }, context);
    assert.deepEqual(action.arguments, input);
  });
});
