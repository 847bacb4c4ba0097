import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { gatewayOf } from "../../support/gateway.ts";
import { palyraHome } from "../../support/home.ts";
import { runCalls } from "../../support/tool-results.ts";
import { until } from "../../support/until.ts";

const hook = (event, command, more = "") => `[[hooks.${event}]]\ncommand = '''${command}'''\n${more}\n`;
const WRITE = ["write_file", { path: "b.txt", content: "b\n" }];
const linesOf = (file) =>
  readFileSync(file, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

describe("hooks", () => {
  it("get each call and the run's end as JSON, and no model key", async () => {
    const record = 'cat >> ~/log; echo "$OPENAI_API_KEY" > ~/key';
    const config = ["before_tool", "after_tool", "run_end"].map((event) => hook(event, record)).join("");
    const { server, session, home, project } = await palyraHome({ config });
    const client = await session({ permission: "allow-once" });
    await runCalls(client, server, WRITE);

    const [before, after, end] = linesOf(home.path("log"));
    const common = { session_id: client.sessionId, run_id: end.run_id, cwd: project.root };
    const call = { ...common, tool: "write_file", input: WRITE[1], paths: [project.path("b.txt")] };
    assert.deepEqual(before, { event: "before_tool", ...call });
    assert.deepEqual(after, { event: "after_tool", ...call, status: "completed", output: after.output });
    assert.deepEqual(end, { event: "run_end", ...common, status: "done" });
    assert.equal(readFileSync(home.path("key"), "utf8"), "\n");
    assert.equal(client.received("session/request_permission").length, 1);
  });

  it("refuse a call before anybody is asked, if they fail, are missing or hang", async () => {
    const config = [
      hook("before_tool", "echo Not here. >&2; exit 2", 'tools = ["Write_*"]'),
      hook("before_tool", "./no-such-hook", 'tools = ["shell"]'),
      hook("before_tool", "sleep 60", 'tools = ["list_files"]\ntimeout_seconds = 0.2'),
    ].join("");
    const { server, session, project } = await palyraHome({ config, files: { "a.txt": "a\n" } });
    const client = await session();
    const calls = [WRITE, ["shell", { command: "touch c" }], ["list_files", {}], ["read_file", { path: "a.txt" }]];
    const [write, shell, list, read] = await runCalls(client, server, ...calls);

    assert.match(write, /^The before_tool hook ".*" failed with exit code 2\.\nNot here\.\nNothing was done/);
    assert.match(shell, /exit code 127.*no-such-hook/s);
    assert.match(list, /was stopped after 0.2 s, which is its timeout_seconds/);
    assert.equal(read, "1\ta");
    assert.match(JSON.stringify(client.toolCalls()[0].content), /Not here/);
    assert.equal(existsSync(project.path("b.txt")), false);
  });

  it("tell the user and the model of a failure after a call, and what they change is undone with it", async () => {
    const config = hook("after_tool", "echo formatted >> b.txt") + hook("after_tool", "echo Lint error; false");
    const { server, session, project } = await palyraHome({ config });
    const client = await session({ permission: "allow-once" });
    const [result] = await runCalls(client, server, WRITE);
    assert.match(result, /<context>\nThe after_tool hook .* failed with exit code 1\.\nLint error/);
    assert.match(client.text(), /```\nThe after_tool hook .*\nLint error\n```/);
    assert.equal(readFileSync(project.path("b.txt"), "utf8"), "b\nformatted\n");

    await client.prompt("/undo");
    assert.equal(existsSync(project.path("b.txt")), false);
  });

  it("are named while they are slow, and end with a cancel", async () => {
    const { server, session } = await palyraHome({ config: hook("run_end", "sleep 60") });
    const client = await session();
    server.script({ text: "Done." });
    const turn = client.prompt("Go.");
    await until(() => client.text().includes('Waiting for the run_end hook "sleep 60".'));
    client.cancel();
    assert.equal((await turn).stopReason, "cancelled");
  });

  for (const [ending, reply] of Object.entries({
    answered: { text: "Done." },
    failed: { status: 400, error: "No." },
  })) {
    it(`leave a run that has ${ending} closed to steering, since the model would not read it`, async () => {
      const user = await palyraHome({ config: hook("run_end", "touch ~/started; sleep 60") });
      const gateway = gatewayOf(user);
      const { id } = await gateway.call("sessions.open", { cwd: user.project.root });
      const prompt = [{ type: "text", text: "Go." }];
      user.server.script(reply);
      const { run_id } = await gateway.startRun({ session_id: id, prompt });
      await until(() => user.home.has("started"));
      await assert.rejects(gateway.steer(run_id, prompt), { kind: "precondition", message: /as a new prompt/ });
    });
  }

  it("hear of a failed run, whose own error stays", async () => {
    const { server, cli, home } = await palyraHome({ config: hook("run_end", "cat > ~/log; exit 3") });
    server.script({ text: "Half", error: { status: 400, message: "Broken." } });
    const { code, stderr } = await cli(["agent", "run", "--prompt", "Go."]);
    assert.notEqual(code, 0);
    assert.match(stderr, /run_end hook .* exit code 3.*Broken/s);
    assert.equal(linesOf(home.path("log"))[0].status, "failed");
  });

  it("come from a project only while it is trusted, after the user's own", async () => {
    const files = { ".palyra/config.toml": hook("run_end", "echo project >> ~/log") };
    const { server, cli, home } = await palyraHome({ files, config: hook("run_end", "echo user >> ~/log") });
    server.script({ text: "One." }, { text: "Two." });
    assert.match((await cli(["agent", "run", "--prompt", "Go."])).stderr, /Ignored in .*: hooks\./);
    await cli(["trust", "grant"]);
    await cli(["agent", "run", "--prompt", "Go."]);
    assert.equal(readFileSync(home.path("log"), "utf8"), "user\nuser\nproject\n");
  });

  it("are shown by config show without what looks like a secret", async () => {
    const config = 'hooks.run_end = [{ command = "notify --token hunter2 https://chat.test/x?key=abc" }]';
    const { stdout } = await (await palyraHome({ config })).cli(["config", "show"]);
    assert.match(stdout, /notify --token \[hidden\] https:\/\/chat\.test\/x\?\[hidden\]/);
  });
});
