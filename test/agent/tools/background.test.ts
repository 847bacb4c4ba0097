import assert from "node:assert/strict";
import { palyraHome } from "../../support/home.ts";
import { isRunning, pidIn } from "../../support/processes.ts";
import { runCalls } from "../../support/tool-results.ts";
import { until } from "../../support/until.ts";

const start = (command) => ["shell", { command, background: true }];
const SERVER = "sleep 999 & echo $! > pid; wait";

async function withSession(permission = "allow-once") {
  const user = await palyraHome();
  const client = await user.session({ permission });
  return { ...user, client, run: (...calls) => runCalls(client, user.server, ...calls) };
}

describe("a background command", () => {
  it("asks, lives through later runs and a cancel, gives each line once, and stops", async () => {
    const { run, client, project, server } = await withSession();
    const [started] = await run(start(`until [ -e go ]; do sleep 0.02; done; echo ready; ${SERVER}`));
    assert.match(started, /\[Running in the background with id 1, for \d+ s so far\.\]$/);
    const { content } = (await client.permissionRequest()).params.toolCall;
    assert.match(content.at(-1).content.text, /It would go on running in the background\./);

    project.write("go", "");
    const pid = await pidIn(project, "pid");
    server.script({ calls: [{ name: "background", input: { id: 1, wait_seconds: 600 } }] });
    const waiting = client.prompt("Wait for it.");
    await until(() => client.toolCalls()[1]?.status === "in_progress");
    client.cancel();
    assert.equal((await waiting).stopReason, "cancelled");
    assert.match(client.toolCalls()[1].content[0].content.text, /^```\nready\n\[Running/);
    assert.equal(isRunning(pid), true);

    const [stopped, unknown] = await run(["background", { id: "1", stop: true }], ["background", { id: 7 }]);
    assert.equal(stopped, "(no new output)\n[Stopped.]");
    assert.match(unknown, /^Give the id of a background command\.\n1: until .*\[Stopped\.\]$/);
    assert.equal(isRunning(pid), false);
    assert.equal(client.received("session/request_permission").length, 1);
  });

  it("reports a failure, bounds its output, and is hidden from another session", async () => {
    const { run, client } = await withSession();
    const results = await run(start("seq 300000; exit 3"), ["background", { id: 1, wait_seconds: 600 }]);
    assert.ok(results.every((result) => result.length < 31_000));
    assert.match(results.join("\n"), /characters cut[^]*\n300000\n/);
    assert.match(results[1], /\[Exit code 3\.\]$/);
    await client.newSession();
    assert.match((await run(["background", { id: 1 }]))[0], /There are none/);
  });

  it("does not start when it is denied", async () => {
    const { run } = await withSession("reject-once");
    assert.match((await run(start(SERVER), ["background", {}]))[1], /^There are none/);
  });

  const endings = {
    "its session is closed": (client) => client.request("session/close", { sessionId: client.sessionId }),
    "stdin closes": (client) => client.child.stdin.end() && client.child.exited,
    "the agent gets SIGTERM": (client) => client.kill("SIGTERM"),
    "the agent gets SIGKILL": (client) => client.kill("SIGKILL"),
  };
  for (const [name, end] of Object.entries(endings)) {
    it(`leaves no process when ${name}`, async () => {
      const { run, client, project } = await withSession();
      await run(start(SERVER));
      const pid = await pidIn(project, "pid");
      assert.equal(isRunning(pid), true);
      await end(client);
      await until(() => !isRunning(pid));
    });
  }
});
