import assert from "node:assert/strict";
import { GatewayHost } from "../../core/app/daemon/gateway-host.ts";
import { systemClock } from "../../core/base/clock.ts";
import { smallTable } from "../agent/mcp/servers.ts";
import { afterTest } from "../support/cleanup.ts";
import { gatewayOf, updatesUntil } from "../support/gateway.ts";
import { palyraHome } from "../support/home.ts";
import { isRunning, pidIn } from "../support/processes.ts";
import { until } from "../support/until.ts";
import { say, withServer } from "./serving.ts";

const config = `approvals.enable_full_access = true\n${smallTable("small")}`;

/** Gives a session, and the process ids of its background command and its MCP server. */
async function withPrograms(gateway, { project, server }) {
  const { id } = await gateway.call("sessions.open", { cwd: project.root, mode: "full-access" });
  const input = { command: "sleep 999 & echo $! > pid; wait", background: true };
  server.script({ calls: [{ name: "shell", input }] }, { text: "Started." });
  const { cursor } = await gateway.startRun({ session_id: id, prompt: say("Go.") });
  await updatesUntil(gateway, id, cursor);
  return { id, cursor, pids: [await pidIn(project, "pid"), await pidIn(project, "small.pid")] };
}

describe("a session's programs in a gateway", () => {
  it("last while it is watched, and for a minute more", async () => {
    const user = await palyraHome({ config });
    await gatewayOf(user).call("gateway.workspaces.add", { path: user.project.root });
    let skipped = 0;
    const host = new GatewayHost(user.env, { ...systemClock, now: () => Date.now() + skipped });
    afterTest(() => host.close());
    const gateway = host.gatewayFor({ principal: "tester", surface: "test", access: "operator", remote: true });
    const { id, cursor, pids } = await withPrograms(gateway, user);
    const runningAfter = async (seconds) => {
      skipped += seconds * 1000;
      await host.leftSessions.endPrograms();
      return pids.map(isRunning);
    };

    const watch = gateway.watch({ session_id: id, after: cursor, follow: true }, new AbortController().signal);
    await watch.next();
    await runningAfter(0);
    assert.deepEqual(await runningAfter(3600), [true, true]);
    await watch.return();
    assert.deepEqual(await runningAfter(10), [true, true]);
    await runningAfter(50);
    await until(() => !pids.some(isRunning));
  });

  it("end when it is deleted", async () => {
    const user = await withServer({ config });
    const { id, pids } = await withPrograms(user.remote, user);
    await user.remote.call("sessions.delete", { id });
    await until(() => !pids.some(isRunning));
  });

  it("are kept for a client between its prompts, while another session runs", async () => {
    const user = await withServer({ config });
    user.server.script({ text: "One." }, { text: "Two." }, { text: "Three." });
    const chat = user.start(["agent", "interactive", "--gateway", user.url]);
    const done = (count) =>
      until(async () => (await user.own.call("runs.list", { status: "done" })).items.length === count);
    chat.stdin.write("First\n");
    await done(1);
    const pid = await pidIn(user.project, "small.pid");
    await user.through(["agent", "run", "--prompt", "Other"]);
    chat.stdin.end("Second\n");
    assert.deepEqual(await chat.exited, [0, null]);
    assert.equal(isRunning(pid), true);
  });
});
