import assert from "node:assert/strict";
import { userInfo } from "node:os";
import { folder } from "../../support/folder.ts";
import { gatewayOf } from "../../support/gateway.ts";
import { PALYRA, palyraHome } from "../../support/home.ts";
import { runCalls, toolResults } from "../../support/tool-results.ts";
import { until } from "../../support/until.ts";
import { agentIn, scriptCall, shell, write } from "./agent.ts";

const asked = (client) => client.received("session/request_permission").map(({ params }) => params);

/** An editor whose prompt for `call` is open. */
async function prompted(call) {
  const user = await palyraHome();
  const client = await user.session();
  scriptCall(user.server, call);
  const turn = client.prompt("Go.");
  const request = await client.permissionRequest();
  const [{ id }] = (await gatewayOf(user).call("approvals.list", { pending: true })).items;
  const decide = (...args) => user.cli(["approvals", "decide", id.slice(0, 8), ...args]);
  return { ...user, client, turn, request, id, decide };
}

describe("approvals in an editor", () => {
  it("asks for every way of joining a command to an allowed one, and not for a pipeline of reads", async () => {
    const { session, server, project } = await palyraHome({ files: { "src/a": "" } });
    const client = await session({ permission: "reject-once" });
    const joined = ["&&", ";", "|", "&", "\n"].map((joint) => `cd src ${joint} touch y`);
    const commands = [...joined, "cd $(touch y)", "cd `touch y`"];
    await runCalls(client, server, ...[...commands, "cd src && git status 2>&1 | head"].map((each) => shell(each)));
    assert.deepEqual(
      asked(client).map(({ toolCall }) => toolCall.rawInput.command),
      commands,
    );
    assert.deepEqual([project.has("y"), project.has("src/y")], [false, false]);
  });

  it("shows the rule beforehand, saves no more than that, and offers none where none could match", async () => {
    const { session, server, project } = await palyraHome({ files: { "tmp/a": "", "src/a": "" } });
    const answers = ["allow-always", "reject-once", "allow-always"];
    const client = await session({ permission: () => answers.shift() });
    await runCalls(client, server, shell("git status; rm -r tmp"), shell("rm -r src"), shell("eval rm -r src"));
    assert.deepEqual(asked(client)[0].options, [
      { optionId: "allow-once", name: "Allow once", kind: "allow_once" },
      { optionId: "allow-session", name: "Allow `rm -r tmp` in this session", kind: "allow_always" },
      { optionId: "allow-always", name: "Always allow `rm -r tmp` in this project", kind: "allow_always" },
      { optionId: "reject-once", name: "Deny", kind: "reject_once" },
      { optionId: "reject-always", name: "Always deny `rm -r tmp` in this project", kind: "reject_always" },
    ]);
    assert.deepEqual(
      asked(client)[2].options.map(({ optionId }) => optionId),
      ["allow-once", "reject-once"],
    );
    assert.deepEqual([project.has("tmp"), project.has("src")], [false, true]);
  });

  it("keeps a saved rule over a restart, for its project only, until it is revoked", async () => {
    const { session, server, cli } = await palyraHome({ files: { Makefile: "test:\n" } });
    const first = await session({ permission: "allow-always" });
    await runCalls(first, server, shell("make test"));
    await first.kill();

    const client = await session({ permission: "reject-once" });
    const here = client.sessionId;
    await runCalls(client, server, shell("make test -s"));
    assert.equal(asked(client).length, 0);
    await client.newSession({ cwd: folder().root });
    await runCalls(client, server, shell("make test"));
    assert.equal(asked(client).length, 1);

    const [, id] = /^(\w{8}) +allow +command +make test \* +always +never$/m.exec(
      (await cli(["approvals", "rules", "list"])).stdout,
    );
    assert.equal((await cli(["approvals", "rules", "revoke", "--id", id])).code, 0);
    client.sessionId = here;
    await runCalls(client, server, shell("make test"));
    assert.equal(asked(client).length, 2);
  });

  it("keeps the mode and the config option in step, and over a restart", async () => {
    const user = await palyraHome();
    const client = await user.session();
    const { sessionId, modes, configOptions } = client.opened;
    assert.deepEqual(
      modes.availableModes.map(({ id }) => id),
      ["ask", "accept-edits", "plan", "auto"],
    );
    assert.deepEqual([modes.currentModeId, configOptions[0].id, configOptions[0].currentValue], ["ask", "mode", "ask"]);
    assert.deepEqual(await client.request("session/set_mode", { sessionId, modeId: "plan" }), {});
    const set = await client.request("session/set_config_option", {
      sessionId,
      configId: "mode",
      value: "accept-edits",
    });
    assert.equal(set.configOptions[0].currentValue, "accept-edits");
    assert.deepEqual(await runCalls(client, user.server, write("a")), ["Created a."]);
    await gatewayOf(user).call("modes.set", { session_id: sessionId, mode: "plan" });
    await runCalls(client, user.server, shell("ls"));

    const told = ["plan", "accept-edits", "plan"];
    assert.deepEqual(
      client.updates("current_mode_update").map((update) => update.currentModeId),
      told,
    );
    assert.deepEqual(
      client.updates("config_option_update").map((update) => update.configOptions[0].currentValue),
      told,
    );
    for (const modeId of ["full-access", "nonsense"]) {
      await assert.rejects(client.request("session/set_mode", { sessionId, modeId }), { code: -32602 });
    }
    await assert.rejects(client.request("session/set_config_option", { sessionId, configId: "x", value: "ask" }), {
      code: -32602,
    });
    assert.equal((await (await user.acp()).load(sessionId)).modes.currentModeId, "plan");
  });
});

