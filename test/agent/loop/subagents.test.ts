import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { palyraHome } from "../../support/home.ts";
import { FORMATS } from "../../support/model-server/index.ts";
import { toolResults } from "../../support/tool-results.ts";
import { until } from "../../support/until.ts";

const call = (name, input, id?) => ({ calls: [{ name, input, id }] });
const DELEGATE = call("delegate", { task: "Find the port.", title: "Port" });
const WRITE = call("write_file", { path: "b.txt", content: "b\n" });
const sent = (request) => JSON.stringify(request.messages);
const statuses = (client) => client.toolCalls().map(({ title, status }) => [title, status]);
const states = (client) => client.updates("subagent_update").map(({ state }) => state.stopReason ?? state.state);

describe("a subagent", () => {
  for (const format of FORMATS) {
    it(`has its own context, and gives its parent only the report (${format})`, async () => {
      const { server, session } = await palyraHome({ format, files: { "a.txt": "port = 81\n" } });
      const client = await session();
      server.script(
        call("delegate", { task: "Find the port.", title: "Port" }, "same_id"),
        { text: "Looking.", ...call("read_file", { path: "a.txt" }, "same_id") },
        { text: "It is eighty-one." },
        { text: "81." },
      );
      await client.prompt("A question for the parent.");

      const [first, child, , last] = server.requests;
      assert.equal(child.system, first.system);
      assert.deepEqual(
        first.tools.filter((name) => !child.tools.includes(name)),
        ["update_plan", "ask_user", "exit_plan_mode", "propose_routine", "propose_tasks", "delegate"],
      );
      assert.match(sent(child), /Find the port/);
      assert.doesNotMatch(sent(child), /A question/);
      assert.doesNotMatch(sent(last), /Looking|port = 81/);
      assert.deepEqual(toolResults(server), ["It is eighty-one."]);
      assert.equal(client.text(), "81.");
      assert.deepEqual(statuses(client), [
        ["Subagent: Port", "completed"],
        ["↳ Read a.txt", "completed"],
      ]);
    });
  }

  it("asks under the root session, takes an error for a denial, and obeys the parent's mode", async () => {
    const { server, session, project } = await palyraHome();
    const permission = () => Promise.reject(new Error("No dialog."));
    const client = await session({ permission, capabilities: { subagents: {} } });
    server.script(DELEGATE, WRITE, { text: "Denied." }, { text: "Done." });
    await client.prompt("Go.");
    assert.equal((await client.permissionRequest()).params.sessionId, client.sessionId);
    assert.match(sent(server.requests[2]), /denied.*No dialog/);
    assert.deepEqual(states(client), ["running", "requires_action", "running", "end_turn"]);

    await client.request("session/set_mode", { sessionId: client.sessionId, modeId: "plan" });
    server.script(DELEGATE, WRITE, DELEGATE, { text: "Denied." }, { text: "Done." });
    await client.prompt("Again.");
    assert.match(sent(server.requests.at(-2)), /Plan mode changes nothing.*There is no tool \\"delegate/);
    assert.doesNotMatch(sent(server.requests.at(-2)), /exit_plan_mode/);
    assert.match(sent(server.requests.at(-1)), /give your plan to exit_plan_mode/);
    assert.equal(existsSync(project.path("b.txt")), false);
  });

  it("is announced before its traffic to a client that knows subagents, live and in a replay", async () => {
    const { server, session, acp } = await palyraHome({ files: { "a.txt": "" } });
    const options = { capabilities: { subagents: {} } };
    const client = await session(options);
    server.script(DELEGATE, call("read_file", { path: "a.txt" }), { text: "None." }, { text: "Done." });
    await client.prompt("Go.");
    const later = await acp(options);
    await later.load(client.sessionId);

    for (const each of [client, later]) {
      const { sessionId: child } = each.updates("subagent_update")[0];
      const frames = each.received("session/update").map(({ params }) => params);
      const own = frames.filter(({ sessionId }) => sessionId === child);
      assert.ok(frames.findIndex(({ update }) => update.sessionId === child) < frames.indexOf(own[0]));
      assert.deepEqual(
        own.map(({ update }) => update.sessionUpdate),
        ["session_message", "tool_call", "tool_call_update", "tool_call_update", "agent_message_chunk"],
      );
      assert.deepEqual(each.toolCalls()[0].content[0], { type: "session", sessionId: child });
    }
  });

  for (const ending of ["cancel", "kill"]) {
    it(`ends with its open approval on a ${ending}, and the session goes on`, async () => {
      const { server, session, acp, cli } = await palyraHome();
      const options = { capabilities: { subagents: {} } };
      let client = await session(options);
      const { sessionId } = client;
      server.script(DELEGATE, WRITE);
      const turn = client.prompt("Go.");
      await client.permissionRequest();
      if (ending === "cancel") {
        client.cancel();
        assert.equal((await turn).stopReason, "cancelled");
      } else {
        await client.kill();
        await (client = await acp(options)).load(sessionId);
      }
      assert.equal(states(client).at(-1), ending === "cancel" ? "cancelled" : "error");
      assert.deepEqual(statuses(client), [
        ["Subagent: Port", "failed"],
        ["Create b.txt", "failed"],
      ]);
      assert.deepEqual((await cli(["approvals", "list", "--pending", "--json"])).json().items, []);

      server.script({ text: "Hello." });
      await client.prompt("Hi.");
      assert.match(toolResults(server).join(), /^Interrupted while it ran/);
    });
  }

  it("is cancelled in mid-reply, and leaves the user's steering to its parent", async () => {
    const { server, session } = await palyraHome();
    const client = await session({ capabilities: { subagents: {} } });
    const steer = async () => {
      const prompt = [{ type: "text", text: "Be quick." }];
      await client.request("_palyra/steer", { sessionId: client.sessionId, prompt });
      return call("list_files", { path: "." });
    };
    server.script(DELEGATE, steer, { text: "Half", hang: true });
    const turn = client.prompt("Go.");
    await until(() => client.text() === "Half");
    client.cancel();
    await turn;
    assert.doesNotMatch(sent(server.requests.at(-1)), /Be quick/);

    server.script({ text: "Hello." });
    await client.prompt("Hi.");
    assert.match(sent(server.requests.at(-1)), /Interrupted while it ran.*Be quick/);
    assert.doesNotMatch(sent(server.requests.at(-1)), /Half/);
  });

  it("fails or stops short without ending its parent's run", async () => {
    const { server, session } = await palyraHome();
    const client = await session();
    server.script(DELEGATE, { status: 400, error: "Not this." });
    server.script(DELEGATE, { text: "Half", error: { status: 400, message: "Nor this." } });
    server.script(DELEGATE, { text: "Long", stop: "max_tokens" }, { text: "Done." });
    assert.equal((await client.prompt("The parent's prompt.")).stopReason, "end_turn");
    const [refused, broken, short] = toolResults(server);
    assert.match(refused, /^The subagent failed.*Not this/);
    assert.match(broken, /^The subagent failed.*Nor this.*\nHalf$/s);
    assert.match(short, /^The subagent stopped short \(max_tokens\).*\nLong$/s);
    assert.match(sent(server.requests.at(-1)), /The parent's prompt/);
  });

  it("is part of its parent's run in the terminal: its usage, its undo, and none of the answer", async () => {
    const { server, cli, project } = await palyraHome();
    const script = () => server.script(DELEGATE, WRITE, { text: "Written." }, { text: "Done." });
    const run = ["agent", "run", "--mode", "accept-edits", "--session-key", "k", "--prompt"];
    script();
    const { stdout, stderr } = await cli([...run, "Go."]);
    assert.equal(stdout, "Done.\n");
    assert.match(stderr, /^\* Subagent: Port\n↳ .*b\.txt/);
    assert.equal(readFileSync(project.path("b.txt"), "utf8"), "b\n");
    await cli([...run, "/undo"]);
    assert.equal(existsSync(project.path("b.txt")), false);

    script();
    const lines = (await cli([...run, "Go.", "--ndjson"])).stdout.trim().split("\n");
    const events = lines.map((line) => JSON.parse(line));
    const [outer, inner] = events.filter(({ type }) => type === "tool.proposal");
    assert.equal(inner.parent_proposal_id, outer.proposal_id);
    assert.equal(events.map(({ token = "" }) => token).join(""), "Done.");
    assert.equal((await cli(["runs", "inspect", outer.run_id, "--json"])).json().usage.input_tokens, 400);
  });
});
