import assert from "node:assert/strict";
import { palyraHome } from "../../support/home.ts";
import { FORMATS } from "../../support/model-server/index.ts";
import { isRunning, pidIn } from "../../support/processes.ts";
import { toolResults } from "../../support/tool-results.ts";
import { until } from "../../support/until.ts";

const shell = (command) => ({ name: "shell", input: { command } });
const SLEEP = "sleep 60 & echo $! > pid; echo started; wait";

async function assertCancelled(client, server, response) {
  client.cancel();
  assert.deepEqual(await response, { stopReason: "cancelled" });
  server.script({ text: "Next." });
  assert.deepEqual(await client.prompt("Again."), { stopReason: "end_turn" });
}

describe("cancelling", () => {
  for (const format of FORMATS) {
    it(`ends a stream and closes its connection (${format})`, async () => {
      const { session, server } = await palyraHome({ format });
      const client = await session();
      server.script({ thinking: "Hm.", text: "Half", hang: true });
      const response = client.prompt("Go.");
      await until(() => client.text());
      await assertCancelled(client, server, response);
      await server.requests[0].closed;
      assert.equal(server.requests[1].messages[1].text, "Half");
    });

    for (const ending of ["cancel", "kill"]) {
      it(`sends three results after a ${ending} during call 2 of 3 (${format})`, async () => {
        const { session, acp, server, project } = await palyraHome({ format });
        const client = await session({ permission: "allow-once" });
        server.script({
          thinking: "Hm.",
          calls: [shell("echo x >> once; echo one"), shell(SLEEP), shell("touch never")],
        });
        const response = client.prompt("Go.");
        const pid = await pidIn(project, "pid");
        await until(() => JSON.stringify(client.toolCalls()[1]?.content).includes("```\\nstarted"));

        if (ending === "cancel") await assertCancelled(client, server, response);
        else {
          await client.kill();
          const next = await acp();
          await next.load(client.sessionId);
          assert.deepEqual(
            next.toolCalls().map((call) => call.status),
            ["completed", "failed"],
          );
          server.script({ text: "Next." });
          await next.prompt("Again.");
        }
        const [first, second, third] = toolResults(server);
        assert.equal(first, "one");
        assert.match(second, /^started\n+\[Interrupted/);
        assert.equal(third, "Interrupted before it started. It had no effect.");
        assert.deepEqual([project.read("once"), project.has("never")], ["x\n", false]);
        await until(() => !isRunning(pid));
      });
    }
  }

  it("withdraws an open approval, whose late answer then runs nothing", async () => {
    const { session, server, project } = await palyraHome();
    const client = await session();
    server.script({ calls: [shell("touch late")] });
    const response = client.prompt("Go.");
    const request = await client.permissionRequest();
    await assertCancelled(client, server, response);
    assert.deepEqual(client.received("$/cancel_request")[0].params, { requestId: request.id });
    client.answer(request, "allow-once");
    server.script({ text: "Still here." });
    await client.prompt("And?");
    assert.equal(project.has("late"), false);
    assert.equal(client.toolCalls()[0].status, "failed");
  });

  it("works right behind the prompt, with the next prompt right behind it", async () => {
    const { session, server } = await palyraHome();
    const client = await session();
    const reply = ({ messages }) => (messages.at(-1).parts.at(-1) === "Two." ? { text: "ok" } : { hang: true });
    server.script(reply, reply);
    const first = client.prompt("One.");
    client.cancel();
    const second = client.prompt("Two.");
    assert.deepEqual(await Promise.all([first, second]), [{ stopReason: "cancelled" }, { stopReason: "end_turn" }]);
  });

  it("reaches a prompt that still waits behind an earlier cancel", async () => {
    const { session, server, project } = await palyraHome();
    const client = await session({ permission: "allow-once" });
    server.script({ calls: [shell(`trap '' TERM; ${SLEEP}`)] }, { calls: [shell("touch late")] });
    const first = client.prompt("One.");
    await pidIn(project, "pid");
    client.cancel();
    const second = client.prompt("Two.");
    client.cancel();
    assert.deepEqual(await Promise.all([first, second]), [{ stopReason: "cancelled" }, { stopReason: "cancelled" }]);
    assert.equal(project.has("late"), false);
  });

  it("ends the wait for a retry, which the user was told of", async () => {
    const { session, server } = await palyraHome();
    const client = await session();
    server.script({ status: 429, headers: { "retry-after": "50" } });
    const response = client.prompt("Go.");
    await until(() => /Retrying in 50 s/.test(client.text()));
    await assertCancelled(client, server, response);
  });

  const endings = {
    "stdin closes": (client) => client.child.stdin.end(),
    SIGTERM: (client) => client.kill("SIGTERM"),
    SIGKILL: (client) => client.kill("SIGKILL"),
  };
  for (const [name, end] of Object.entries(endings)) {
    it(`leaves no process behind on ${name}, not even one that left its group`, async () => {
      const { session, server, project } = await palyraHome();
      const client = await session({ permission: "allow-once" });
      const escape = process.platform === "linux" ? "setsid" : "";
      server.script({ calls: [shell(`trap '' TERM; ${escape} sleep 60 & echo $! > away; ${SLEEP}`)] });
      void client.prompt("Go.");
      const pids = [await pidIn(project, "away"), await pidIn(project, "pid")];
      assert.deepEqual(pids.map(isRunning), [true, true]);
      await end(client);
      await until(() => !pids.some(isRunning));
    });
  }
});