describe("the inbox", () => {
  it("takes a decision as the word that a listing shows", async () => {
    const agent = await agentIn();
    await agent.attempt(write("a"), { decision: "allowed" });
    await agent.attempt(write("b"), { decision: "Denied" });
    const listed = await agent.cli(["approvals", "list", "--decision", "denied", "--json"]);
    assert.deepEqual(
      listed.json().items.map(({ input, decision }) => [input.path, decision]),
      [["b", "deny"]],
    );
    const { items } = await agent.gateway.call("approvals.export", { decision: "allowed" });
    assert.deepEqual(
      items.flatMap(({ decision }) => decision ?? []),
      ["allow"],
    );
  });

  it("lets a headless run end done after a denial by the mode, and lists that call", async () => {
    const { cli, server, project } = await palyraHome();
    scriptCall(server, write("a"));
    const run = await cli(["agent", "run", "--mode", "plan", "--json", "--prompt", "Go."]);
    assert.deepEqual([run.code, run.json().status, project.has("a")], [0, "done", false]);
    assert.equal((await cli(["approvals", "list", "--decision", "deny", "--json"])).json().items.length, 1);
  });

  it("takes a terminal's answer to an editor's prompt, withdraws that, and tells the model the reason", async () => {
    const { cli, client, server, turn, request, id, decide } = await prompted(shell("touch a"));
    assert.match(
      (await cli(["approvals", "show", id])).stdout,
      /Status +pending[^]*Allow rule +`touch a`[^]*\$ touch a\n$/,
    );
    const { status, subject_type, input, plan, principal, surface } = (
      await decide("--decision", "DENY", "--reason", "Use b.", "--json")
    ).json();
    assert.deepEqual(
      [status, subject_type, input, plan.type, principal, surface],
      ["denied", "tool", { command: "touch a" }, "command", userInfo().username, "cli"],
    );
    assert.deepEqual(await turn, { stopReason: "end_turn" });
    assert.deepEqual(client.received("$/cancel_request")[0].params, { requestId: request.id });
    assert.match(toolResults(server)[0], /Reason: Use b\./);
  });

  it("gives eight racing processes one decision and one execution", async () => {
    const { project, turn, decide, cli } = await prompted(shell("echo ran >> log"));
    const answers = await Promise.all(Array.from({ length: 8 }, () => decide("--decision", "allow")));
    await turn;
    assert.deepEqual(
      answers.map(({ code }) => code).sort((a, b) => a - b),
      [0, 7, 7, 7, 7, 7, 7, 7],
    );
    assert.match(answers.find(({ code }) => code === 7).stderr, /already allowed by .+ \(cli\) at \d{4}-/);
    assert.equal(project.read("log"), "ran\n");
    assert.deepEqual((await cli(["approvals", "export"])).stdout.match(/approval\.\w+/g), [
      "approval.requested",
      "approval.decided",
    ]);
  });

  it("closes the approval of a killed agent, however often it is answered", async () => {
    const { project, client, decide, cli } = await prompted(shell("touch a"));
    await client.kill();
    for (const { code, stderr } of [await decide("--decision", "allow"), await decide("--decision", "allow")]) {
      assert.equal(code, 7);
      assert.match(stderr, /closed as interrupted/);
    }
    assert.equal((await cli(["approvals", "list", "--pending"])).stdout, "Nothing is waiting for an answer.\n");
    assert.equal(project.has("a"), false);
  });

  it("prints what is pending, then each change, including an owner's death", async () => {
    const { start, client } = await prompted(shell("touch a"));
    let printed = "";
    start(["approvals", "watch", "--json"]).stdout.on("data", (chunk) => (printed += chunk));
    await until(() => printed.endsWith("\n"));
    await client.kill();
    await until(() => printed.includes("interrupted"));
    assert.deepEqual(printed.match(/"status":"\w+"/g), ['"status":"pending"', '"status":"interrupted"']);
  });

  it("never allows an approval whose time is up, even if its owner has not noticed", async () => {
    let now = Date.UTC(2027, 0, 1);
    const agent = await agentIn({ clock: { now: () => now, sleep: () => new Promise(() => {}) } });
    const { asked: request, finish } = await agent.start(write("a"), { approval_wait_ms: 1000 });
    now += 1000;
    const late = agent.gateway.call("approvals.decide", { id: request.approval_id, decision: "allow" });
    await assert.rejects(late, { kind: "precondition", message: /closed as expired/ });
    assert.match(await finish(), /Nobody answered in time/);
  });

  it("applies only the hunks that a decision keeps, and stays pending after an answer that is not valid", async () => {
    const middle = "-\n".repeat(20);
    const { gateway, project, start, attempt } = await agentIn({ files: { a: `1\n${middle}2\n` } });
    await attempt(["read_file", { path: "a" }]);
    const { asked: request, finish } = await start(write("a", `one\n${middle}two\n`));
    const id = request.approval_id;
    const keep = [(await gateway.call("approvals.show", { id })).plan.files[0].hunks[1].id];
    for (const wrong of [
      { keep: ["9"] },
      { keep: [] },
      { keep, decision: "deny" },
      { scope: "timeboxed" },
      { scope: "once", ttl_ms: 5 },
    ]) {
      await assert.rejects(gateway.call("approvals.decide", { id, decision: "allow", ...wrong }), { kind: "invalid" });
    }
    await gateway.call("approvals.decide", { id, decision: "allow", keep });
    await finish();
    assert.equal(project.read("a"), `1\n${middle}two\n`);
    assert.deepEqual(
      (await gateway.call("approvals.export", {})).items.map(({ details }) => details.keep),
      [undefined, undefined, keep],
    );
  });

  it("filters and pages the list", async () => {
    let now = Date.UTC(2027, 0, 1);
    const agent = await agentIn({ files: { ".env": "" }, clock: { now: () => now } });
    await agent.addRule("allow", "command", "touch a");
    for (const command of ["touch a", "ls", "touch b", "cat .env"]) {
      await agent.attempt(shell(command));
      now += 1000;
    }
    const page = (query) => agent.gateway.call("approvals.list", query);
    const listed = async (query) => (await page(query)).items.map(({ summary }) => summary);
    assert.deepEqual(await listed({ decision: "deny" }), ["cat .env", "touch b"]);
    assert.deepEqual(await listed({ principal: "policy" }), ["touch a"]);
    assert.deepEqual(await listed({ subject_type: "Secret-Access" }), ["cat .env"]);
    assert.deepEqual(await listed({ since: "2027-01-01T01:00:02+01:00", until: "2027-01-01T00:00:03Z" }), ["touch b"]);
    assert.deepEqual(await listed({ after: (await page({ limit: 2 })).next }), ["touch a"]);
  });

  it("keeps deciding from viewers, and rules and trust from all who are not local", async () => {
    const agent = await agentIn();
    const denied = { kind: "denied" };
    await assert.rejects(gatewayOf(agent, { access: "viewer" }).call("approvals.decide", {}), denied);
    await assert.rejects(gatewayOf(agent, { access: "approver" }).call("modes.set", {}), denied);
    const operator = gatewayOf(agent, { access: "operator" });
    for (const name of ["approvals.rules.add", "approvals.rules.revoke", "approvals.explain", "trust.grant"]) {
      await assert.rejects(operator.call(name, {}), denied);
    }
  });

  it("refuses the agent's own shell", async () => {
    const agent = await agentIn();
    const command = `'${process.execPath}' '${PALYRA}' approvals rules add allow 'rm *'`;
    assert.match(
      (await agent.attempt(shell(command), { decision: "allow" })).result,
      /own shell cannot add a rule[^]*Exit code 6/,
    );
    const inside = gatewayOf({ env: { ...agent.env, PALYRA_AGENT: "1" } });
    for (const [name, input] of Object.entries({
      "approvals.decide": { id: "a", decision: "allow" },
      "approvals.rules.revoke": { id: "a" },
      "modes.set": { session_id: agent.sessionId, mode: "auto" },
      "trust.grant": { cwd: agent.cwd },
    })) {
      await assert.rejects(inside.call(name, input), { kind: "denied", message: /own shell/ });
    }
  });
});

