import assert from "node:assert/strict";
import { modelServer } from "../../support/model-server/index.ts";
import { runCalls } from "../../support/tool-results.ts";
import { fleet } from "./fleet.ts";

/** An editor on the gateway's machine, in a process of its own. */
async function editorOf({ home, session }, options) {
  const server = await modelServer("chat");
  home.write("config/config.toml", server.config);
  return { server, editor: await session({ env: server.env, ...options }) };
}

describe("the agent's use of a node", () => {
  it("lists what is offered freely, and calls it behind a node_capability approval", async () => {
    const { hub, machine, paired, call } = await fleet();
    await paired("box", "--shell");
    const answers = ["reject-once", "allow-once"];
    const { server, editor } = await editorOf(hub, { permission: () => answers.shift() });
    const append = (word) => [
      "use_node",
      { device: "Box", capability: "shell.run", input: { command: `echo ${word} >> ${machine.project.path("ran")}` } },
    ];

    const [listing] = await runCalls(editor, server, ["use_node", {}]);
    assert.deepEqual(
      JSON.parse(listing).capabilities.map(({ name }) => name),
      ["system.health", "shell.run"],
    );
    await runCalls(editor, server, append("denied"));
    const [output] = await runCalls(editor, server, append("allowed"));
    assert.equal(JSON.parse(output).exit_code, 0);
    assert.equal(machine.project.read("ran"), "allowed\n");

    const { items } = await call("approvals.list", { status: "all" });
    const asked = items.filter(({ subject_type }) => subject_type === "node_capability");
    assert.deepEqual(
      asked.map(({ status }) => status),
      ["allowed", "denied"],
    );
    const options = editor.received("session/request_permission")[0].params.options.map(({ optionId }) => optionId);
    assert.ok(options.includes("allow-once") && !options.includes("allow-always"));
  });

  it("asks nobody about what is not offered, and is no tool until a device is paired", async () => {
    const { hub, paired } = await fleet();
    const { server, editor } = await editorOf(hub);
    server.script({ text: "Hello." });
    await editor.prompt("Hi");
    assert.ok(server.requests[0].tools.includes("shell") && !server.requests[0].tools.includes("use_node"));

    await paired("box");
    await editor.newSession();
    const [refusal] = await runCalls(editor, server, ["use_node", { capability: "shell.run" }]);
    assert.match(refusal, /box does not offer "shell\.run"\. It offers system\.health\./);
    assert.deepEqual(editor.received("session/request_permission"), []);
  });
});
