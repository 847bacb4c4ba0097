import assert from "node:assert/strict";
import { palyraHome } from "../../support/home.ts";
import { isRunning, pidIn } from "../../support/processes.ts";
import { runCalls, toolResults } from "../../support/tool-results.ts";
import { until } from "../../support/until.ts";
import { ALLOW_ALL, call, REFERENCE, referenceOnLoopback, sessionWith, small, smallTable } from "./servers.ts";

const mcpToolNames = (request) =>
  request.body.tools.map((tool) => tool.function.name).filter((name) => /^mcp__|_tools?$/.test(name));
const hasLogged = (project, method) => project.has("small.log") && project.read("small.log").includes(method);

describe("MCP servers in a session", () => {
  it("uses the reference server over stdio, HTTP and SSE", async () => {
    const home = await palyraHome({ config: ALLOW_ALL });
    const [http, sse] = await Promise.all(["streamableHttp", "sse"].map(referenceOnLoopback));
    const client = await sessionWith(home, [
      { name: "local", command: process.execPath, args: [REFERENCE], env: [] },
      { type: "http", name: "web", url: `${http}/mcp`, headers: [] },
      { type: "sse", name: "old", url: `${sse}/sse`, headers: [] },
    ]);
    const results = await runCalls(
      client,
      home.server,
      call("mcp__local__echo", { message: "héllo" }),
      call("mcp__web__get-sum", { a: 2, b: 3 }),
      call("old/echo", '{"message":"as text"}'),
      call("mcp__web__get-tiny-image"),
    );
    assert.deepEqual(results.slice(0, 3), ["Echo: héllo", "The sum of 2 and 3 is 5.", "Echo: as text"]);
    assert.match(results[3], /\[Left out, as it is not text: image\/png, \d+ bytes\]/);
  });

  it("names a missing and a mute server, while a late one works and the tool list stays fixed", async () => {
    const home = await palyraHome({ config: ALLOW_ALL });
    const missing = { name: "missing", command: "no-such-program", args: [], env: [] };
    const client = await sessionWith(home, [small("late", { GATE: "go" }), missing, small("mute", { GATE: "never" })]);
    await runCalls(client, home.server, ["list_files", { path: "." }]);
    assert.match(client.text(), /"missing" did not start\. The program no-such-program was not found/);
    assert.match(client.text(), /"mute" has not answered yet/);

    home.project.write("go", "");
    const [found, result] = await runCalls(client, home.server, ["find_tools", { query: "fail" }], call("late/fail"));
    assert.match(found, /^\{"name":"mcp__late__fail".*\n.*"missing" did not start.*\n.*"mute" has not answered/);
    assert.match(result, /No such ticket\./);
    assert.equal(client.toolCalls().at(-1).status, "failed");
    assert.deepEqual(mcpToolNames(home.server.requests.at(-1)), ["find_tools", "call_tool"]);
    assert.equal(client.text().match(/"missing" did not start/g).length, 1);
  });

  it("lists a few tools under names that APIs accept, leaves a hundred to be found, and keeps both on load", async () => {
    const home = await palyraHome({ config: ALLOW_ALL });
    const odd = { name: "either", inputSchema: { type: "object", anyOf: [{ required: ["a"] }] } };
    const hundred = Array.from({ length: 100 }, (_, index) => ({ name: `tool${index}` }));
    const mcpServers = [
      small("many", { TOOLS: JSON.stringify(hundred) }),
      small("small", { TOOLS: JSON.stringify([{ name: "a_b" }, { name: "a.b" }, odd]) }),
    ];
    const client = await sessionWith(home, mcpServers);
    await until(() => hasLogged(home.project, "tools/list"));
    const results = await runCalls(client, home.server, call("mcp__many__tool99"), call("small/either"));
    assert.deepEqual(results, ["ran tool99", "ran either"]);
    const names = mcpToolNames(home.server.requests[0]);
    assert.match(names.join(" "), /^find_tools call_tool mcp__small__a_b mcp__small__a_b_[\da-f]{8}$/);

    const second = await home.acp();
    await second.load(client.sessionId, { mcpServers });
    assert.deepEqual(await runCalls(second, home.server, [names[3], {}]), ["ran a.b"]);
  });

  it("asks under the real name with the arguments, whatever the server claims, and obeys rules and plan mode", async () => {
    const home = await palyraHome({ config: '[approvals.deny]\nmcp = ["Small/cr*"]\n' });
    const client = await sessionWith(home, [small()], { permission: "allow-always" });
    const [, , denied] = await runCalls(
      client,
      home.server,
      call("mcp__small__fail", { ticket: 7 }),
      call("small/fail"),
      call("small/crash"),
    );
    const [{ params }, ...others] = client.received("session/request_permission");
    assert.deepEqual(others, []);
    assert.equal(params.toolCall.title, 'small/fail {"ticket":7}');
    assert.match(JSON.stringify(params.toolCall.content), /\\"ticket\\": 7/);
    assert.equal(params.options[2].name, "Always allow the MCP tool `small/fail` in this project");
    assert.match(denied, /A rule denies the MCP tool `Small\/cr\*`/);

    await client.request("session/set_mode", { sessionId: client.sessionId, modeId: "plan" });
    const [found, planned] = await runCalls(client, home.server, ["find_tools", {}], call("small/fail"));
    assert.match(found, /^The tools: mcp__small__about, /);
    assert.match(planned, /Plan mode changes nothing/);
    assert.equal(home.project.read("small.log").match(/tools\/call/g).length, 2);
  });

  it("withholds model keys, bounds results, times out, cancels, and restarts a server that crashed", async () => {
    const config = ALLOW_ALL + smallTable("small") + smallTable("hasty", "timeout_seconds = 0.05");
    const home = await palyraHome({ config, env: { ANTHROPIC_API_KEY: "sk-ant-0123456789", COLOUR: "blue" } });
    const client = await home.session();
    const [slow, crashed, about, long] = await runCalls(
      client,
      home.server,
      ...["hasty/hang", "small/crash", "small/about", "small/long"].map((name) => call(name)),
    );
    assert.match(slow, /may or may not have taken effect\. It did not answer within 0\.05 s/);
    assert.match(crashed, /It exited with code 3\. Its last output: out of cheese/);
    const { env } = JSON.parse(about);
    assert.deepEqual([env.COLOUR, env.ANTHROPIC_API_KEY], ["blue", undefined]);
    assert.match(long, /^startx+\n\[70008 characters cut\. All the output is in .*\]\nx+end$/);

    home.project.write("small.log", "");
    home.server.script({ calls: [{ name: "call_tool", input: { name: "small/hang" } }] });
    const prompt = client.prompt("Wait.");
    await until(() => hasLogged(home.project, "tools/call"));
    client.cancel();
    assert.equal((await prompt).stopReason, "cancelled");
    await until(() => hasLogged(home.project, "notifications/cancelled"));
  });

  const endings = {
    "stdin closes": (client) => client.child.stdin.end(),
    SIGTERM: (client) => client.kill("SIGTERM"),
    SIGKILL: (client) => client.kill("SIGKILL"),
    "session/close": (client) => client.request("session/close", { sessionId: client.sessionId }),
  };
  for (const [ending, end] of Object.entries(endings)) {
    it(`leaves no server, working or starting, after ${ending}`, async () => {
      const home = await palyraHome({ format: null });
      const client = await sessionWith(home, [small(), small("mute", { GATE: "never" })]);
      const pids = [await pidIn(home.project, "small.pid"), await pidIn(home.project, "mute.pid")];
      await until(() => hasLogged(home.project, "tools/list"));
      await end(client);
      if (ending !== "session/close") await client.child.exited;
      await until(() => !pids.some(isRunning));
    });
  }

  it("starts the servers of agent interactive before its first prompt", async () => {
    const home = await palyraHome({ config: smallTable("small") });
    const child = home.start(["agent", "interactive"]);
    const pid = await pidIn(home.project, "small.pid");
    child.stdin.end();
    assert.deepEqual([await child.exited, isRunning(pid)], [[0, null], false]);
  });

  it("keeps a script's servers within a session, and ends them when it goes on to another", async () => {
    const home = await palyraHome({ config: smallTable("small") });
    home.server.script({ text: "One." }, { text: "Two." }, { text: "Three." });
    const child = home.start(["acp", "shim", "--ndjson-stdin"]);
    let events = "";
    child.stdout.on("data", (chunk) => (events += chunk));
    const serverAfter = async (session_key) => {
      events = "";
      child.stdin.write(`${JSON.stringify({ prompt: "Go", session_key })}\n`);
      await until(() => events.includes('"done"'));
      return pidIn(home.project, "small.pid");
    };
    const first = await serverAfter("a");
    assert.deepEqual([await serverAfter("a"), isRunning(first)], [first, true]);
    await serverAfter("b");
    await until(() => !isRunning(first));
  });

  it("offers no MCP tools without a server, and says so when one is added too late", async () => {
    const home = await palyraHome();
    const client = await home.session();
    await runCalls(client, home.server, call("small/about"));
    assert.deepEqual(mcpToolNames(home.server.requests[0]), []);

    await client.request("session/resume", { sessionId: client.sessionId, cwd: client.cwd, mcpServers: [small()] });
    await runCalls(client, home.server, call("small/about"));
    assert.match(toolResults(home.server).at(-1), /There is no tool "call_tool"/);
    assert.match(client.text(), /This session began with no MCP servers/);
  });
});