describe("approvals in a terminal", () => {
  it("offers the same answers, and switches the mode", async () => {
    const { cli, project } = await palyraHome({ format: null });
    const typed = [
      "run touch a",
      "Always",
      "run touch a",
      "run touch b",
      "never",
      "run touch b",
      "/mode Accept_Edits",
      "write c 1",
    ];
    const { stderr } = await cli(["agent", "interactive"], { stdin: typed.join("\n") });
    assert.equal(stderr.match(/Allow once/g).length, 2);
    assert.match(stderr, /a +Always allow `touch a` in this project[^]*A rule denies `touch b`/);
    assert.deepEqual(["a", "b", "c"].map(project.has), [true, false, true]);
  });

  it("takes --mode, and explains a command", async () => {
    const { cli, project } = await palyraHome({ format: null });
    const run = (mode) => cli(["agent", "run", "--model", "deterministic", "--mode", mode, "--prompt", "write a 1"]);
    assert.deepEqual([(await run("full-access")).code, project.has("a")], [6, false]);
    assert.deepEqual([(await run("accept-edits")).code, project.has("a")], [0, true]);
    assert.equal(
      (await cli(["approvals", "explain", "ls && npm test -- a"])).stdout,
      `Asks, in the mode ask. \`npm\` is not known to be read-only.
  ls: It only reads.
  npm test -- a: \`npm\` is not known to be read-only.
"Always allow" would save \`npm test *\`.
`,
    );
  });
});
