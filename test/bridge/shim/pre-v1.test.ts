import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { afterTest } from "../../support/cleanup.ts";
import { palyraHome } from "../../support/home.ts";
import { until } from "../../support/until.ts";
import { PARAMS } from "./pre-v1-schema.ts";

/** A 0.0.x client. `outcomes` answer the confirmations in turn, and any after those stay open. */
function connect({ start, project }, outcomes = [], inEachAnswer = {}) {
  const child = start(["acp", "shim"]);
  const send = (message) => child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  const requests = [];
  const responses = [];
  let cards = 100;
  const results = {
    pushToolCall: () => ({ id: cards++ }),
    requestToolCallConfirmation: () => outcomes[0] && { id: cards++, outcome: outcomes.shift() },
    readTextFile: ({ path }) => ({ content: project.read(path.slice(project.root.length + 1)) }),
    writeTextFile: ({ path, content }) => {
      project.write(path.slice(project.root.length + 1), content);
      return null;
    },
  };
  createInterface({ input: child.stdout }).on("line", (line) => {
    const message = JSON.parse(line);
    if (!message.method) return responses[message.id](message);
    requests.push(message);
    const result = message.method in results ? results[message.method](message.params) : null;
    if (result !== undefined) send({ id: message.id, result, ...inEachAnswer });
  });
  afterTest(() => {
    for (const [index, { id, method, params }] of requests.entries()) {
      assert.equal(id, index);
      PARAMS[method].parse(params);
    }
  });

  const request = (method, params) =>
    new Promise((resolve) => send({ id: responses.push(resolve) - 1, method, params })).then(
      ({ error, result }) => error ?? result,
    );
  return {
    child,
    request,
    say: (...chunks) => request("sendUserMessage", { chunks }),
    received: (method) => requests.filter((message) => message.method === method).map(({ params }) => params),
  };
}

const edit = (path, old_text, new_text) => ({ name: "edit_file", input: { path, old_text, new_text } });
const shell = (command) => ({ name: "shell", input: { command } });

