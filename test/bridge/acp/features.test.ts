import assert from "node:assert/strict";
import { palyraHome } from "../../support/home.ts";
import { FORMATS } from "../../support/model-server/index.ts";
import { runCalls } from "../../support/tool-results.ts";
import { until } from "../../support/until.ts";

/** A PNG as far as its header, which is all that tells its size. */
function png(width, height) {
  const bytes = Buffer.from("89504e470d0a1a0a0000000d4948445200000000000000000802000000", "hex");
  bytes.writeUInt32BE(width, 16);
  bytes.writeUInt32BE(height, 20);
  return { type: "image", mimeType: "image/jpeg", data: bytes.toString("base64") };
}

describe("images", () => {
  for (const format of FORMATS) {
    it(`reach the model under their real type, and come back in a replay (${format})`, async () => {
      const { session, acp, server } = await palyraHome({ format });
      const client = await session();
      const { data } = png(4, 4);
      server.script({ text: "A square." });
      await client.prompt([png(4, 4), { type: "text", text: "What?" }]);
      assert.deepEqual(server.requests[0].messages[0].parts.slice(-2), [`data:image/png;base64,${data}`, "What?"]);
      const next = await acp();
      await next.load(client.sessionId);
      assert.deepEqual(next.updates("user_message_chunk")[0].content, { type: "image", mimeType: "image/png", data });
    });
  }

  it("are refused with a reason when a model would refuse them, and the next prompt works", async () => {
    const { session, server } = await palyraHome();
    const client = await session();
    await assert.rejects(client.prompt([png(9000, 10)]), { code: -32602, message: /9000 x 10 pixels/ });
    await assert.rejects(client.prompt([{ ...png(1, 1), data: "aGk=" }]), { message: /not a PNG/ });
    await assert.rejects(client.prompt([{ ...png(1, 1), data: "A".repeat(6e6) }]), { message: /3\.75 MiB/ });
    server.script({ text: "Hello." });
    assert.deepEqual(await client.prompt("hi"), { stopReason: "end_turn" });
  });

  it("do not end the session for a later model that cannot see", async () => {
    const { session, server } = await palyraHome();
    const client = await session();
    server.script({ text: "A square." }, { status: 400, error: "image input is not supported" }, { text: "Fine." });
    await client.prompt([png(4, 4)]);
    assert.deepEqual(await client.prompt("And?"), { stopReason: "end_turn" });
    assert.equal(server.requests[2].messages[0].parts.at(-1), "(an image)");
  });
});

