import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:http";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { chatHome } from "../features/channels/chat.ts";
import { call, routineHome } from "../features/routines/home.ts";
import { waitingHome } from "../features/routines/waiting/home.ts";
import { scriptCall, shell } from "../services/approvals/agent.ts";
import { afterTest } from "../support/cleanup.ts";
import { palyraHome } from "../support/home.ts";
import { runCalls, toolResults } from "../support/tool-results.ts";
import { until } from "../support/until.ts";
import { inAuto, loopbackServer } from "./in-sandbox.ts";
import { farm } from "./workers/farm.ts";

const get = (host) => `curl -sSf http://${host}/`;
const TERMINAL = { _meta: { terminal_output: true } };

/** The user's own proxy, which stands for every other host. So no name is ever looked up. */
async function upstreamProxy() {
  const seen = [];
  const server = createServer(({ url, headers }, response) => {
    seen.push({ url, login: headers["proxy-authorization"] });
    response.end(`from ${new URL(url).host}\n`);
  });
  server.on("connect", ({ url }, socket) => {
    seen.push({ url });
    socket.on("error", () => {}).end("HTTP/1.1 502 Bad Gateway\r\n\r\n");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  afterTest(() => server.close().closeAllConnections());
  const url = `http://me:upstream-password@127.0.0.1:${server.address().port}`;
  return { seen, env: { HTTP_PROXY: url, HTTPS_PROXY: url, all_proxy: url, npm_config_proxy: url } };
}

/** An editor whose questions the test answers itself. */
async function online({ capabilities, config = "" } = {}) {
  const { seen, env } = await upstreamProxy();
  const user = await palyraHome({ config: `approvals.default_mode = "auto"\n${config}`, env });
  const client = await user.session({ capabilities });
  const hostApprovals = async () =>
    (await user.cli(["approvals", "list", "--json"])).json().items.filter(({ tool }) => tool === "connect");
  return { ...user, client, seen, hostApprovals };
}

const terminalText = (client) =>
  client
    .updates("tool_call_update")
    .map((update) => update._meta?.terminal_output?.data ?? "")
    .join("");

describe("the sandbox's network", () => {
  it("reaches what rules allow through the user's proxy, whose password no command sees", async () => {
    const { seen, env } = await upstreamProxy();
    const config = `approvals.allow.host = ["a.test", "*.b.test"]
      approvals.deny.fetch = ["x.b.test"]
      sandbox.allowed_hosts = ["Old.test"]`;
    const { run, asked, server } = await inAuto({ config, env });
    assert.equal(
      await run(["A.test.", "y.b.test", "old.test:8080"].map(get).join("; ")),
      "from a.test\nfrom y.b.test\nfrom old.test:8080",
    );
    assert.equal(seen[0].login, `Basic ${btoa("me:upstream-password")}`);
    assert.match(
      JSON.stringify(server.requests[0]),
      /Allowed hosts: a\.test, \*\.b\.test, old\.test:\*\. Denied: x\.b/,
    );
    assert.equal(await run("env | grep -c upstream-pass; true"), "0");
    assert.match(await run(get("x.b.test")), /403\n\[The sandbox refused a connection to x\.b\.test\. A rule denies/);

    await run("git ls-remote https://a.test/r.git; npm view --fetch-retries 0 --registry https://n.b.test left-pad");
    assert.deepEqual([...new Set(seen.slice(3).map(({ url }) => url))], ["a.test:443", "n.b.test:443"]);
    assert.equal(asked(), 0);
    assert.match(
      await run(get("a.test:8080")),
      /connection to a\.test:8080\. The user denied this connection\.\]\n\[Exit code 22\.\]$/,
    );
  });

  it("reaches a port of the host's loopback for as long as a rule allows it", async () => {
    const [allowed, other] = [await loopbackServer(), await loopbackServer()];
    const { run, cli } = await inAuto();
    const host = allowed.host.replace("127.0.0.1", "localhost");
    const rule = (await cli(["approvals", "rules", "add", "allow", host, "--kind", "host", "--json"])).json();
    assert.equal(await run(get(host)), "hit 1");
    assert.match(await run(get(other.host)), /Exit code 7/);
    await cli(["approvals", "rules", "revoke", rule.id]);
    assert.match(await run(get(host)), /Exit code 7/);
    assert.deepEqual([allowed.hits, other.hits], [1, 0]);
  });

  it("asks about a server on the host's loopback that a command has failed to reach", async () => {
    const web = await loopbackServer();
    const host = web.host.replace("127.0.0.1", "localhost");
    const { client, server, asked } = await inAuto({ permission: "allow-once" });
    const fetchIt = call("shell", { command: get(web.host) });
    server.script(fetchIt, fetchIt, call("shell", { command: `${get(web.host)} || echo closed` }), { text: "Done." });
    await client.prompt("Go.");
    const [first, second, third] = toolResults(server);
    assert.ok(first.includes(`The connection to ${host} is now allowed for this command.`), first);
    assert.doesNotMatch(first, /outside_sandbox/);
    assert.match(third, /closed$/);
    assert.deepEqual([second, asked()], ["hit 1", 1]);
  });

  it("waits for a slow server, tells a subagent's parent where it is, and never asks about that address", async () => {
    const slow = `setTimeout(() => require("http").createServer((_, reply) => reply.end("up")).listen(3000), 2000)`;
    const { client, server, run, asked } = await inAuto({ files: { "server.cjs": slow } });
    const start = call("shell", { command: "node server.cjs", background: true });
    const done = { text: "Done." };
    server.script(
      call("delegate", { task: "Serve." }),
      start,
      call("shell", { command: get("localhost:3000") }),
      done,
      done,
    );
    await client.prompt("Go.");
    assert.equal(server.requests.at(-2).messages.at(-1).text, "up");
    const [notice, host] = /Port 3000 of the sandbox is open at http:..(127\.0\.0\.1:\d+)/.exec(client.text());
    assert.ok(toolResults(server)[0].includes(notice));
    assert.match(await run(get(host)), /Exit code 7/);
    assert.equal(asked(), 0);
  });

  it("asks once for a host while the command waits, past its timeout, and shows all output once", async () => {
    const { client, server, project, cli, session, hostApprovals } = await online({ capabilities: TERMINAL });
    const command = `echo before; until [ -e go ]; do sleep 0.02; done
      for i in 1 2 3; do ${get("a.test")} & done; until [ -e asked ]; do sleep 0.02; done
      echo during; touch printed; wait; ${get("a.test")}`;
    const results = runCalls(client, server, shell(command, { timeout_seconds: 3 }));
    await until(() => terminalText(client) === "before\n");
    project.write("go", "");
    const request = await client.permissionRequest();
    assert.match(request.params.toolCall.title, /^Connect to a\.test for: echo before/);
    assert.deepEqual(
      request.params.options.map(({ optionId }) => optionId),
      ["allow-once", "allow-session", "allow-always", "reject-once", "reject-always"],
    );
    project.write("asked", "");
    await until(() => project.has("printed"));
    await sleep(3000);
    const [{ id }] = await hostApprovals();
    assert.match((await cli(["approvals", "show", id])).stdout, /Connect to a\.test for:\n\$ echo before/);
    await cli(["approvals", "decide", id, "--decision", "allow"]);

    const whole = `before\nduring\n${"from a.test\n".repeat(4)}`;
    assert.deepEqual([await results, terminalText(client)], [[whole.trim()], whole]);
    assert.deepEqual(
      client.toolCalls().map(({ status }) => status),
      ["completed", "completed"],
    );
    const later = await session({ capabilities: TERMINAL });
    await later.load(client.sessionId);
    assert.equal(terminalText(later), whole);
    assert.equal((await cli(["case", "save", "last", "--out", "case.json"])).code, 0);
    assert.deepEqual(
      [(await cli(["case", "run", "case.json"])).code, (await cli(["approvals", "verify"])).code],
      [0, 0],
    );
    assert.equal((await hostApprovals()).length, 1);
  });

  it("holds an answer for one command or for its scope, and limits the questions", async () => {
    const answers = ["allow-once", "reject-once", "allow-session"];
    const { env } = await upstreamProxy();
    const { run, asked } = await inAuto({ env, permission: () => answers.shift() ?? "reject-once" });
    const twice = `${get("a.test")}; ${get("a.test")}`;
    assert.deepEqual([await run(twice), asked()], ["from a.test\nfrom a.test", 1]);
    assert.match(
      await run(twice),
      /403\n.*403\n\[The sandbox refused a connection to a\.test\. The user denied.*\n\[Exit/,
    );
    await run(twice);
    assert.deepEqual([await run(get("a.test")), asked()], ["from a.test", 3]);
    assert.match(await run(`for i in $(seq 9); do ${get("h$i.test")}; done`), /h9\.test\. .* only 8 hosts/);
    assert.equal(asked(), 11);
  });

  for (const [ending, status] of [
    ["the command's end", "cancelled"],
    ["a cancel", "cancelled"],
    ["a kill", "interrupted"],
  ]) {
    it(`closes the question at ${ending}, and keeps the output`, async () => {
      const { client, server, project, session, hostApprovals } = await online({ capabilities: TERMINAL });
      const wait = (file) => `until [ -e ${file} ]; do sleep 0.02; done`;
      scriptCall(server, shell(`echo before; ${wait("go")}; ${get("a.test")} 2>/dev/null & ${wait("end")}`));
      const turn = client.prompt("Go.");
      await until(() => terminalText(client) === "before\n");
      project.write("go", "");
      await client.permissionRequest();
      if (ending === "a kill") await client.kill();
      else if (ending === "a cancel") client.cancel();
      else project.write("end", "");
      await turn.catch(() => {});
      assert.deepEqual(
        (await hostApprovals()).map((approval) => approval.status),
        [status],
      );

      const later = await session({ capabilities: TERMINAL });
      await later.load(client.sessionId);
      assert.deepEqual(terminalText(later).match(/^before$/gm), ["before"]);
      assert.deepEqual(
        later.toolCalls().filter((card) => !["completed", "failed"].includes(card.status)),
        [],
      );
      server.script({ text: "Done." });
      await later.prompt("Go on.");
      assert.match(
        toolResults(server).join("|"),
        /^before\n+\[(Interrupted while|The sandbox refused.*had answered)[^|]*$/,
      );
    });
  }

  it("asks for a background command during a run, and at the next run if it was refused between them", async () => {
    const { client, server, project } = await online();
    const command = `${get("a.test")} > first; until [ -e go ]; do sleep 0.02; done; ${get("b.test")}; ${get("b.test")}; touch refused
      until [ -e again ]; do sleep 0.02; done; ${get("b.test")} > second; touch over; sleep 600`;
    const turn = runCalls(client, server, shell(command, { background: true }));
    client.answer(await client.permissionRequest(), "allow-once");
    await turn;
    project.write("go", "");
    await until(() => project.has("refused"));
    server.script({ text: "Done." });
    const next = client.prompt("What happened?");
    client.answer(await client.permissionRequest(1), "allow-once");
    await next;
    project.write("again", "");
    await until(() => project.has("over"));
    assert.match(JSON.stringify(server.requests.at(-1).messages.at(-1)), /connection to b\.test.*only during a run/);
    assert.deepEqual(
      [project.read("first"), project.read("second"), client.received("session/request_permission").length],
      ["from a.test\n", "from b.test\n", 2],
    );
  });

  it("asks in a chat, also for a subagent's command", async () => {
    const { env } = await upstreamProxy();
    const chat = await chatHome("slack", { env, settings: { mode: "auto" } });
    const { mock, server, say, asked, logged, ann } = chat;
    const done = { text: "Done." };
    server.script(call("delegate", { task: "Get it." }), call("shell", { command: get("a.test") }), done, done);
    say("Go");
    const message = await asked();
    assert.match(message.text, /asks: Let this command connect to a\.test/);
    assert.deepEqual(message.code, [get("a.test")]);
    await mock.press({ by: ann, message, button: "Allow once" });
    await logged(1, "done");
    assert.equal(server.requests[2].messages.at(-1).text, "from a.test");
  });

  it("asks in an unattended run only after a failure, and allows the next try", async () => {
    const { seen, env } = await upstreamProxy();
    const { create, server, runNow, own, cli } = await routineHome({ env });
    const install = call("shell", { command: `${get("a.test")} && ${get("b.test")}` });
    const statusOf = async (name) => (await cli(["routines", "run-now", name, "--json"])).json();
    await create({ mode: "auto", approval_wait_ms: 0 });
    server.script(call("shell", { command: `${get("telemetry.test")}; true` }), { text: "Done." });
    assert.equal((await runNow()).status, "completed");
    server.script(install, install, { text: "Done." });
    const blocked = await runNow();
    assert.deepEqual([blocked.status, seen], ["blocked", []]);
    assert.match(blocked.reason, /To let it connect, give it --allow host:a\.test\.$/);
    assert.equal((await own.call("approvals.list", {})).items.filter(({ tool }) => tool === "connect").length, 1);

    server.script(install, { text: "Done." });
    const headless = await cli(["agent", "run", "--mode", "auto", "--prompt", "Go."]);
    assert.match(headless.stderr, /--allow host:a\.test.*rules add allow a\.test --kind host/);

    await create({ name: "asks", mode: "auto", approval_wait_ms: 60_000 });
    server.script(install, install, install, { text: "Done." });
    const execution = statusOf("asks");
    for (const host of ["a.test", "b.test"]) {
      const { id, input } = await until(async () => (await own.call("approvals.list", { pending: true })).items[0]);
      assert.equal(input.host, host);
      await own.call("approvals.decide", { id, decision: "allow" });
    }
    assert.equal((await execution).status, "completed");
    assert.match(toolResults(server)[0], /a\.test is now allowed for this command\. Run it again/);
    assert.equal(toolResults(server)[2], "from a.test\nfrom b.test");

    await create({ name: "allowed", mode: "auto", approval_wait_ms: 0, allow: ["host:a.test", "host:b.test"] });
    server.script(install, { text: "Done." });
    assert.deepEqual(
      [(await statusOf("allowed")).status, ...toolResults(server)],
      ["completed", "from a.test\nfrom b.test"],
    );
  });

  it("asks about all of a command's hosts at once, and keeps the answers and $TMPDIR across waits", async () => {
    const { env } = await upstreamProxy();
    const { server, create, json, own, pending, latest } = await waitingHome({ env });
    // Only a process of its own has the proxy's variables.
    const decide = async (decision, more?) => {
      await own.call("approvals.decide", { id: (await pending())[0].id, decision, ...more });
      await json(["routines", "tick"]);
      return latest();
    };
    const keep = call("shell", { command: 'echo kept > "$TMPDIR/note"; echo "$TMPDIR"' });
    const install = call("shell", { command: `cat "$TMPDIR/note"; ${get("a.test")}; ${get("b.test")}` });
    server.script(keep, install, call("ask_user", { question: "Again?" }), install, { text: "Done." });
    const { workspace } = await create({ mode: "auto", triggers: [{ type: "hook", name: "go" }] });
    await own.call("routines.emit", { name: "go", cwd: workspace });
    await json(["routines", "tick"]);
    assert.deepEqual(
      (await pending()).map(({ input }) => input.host),
      ["b.test", "a.test"],
    );
    assert.equal((await decide("deny")).status, "waiting");
    assert.equal(server.requests.length, 2);
    await decide("allow");
    assert.equal((await decide("allow", { reason: "Yes" })).status, "blocked");

    const [folder, first, , second] = toolResults(server);
    assert.match(first, /b\.test was not allowed.*a\.test is now allowed/s);
    assert.match(second, /^kept\nfrom a\.test\n.*b\.test\. The user was asked, and has not allowed it/s);
    assert.equal(existsSync(dirname(folder)), false);
  });

  it("asks for a worker's run, which waits and then connects", async () => {
    const { env } = await upstreamProxy();
    const { server, create, worker, dispatch, ended, approval, asked, own } = await farm({ env });
    await worker();
    await create({ mode: "auto" });
    const [offline, install] = ["touch a", get("a.test")].map((command) => call("shell", { command }));
    server.script(offline, install, install, { text: "Done." });
    const id = await dispatch();
    const question = await approval();
    assert.equal(question.summary, `Connect to a.test for: ${get("a.test")}`);
    await own.call("approvals.decide", { id: question.id, decision: "allow" });
    await asked(4);
    assert.equal(toolResults(server).at(-1), "from a.test");
    assert.equal((await ended(id)).status, "completed");
  });
});
