import assert from "node:assert/strict";
import { once } from "node:events";
import entry from "../../../docs/registry/agent.json" with { type: "json" };
import { violationsOf } from "../../support/acp-schema.ts";
import { folder } from "../../support/folder.ts";
import { palyraHome } from "../../support/home.ts";

// Every test's client also checks each message for the rules in support/acp-schema.ts.

describe("ACP conformance", () => {
  it("is checked by a client that notices each kind of fault", () => {
    const update = (update) => ({ method: "session/update", params: { sessionId: "s", update } });
    const faults = [
      [{ id: 1, result: null }, "session/close", /must be object/],
      [{ id: 1, result: { stopReason: "error" } }, "session/prompt", /PromptResponse/],
      [{ id: 1, result: { sessionId: "s", own: 1 } }, "session/new", /"own" belongs under _meta/],
      [{ id: 1, result: {}, own: 1 }, "logout", /"own" belongs under _meta/],
      [{ id: 1, result: {} }, undefined, /answers no request/],
      [{ id: 1, error: { code: -32001, message: "No." } }, "logout", /not one of ACP's codes/],
      [{ id: 1, error: { code: -32603, message: "One\ntwo" } }, "logout", /one line/],
      [{ method: "palyra/own", params: {} }, undefined, /no such method/],
      [update({ sessionUpdate: "tool_call", toolCallId: "c" }), undefined, /SessionNotification/],
      [update({ sessionUpdate: "notice", severity: "info", title: "Hi" }), undefined, /did not offer/],
      [{ id: 1, method: "fs/read_text_file", params: { sessionId: "s", path: "a" } }, undefined, /not absolute/],
    ];
    for (const [frame, answers, fault] of faults) assert.match(violationsOf(frame, answers, {}).join(), fault);
  });

  it("is the agent that its registry entry names, with an auth method on a first start", async () => {
    const { agent } = await (await palyraHome({ newStore: true, format: null })).acp();
    const { name, title, version } = agent.agentInfo;
    assert.deepEqual([entry.id, entry.name, entry.version], [name, title, version]);
    assert.deepEqual(entry.distribution.npx, { package: `${name}@${version}`, args: ["acp"] });
    assert.deepEqual(Object.keys(agent.authMethods[0]), ["id", "name", "description"]);
    assert.deepEqual(agent.agentCapabilities.mcpCapabilities, { http: true, sse: true });
  });

  it("answers every request, however malformed, and no notification", async () => {
    const client = await (await palyraHome({ format: null })).acp();
    assert.deepEqual(await client.request("session/list", {}), { sessions: [] });
    client.send({ method: "session/cancel", params: { sessionId: "unknown" } });
    client.send({ method: "_other/news", params: {} });
    client.send({ method: "$/cancel_request", params: { requestId: 99 } });
    client.child.stdin.write('{oops\n[]\n\r\n{"id": 7, "method": "logout"}\n');
    for (const method of ["session/fork", "_other/method"]) {
      await assert.rejects(client.request(method, {}), { code: -32601 });
    }
    await assert.rejects(client.request("session/new", { cwd: client.cwd }), { code: -32602 });
    assert.deepEqual(
      client.frames.slice(2).map(({ error }) => error.code),
      [-32700, -32600, -32600, -32601, -32601, -32602],
    );
  });

  it("refuses what is unknown or closed with the right code, and answers the rest with objects", async () => {
    const client = await (await palyraHome()).session();
    const { sessionId, cwd } = client;
    const requests = {
      "session/set_mode": { modeId: "plan" },
      "session/set_config_option": { configId: "mode", value: "ask" },
      "session/prompt": { prompt: [{ type: "text", text: "hi" }] },
      "session/close": {},
    };
    const send = (method, params) => client.request(method, { sessionId, ...requests[method], ...params });

    await assert.rejects(send("session/set_mode", { modeId: "other" }), { code: -32602 });
    for (const params of [{ configId: "other" }, { value: "other" }, { type: "boolean", value: true }]) {
      await assert.rejects(send("session/set_config_option", params), { code: -32602 });
    }
    assert.deepEqual(await send("session/set_mode"), {});
    const { configOptions } = await send("session/set_config_option");
    assert.deepEqual(configOptions, client.opened.configOptions);
    assert.deepEqual(
      configOptions.map(({ id }) => id),
      ["mode", "model"],
    );

    assert.deepEqual(await send("session/close"), {});
    for (const method of Object.keys(requests)) {
      await assert.rejects(send(method), { code: -32002 });
      await assert.rejects(send(method, { sessionId: "unknown" }), { code: -32002 });
    }
    await assert.rejects(send("session/resume", { sessionId: "unknown", cwd }), { code: -32002 });
    assert.deepEqual(await send("session/delete", { sessionId: "unknown" }), {});
  });

  it("works in the session's folder, and asks nothing of a client that offered nothing, in a replay too", async () => {
    const { acp, server } = await palyraHome({ files: { "a.txt": "the process's" } });
    const other = folder({ "a.txt": "the session's" });
    const steps = (status) => [
      { text: "Read", status },
      { text: "Answer", status: "pending" },
    ];
    const plan = (status) => ({ name: "update_plan", input: { steps: steps(status) } });
    server.script(
      { status: 503, headers: { "retry-after": "0" } },
      { calls: [plan("in_progress"), { name: "read_file", input: { path: "a.txt" } }, plan("completed")] },
      { status: 400, error: "First line.\nSecond line." },
    );
    const client = await acp();
    await client.newSession({ cwd: other.root });
    await assert.rejects(client.prompt("Read it."), { code: -32603, message: /First line\. Second line\./ });
    const [{ locations, content }] = client.toolCalls();
    assert.deepEqual(locations, [{ path: other.path("a.txt") }]);
    assert.match(content[0].content.text, /the session's/);
    assert.deepEqual(
      client.updates("plan").map(({ entries }) => entries.length),
      [2, 2],
    );

    await client.load(client.sessionId, { cwd: other.root });
    assert.deepEqual(new Set(client.frames.flatMap(({ method }) => method ?? [])), new Set(["session/update"]));
    assert.equal((await client.request("session/list", {})).sessions[0].cwd, other.root);
  });

  it("ends its open call before it answers a cancel, and exits at the end of input in mid-run", async () => {
    const { session, server } = await palyraHome();
    const call = { calls: [{ name: "shell", input: { command: "touch x" } }] };
    server.script(call, call);
    const client = await session();
    const response = client.prompt("Go.");
    await client.permissionRequest();
    client.cancel();
    assert.deepEqual(await response, { stopReason: "cancelled" });
    assert.deepEqual([client.frames.at(-2).params.update.status, client.frames.at(-1).id], ["failed", 3]);

    void client.prompt("Again.");
    await client.permissionRequest(1);
    client.child.stdin.end();
    assert.deepEqual(await client.child.exited, [0, null]);
  });

  it("gives back its heap after 1,000 sessions [stress]", async () => {
    const report = 'process.on("SIGUSR2", () => { gc(); gc(); console.error(process.memoryUsage().heapUsed); });';
    const probe = folder({ "heap.cjs": report }).path("heap.cjs");
    const { acp, project } = await palyraHome({ format: null });
    const client = await acp({ env: { NODE_OPTIONS: `--expose-gc --require ${probe}` } });

    async function useSession(_, index) {
      const { sessionId } = await client.request("session/new", { cwd: project.root, mcpServers: [] });
      // Runs take most of the time, so one session in five has one.
      if (index % 5) await client.request("session/set_mode", { sessionId, modeId: "plan" });
      else await client.request("session/prompt", { sessionId, prompt: [{ type: "text", text: "hi" }] });
      await client.request("session/close", { sessionId });
    }
    async function heapAfter(sessions) {
      for (let used = 0; used < sessions; used += 10) await Promise.all(Array.from({ length: 10 }, useSession));
      client.child.kill("SIGUSR2");
      return Number(await once(client.child.stderr, "data"));
    }

    const start = await heapAfter(100);
    const growth = (await heapAfter(900)) - start;
    // Compiled code adds about 1.2 MB. Keeping each closed session would add as much again.
    assert.ok(growth < 2 * 1024 * 1024, `the heap grew by ${growth} bytes`);
  }).timeout(120_000);
});