describe("what an editor is shown", () => {
  const priced = `[providers.openai.models]
test-model = { context_window = 1000, input_usd_per_mtok = 1000, output_usd_per_mtok = 5000 }
unpriced = { context_window = 2000 }`;

  it("has the context used and the cost so far, and no cost once a price is unknown", async () => {
    const { session, acp, server } = await palyraHome({ config: priced });
    const client = await session();
    server.script(...[1, 2, 3].map(() => ({ text: "ok", usage: { input: 200, output: 10 } })));
    await client.prompt("One.");
    await client.prompt("Two.");
    const expected = { sessionUpdate: "usage_update", used: 210, size: 1000, cost: { amount: 0.5, currency: "USD" } };
    assert.deepEqual(client.updates("usage_update").at(-1), expected);

    const next = await acp();
    await next.load(client.sessionId);
    assert.deepEqual(next.updates("usage_update"), [expected]);
    await next.request("session/set_config_option", {
      sessionId: next.sessionId,
      configId: "model",
      value: "openai/unpriced",
    });
    await client.prompt("Three.");
    assert.equal(server.requests[2].body.model, "unpriced");
    assert.equal(client.updates("config_option_update")[0].configOptions[1].currentValue, "openai/unpriced");
    assert.deepEqual(client.updates("usage_update").at(-1), { sessionUpdate: "usage_update", used: 210, size: 2000 });
  });

  it("has its answer though the settings are saved with a mistake during the reply", async () => {
    const { server, home, session } = await palyraHome();
    const client = await session();
    server.script({ text: "One." }, () => {
      home.write("config/config.toml", "model = ");
      return { text: "Two." };
    });
    await client.prompt("First.");
    assert.deepEqual(await client.prompt("Second."), { stopReason: "end_turn" });
  });

  it("has the commands after the session's response, and the title after its first prompt", async () => {
    const files = { ".palyra/commands/review.md": "Review it." };
    const client = await (await palyraHome({ format: null, files })).session();
    const [commands] = await until(() => client.updates("available_commands_update")[1] && client.updates());
    assert.deepEqual(
      commands.availableCommands.map(({ name }) => name),
      ["undo", "redo", "patch", "compact", "init", "task", "verify", "continue", "review"],
    );
    assert.equal(client.frames[1].result.sessionId, client.sessionId);
    await client.prompt("Fix it");
    assert.equal(client.updates("session_info_update")[0].title, "Fix it");
  });

  it("has the plan in place of its tool call", async () => {
    const { session, server } = await palyraHome();
    const client = await session();
    await runCalls(client, server, ["update_plan", { steps: [{ text: "Read", status: "in_progress" }] }]);
    assert.deepEqual(client.updates("plan")[0].entries, [
      { content: "Read", status: "in_progress", priority: "medium" },
    ]);
    assert.deepEqual(client.toolCalls(), []);
  });

  it("has a CRLF file's diff in the line endings that editors compare", async () => {
    const { session, server, project } = await palyraHome({ files: { "a.txt": "a\r\nb\r\n" } });
    const client = await session({ permission: "allow-once" });
    await runCalls(client, server, ["edit_file", { path: "a.txt", old_text: "b", new_text: "B" }]);
    const { kind, content, locations } = (await client.permissionRequest()).params.toolCall;
    const path = project.path("a.txt");
    assert.deepEqual(content, [{ type: "diff", path, oldText: "a\nb\n", newText: "a\nB\n" }]);
    assert.deepEqual([kind, locations[0].path, project.read("a.txt")], ["edit", path, "a\r\nB\r\n"]);
  });

  it("has a command's output in Zed's display terminal", async () => {
    const { session, server } = await palyraHome();
    const client = await session({ permission: "allow-once", capabilities: { _meta: { terminal_output: true } } });
    await runCalls(client, server, ["shell", { command: "printf 'a\\033]0;t\\007b\\n'; exit 3" }]);
    const [{ toolCallId: terminal_id, content, _meta }] = client.updates("tool_call");
    const later = client.updates("tool_call_update").map((update) => update._meta ?? {});
    assert.deepEqual(
      [content, _meta.terminal_info.terminal_id],
      [[{ type: "terminal", terminalId: terminal_id }], terminal_id],
    );
    assert.equal(later.map((meta) => meta.terminal_output?.data ?? "").join(""), "ab\n[Exit code 3.]");
    assert.deepEqual(later.at(-1).terminal_exit, { terminal_id, exit_code: 3, signal: null });
  });
});

