import assert from "node:assert/strict";
import { systemClock } from "../../../core/base/clock.ts";
import { gatewayOf, updatesUntil } from "../../support/gateway.ts";
import { palyraHome } from "../../support/home.ts";
import { until } from "../../support/until.ts";

const limited = { status: 429, error: "Slow down.", headers: { "retry-after": "3600" } };

async function chat(clock) {
  const user = await palyraHome();
  const gateway = gatewayOf(user, { clock });
  const { id: session_id } = await gateway.call("sessions.open", { cwd: user.project.root });
  const start = (text, more?) => gateway.startRun({ session_id, prompt: [{ type: "text", text }], ...more });
  const watch = ({ cursor }, isLast?) => updatesUntil(gateway, session_id, cursor, isLast);
  return { ...user, gateway, start, watch, ask: async (text, more?) => watch(await start(text, more)) };
}

describe("/continue", () => {
  it("is offered after a long rate limit, and waits for the stated time", async () => {
    let now = Date.now();
    const began = now;
    const { server, ask } = await chat({ now: () => now, sleep: async (ms) => void (now += ms) });
    server.script(limited, limited, { text: "Here." });
    assert.match((await ask("Go.")).at(-1).error.message, /Send \/continue to wait until \d\d:\d\d \(in 60 min\)/);
    const updates = await ask("/continue");
    assert.deepEqual([updates.at(-1).status, now - began], ["done", 3_600_000]);
    assert.match(updates.find(({ type }) => type === "notice").text, /Waiting until \d\d:\d\d/);
  });

  it("can be cancelled while it waits, and never makes a script wait", async () => {
    const { server, gateway, start, watch, ask } = await chat(systemClock);
    server.script(limited, limited, limited);
    await ask("Go.");
    const run = await start("/continue");
    await watch(run, ({ type }) => type === "notice");
    await gateway.cancel(run.run_id);
    assert.equal((await watch(run)).at(-1).status, "cancelled");
    const { error } = (await ask("/continue", { scripted: true })).at(-1);
    assert.deepEqual([error.kind, error.message.includes("/continue")], ["connectivity", false]);
  });

  it("is offered when an interrupted session is opened, and repeats no call", async () => {
    const { session, acp, server, project } = await palyraHome({
      config: `[approvals]\nenable_full_access = true\ndefault_mode = "full-access"`,
    });
    const first = await session();
    const command = "echo once >> log.txt; sleep 5";
    server.script({ calls: [{ name: "shell", input: { command } }] }, { text: "Checked." });
    void first.prompt("Log it.").catch(() => {});
    await until(() => project.has("log.txt"));
    await first.kill();

    const second = await acp();
    await second.load(first.sessionId);
    await until(() => second.text().includes("Send /continue"));
    assert.deepEqual(await second.prompt("/continue"), { stopReason: "end_turn" });
    assert.match(
      JSON.stringify(server.requests[1].messages),
      /may or may not have taken effect.*go on with their last request/,
    );
    assert.equal(project.read("log.txt"), "once\n");
  });
});