describe("palyra acp shim, for 0.0.x", () => {
  it("sends no card's id back that is not a whole number", async () => {
    const home = await palyraHome();
    home.server.script({ calls: [{ name: "list_files", input: {} }] }, { text: "Done." });
    const client = connect(home, [], { result: { id: 1.5 } });
    await client.request("initialize", { protocolVersion: "0.0.10" });
    assert.equal(await client.say({ text: "List." }), null);
    assert.deepEqual([client.received("pushToolCall").length, client.received("updateToolCall")], [1, []]);
  });

  it("completes an approved edit, under the ids that the client gave", async () => {
    const home = await palyraHome({ files: { "a.txt": "one\n" } });
    const plan = { name: "update_plan", input: { steps: [{ text: "Edit", status: "pending" }] } };
    const read = { name: "read_file", input: { path: "a.txt" } };
    home.server.script({ thinking: "Hm.", calls: [plan, read, edit("a.txt", "one", "two")] }, { text: "Done." });
    const client = connect(home, ["allow"]);
    assert.deepEqual(await client.request("initialize", { protocolVersion: "0.0.10" }), {
      protocolVersion: "0.0.10",
      isAuthenticated: true,
    });

    assert.equal(await client.say({ text: "Edit" }, { path: "a.txt" }), null);
    const path = home.project.path("a.txt");
    assert.match(home.server.requests[0].messages[0].parts.join("\n"), /a\.txt:\n1\tone/);
    assert.deepEqual(client.received("writeTextFile"), [{ path, content: "two\n" }]);
    assert.deepEqual(client.received("streamAssistantMessageChunk"), [
      { chunk: { thought: "Hm." } },
      { chunk: { text: "Done." } },
    ]);
    assert.deepEqual(client.received("updatePlan"), [
      { entries: [{ content: "Edit", priority: "medium", status: "pending" }] },
    ]);
    assert.deepEqual(
      client.received("pushToolCall").map(({ label }) => label),
      ["Read a.txt"],
    );
    const [{ confirmation, content }] = client.received("requestToolCallConfirmation");
    assert.equal(confirmation.type, "edit");
    assert.deepEqual(content, { type: "diff", path, oldText: "one\n", newText: "two\n" });
    assert.deepEqual(
      client.received("updateToolCall").map(({ toolCallId, status }) => `${toolCallId} ${status}`),
      ["100 running", "100 finished", "101 running", "101 finished"],
    );

    client.child.stdin.end();
    assert.deepEqual(await client.child.exited, [0, null]);
  });

  it("shows every file of a patch, and obeys a refusal, an always and each kind of cancel", async () => {
    const home = await palyraHome({ files: { "a.txt": "one\n", "b.txt": "uno\n" } });
    const client = connect(home, ["reject", "alwaysAllow", "cancel"]);
    await client.request("initialize", { protocolVersion: "0.0.9" });
    const asked = () => client.received("requestToolCallConfirmation");

    const patch = "--- a/a.txt\n+++ b/a.txt\n@@ -1 +1 @@\n-one\n+1\n--- a/b.txt\n+++ b/b.txt\n@@ -1 +1 @@\n-uno\n+2\n";
    home.server.script(
      { calls: [{ name: "apply_patch", input: { patch } }] },
      { calls: [edit("a.txt", "one", "two"), edit("a.txt", "two", "three"), shell("touch x")] },
    );
    assert.equal(await client.say({ text: "Go." }), null);
    assert.match(asked()[0].content.markdown, /a\.txt.*-one\n\+1\n.*b\.txt.*-uno\n\+2\n/s);
    assert.match(asked()[1].confirmation.description, /Allow all edits in this session/);
    assert.deepEqual([asked()[2].confirmation.command, asked()[2].confirmation.rootCommand], ["touch x", "touch"]);
    assert.deepEqual([home.project.read("a.txt"), home.project.read("b.txt")], ["three\n", "uno\n"]);

    home.server.script({ calls: [shell("touch x")] });
    const unanswered = client.say({ text: "Again." });
    await until(() => asked()[3]);
    assert.deepEqual(await Promise.all([client.request("cancelSendMessage"), unanswered]), [null, null]);
    assert.equal(home.project.has("x"), false);

    home.server.script({ hang: true });
    assert.deepEqual(await Promise.all([client.say({ text: "Wait." }), client.request("cancelSendMessage")]), [
      null,
      null,
    ]);
  });

  it("refuses what is no request, and takes its dialect from the first that is one", async () => {
    const { cli } = await palyraHome();
    const stdin =
      '{}\n{"id": 1, "method": "cancelSendMessage", "params": {"protocolVersion": "0.0.9"}}\n{"id": true, "method": "authenticate"}\n';
    const answers = (await cli(["acp", "shim"], { stdin })).stdout.trim().split("\n");
    assert.deepEqual(
      answers
        .map((line) => JSON.parse(line))
        .map(({ id, error }) => `${id} ${error?.code}`)
        .sort(),
      ["1 undefined", "null -32600", "null -32600"],
    );
  });

  it("takes an answer whose error is null", async () => {
    const home = await palyraHome({ files: { "a.txt": "one\n" } });
    home.server.script({ calls: [edit("a.txt", "one", "two")] }, { text: "Done." });
    const client = connect(home, ["allow"], { error: null });
    await client.request("initialize", { protocolVersion: "0.0.10" });
    await client.say({ text: "Edit" });
    assert.equal(home.project.read("a.txt"), "two\n");
  });

  it("says when there is no key, and what is wrong with a request", async () => {
    const client = connect(await palyraHome({ format: null, env: { PALYRA_MODEL: "anthropic/claude-haiku-5-5" } }));
    assert.equal((await client.request("initialize", { protocolVersion: "0.0.10" })).isAuthenticated, false);
    assert.match((await client.request("authenticate")).message, /ANTHROPIC_API_KEY/);
    assert.equal((await client.say({ text: "hi" })).code, -32000);
    assert.equal((await client.say({ image: "" })).code, -32602);
    assert.equal((await client.request("session/new", {})).code, -32601);
  });
});