describe("a session's life", () => {
  it("resumes without a replay, cancels on close, and is gone once deleted", async () => {
    const { session, acp, server, cli } = await palyraHome();
    const client = await session();
    const { sessionId, cwd } = client;
    server.script({ text: "Half", hang: true }, { text: "Back." });
    const response = client.prompt("needle");
    await until(() => client.text());
    assert.deepEqual(await client.request("session/close", { sessionId }), {});
    assert.deepEqual(await response, { stopReason: "cancelled" });
    await assert.rejects(client.prompt("hi"), { code: -32002 });

    const next = Object.assign(await acp(), { sessionId });
    await next.request("session/resume", { sessionId, cwd });
    await next.prompt("Again.");
    assert.equal(next.text(), "Back.");

    const found = async () => (await cli(["sessions", "search", "needle", "--json"])).json().items.length;
    assert.equal(await found(), 1);
    assert.deepEqual(await next.request("session/delete", { sessionId }), {});
    assert.deepEqual(await next.request("session/delete", { sessionId }), {});
    assert.equal(await found(), 0);
    await assert.rejects(next.load(sessionId), { code: -32002 });
  });

  it("is found by any words that were said in it, or by its name", async () => {
    const { cli, server } = await palyraHome();
    server.script({ thinking: "private", text: 'Use the "Café" parser.' }, { text: "好的朋友" });
    await cli(["agent", "run", "--session-key", "one", "--prompt", "Fix the CI build"]);
    await cli(["agent", "run", "--session-key", "two", "--prompt", "Fix docs"]);
    await cli(["sessions", "rename", "two", "Manual"]);
    const keys = async (...query) =>
      (await cli(["sessions", "search", ...query, "--json"])).json().items.map(({ key }) => key);
    assert.deepEqual(await keys("fix"), ["two", "one"]);
    assert.deepEqual(await keys('"cafe" ci', "BUIL"), ["one"]);
    assert.deepEqual(await keys("朋友 manual"), ["two"]);
    assert.deepEqual(await keys("private OR *"), []);
    assert.equal((await cli(["sessions", "delete", "Manual"])).code, 0);
    assert.deepEqual(await keys("fix"), ["one"]);
  });
});

describe("Palyra's additions to ACP", () => {
  const capabilities = { _meta: { palyra: true } };

  it("steer a run, call operations, and mark each run's end", async () => {
    const { session, server } = await palyraHome();
    const client = await session({ capabilities });
    const steer = () =>
      client.request("_palyra/steer", { sessionId: client.sessionId, prompt: [{ type: "text", text: "Also." }] });
    await assert.rejects(steer(), { data: { kind: "precondition" } });
    server.script(() => steer().then(() => ({ text: "One." })), { text: "Two." });
    await client.prompt("Go.");
    assert.deepEqual([client.text(), client.text("user_message_chunk")], ["One.Two.", ""]);
    assert.equal(client.received("_palyra/run_finished")[0].params.status, "done");
    assert.deepEqual(await client.request("_palyra/call", { name: "models.status" }), { model: "openai/test-model" });
  });

  it("tell the model of the problems that its edit caused, and of no others", async () => {
    const { session, server, project } = await palyraHome({ files: { "a.ts": "a\n" } });
    const problem = (line, message) => ({ path: project.path("a.ts"), line, severity: "error", message });
    const problems = ({ settle }) => (settle ? [problem(2, "Old."), problem(1, "New.")] : [problem(1, "Old.")]);
    const client = await session({ capabilities, problems, buffers: new Map(), permission: "allow-once" });
    const [result] = await runCalls(client, server, ["edit_file", { path: "a.ts", old_text: "a", new_text: "b\na" }]);
    assert.equal(result, "Updated a.ts.\nThe editor reports new problems:\na.ts:1: error: New.");
  });

  it("apply a pasted patch, and undo a chosen run, without the model", async () => {
    const { session, server, project } = await palyraHome({ files: { "a.txt": "a\n", "b.txt": "b\n" } });
    const client = await session({ capabilities, permission: "allow-once" });
    for (const name of ["a", "b"])
      await client.prompt(`/patch\r\n--- ${name}.txt\n+++ ${name}.txt\n@@ -1 +1 @@\n-${name}\n+new \n`);
    await client.prompt(`/undo ${client.received("_palyra/run_finished")[0].params.runId}`);
    assert.deepEqual([project.read("a.txt"), project.read("b.txt")], ["a\n", "new \n"]);
    assert.equal(client.updates("tool_call")[0]._meta.palyra.files[0].hunks.length, 1);
    assert.equal(server.requests.length, 0);
  });
});
