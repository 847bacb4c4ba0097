import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { PassThrough, Readable, Writable } from "node:stream";
import * as v01 from "acp-client-0.1";
import * as v04 from "acp-client-0.4";
import { html, site } from "../../services/web/site.ts";
import { palyraHome } from "../../support/home.ts";
import { until } from "../../support/until.ts";

const EDIT = { name: "edit_file", input: { path: "a.txt", old_text: "one", new_text: "two" } };
const ALLOW = { outcome: { outcome: "selected", optionId: "allow-once" } };

const LIBRARIES = {
  "0.1.2": (editor, input, output) => new v01.ClientSideConnection(() => editor, input, output),
  "0.4.5": (editor, input, output) => new v04.ClientSideConnection(() => editor, v04.ndJsonStream(input, output)),
};

/** A session in the real library, which hands its editor only the messages that pass its validation. */
async function connect(version, { start, project }, { permission = () => ALLOW, capabilities, args = [] } = {}) {
  const child = start(["acp", "shim", ...args]);
  const sent = [];
  const accepted = [];
  createInterface({ input: child.stdout }).on("line", (line) => sent.push(JSON.parse(line)));
  const accepting = (handler) => async (params) => {
    accepted.push(params);
    return handler(params);
  };
  const editor = {
    sessionUpdate: accepting(() => {}),
    requestPermission: accepting(permission),
    readTextFile: accepting(() => ({ content: project.read("a.txt") })),
    writeTextFile: accepting(({ content }) => void project.write("a.txt", content)),
  };
  const output = Readable.toWeb(child.stdout.pipe(new PassThrough()));
  const agent = LIBRARIES[version](editor, Writable.toWeb(child.stdin), output);
  const clientCapabilities = { fs: { readTextFile: true, writeTextFile: true }, ...capabilities };
  await agent.initialize({ protocolVersion: 1, clientCapabilities });
  const opened = await agent.newSession({ cwd: project.root, mcpServers: [] });
  const { sessionId } = opened;
  return {
    agent,
    opened,
    sessionId,
    prompt: (text) => agent.prompt({ sessionId, prompt: [{ type: "text", text }] }),
    kinds: () => [...new Set(accepted.flatMap(({ update }) => update?.sessionUpdate ?? []))],
    rejectedCount: () => sent.filter(({ method }) => method).length - accepted.length,
  };
}

describe("palyra acp shim, for early v1", () => {
  for (const version of Object.keys(LIBRARIES)) {
    it(`shows a plan's approval, a subagent, a fetch and a question with no validation error (${version})`, async () => {
      const [home, docs] = [await palyraHome(), await site({ "/": html("<p>Hi</p>") })];
      const call = (name, input) => ({ calls: [{ name, input }] });
      home.server.script(
        call("exit_plan_mode", { plan: "Read the docs." }),
        call("delegate", { task: "Read them." }),
        call("web_fetch", { url: docs.url }),
        { text: "They say hi." },
        call("ask_user", { question: "Go on?" }),
      );
      const client = await connect(version, home, { args: ["--mode", "plan"] });
      assert.deepEqual(await client.prompt("Plan it."), { stopReason: "end_turn" });
      assert.match(JSON.stringify(home.server.requests.at(-1).messages), /Plan mode is over.*They say hi/);
      assert.deepEqual([docs.hits, client.rejectedCount()], [["/"], 0]);
    });

    it(`completes an approved edit, and cancels an approval, with no validation error (${version})`, async () => {
      const home = await palyraHome({ files: { "a.txt": "one\n" } });
      const plan = { name: "update_plan", input: { steps: [{ text: "Edit", status: "in_progress" }] } };
      home.server.script(
        { thinking: "Hm.", calls: [plan, { name: "read_file", input: "[1]" }, EDIT], usage: { input: 5, output: 5 } },
        { text: "Done." },
        { calls: [{ name: "shell", input: { command: "touch x" } }] },
      );
      const asked = [];
      const permission = ({ toolCall }) => (asked.push(toolCall.kind) === 1 ? ALLOW : new Promise(() => {}));
      const client = await connect(version, home, { permission });

      assert.deepEqual(await client.prompt("Edit it."), { stopReason: "end_turn" });
      assert.equal(home.project.read("a.txt"), "two\n");

      const second = client.prompt("Run it.");
      await until(() => asked[1]);
      await client.agent.cancel({ sessionId: client.sessionId });
      assert.deepEqual(await second, { stopReason: "cancelled" });
      assert.deepEqual(asked, ["edit", "execute"]);
      assert.deepEqual(client.kinds(), [
        "agent_thought_chunk",
        "plan",
        "tool_call",
        "tool_call_update",
        "agent_message_chunk",
      ]);
      assert.equal(client.rejectedCount(), 0);
    });
  }

  it("gives 0.4.5 its modes, models and commands, starting from the flags", async () => {
    const config = ['[providers.own]\nkind = "deterministic"', "[providers.own.models.a]", "[providers.own.models.b]"];
    const home = await palyraHome({ format: null, config: config.join("\n") });
    const args = ["--mode", "plan", "--model", "own/a"];
    const client = await connect("0.4.5", home, { args, capabilities: { terminal: true } });
    const { agent, opened, sessionId } = client;
    assert.deepEqual([opened.modes.currentModeId, opened.models.currentModelId], ["plan", "own/a"]);
    await until(() => client.kinds().length > 0);

    assert.deepEqual(await agent.setSessionModel({ sessionId, modelId: "own/b" }), {});
    await assert.rejects(agent.setSessionModel({ sessionId, modelId: "own/c" }), { code: -32602 });
    await agent.setSessionMode({ sessionId, modeId: "ask" });
    const { modes, models } = await agent.loadSession({ sessionId, cwd: home.project.root, mcpServers: [] });
    assert.deepEqual([modes.currentModeId, models.currentModelId], ["ask", "own/b"]);
    assert.deepEqual(client.kinds(), ["available_commands_update", "current_mode_update"]);
    assert.equal(client.rejectedCount(), 0);
  });
});
