import assert from "node:assert/strict";
import { gatewayOf, updatesUntil } from "../../support/gateway.ts";
import { palyraHome } from "../../support/home.ts";
import { until } from "../../support/until.ts";

const say = (text) => [{ type: "text", text }];
const textOf = (updates) => updates.map((update) => (update.type === "delta" ? update.text : "")).join("");

async function started(...replies) {
  const user = await palyraHome({ files: { "a.txt": "alpha" } });
  const gateway = gatewayOf(user);
  const { id } = await gateway.call("sessions.open", { cwd: user.project.root });
  user.server.script(...replies);
  return { user, gateway, id, ...(await gateway.startRun({ session_id: id, prompt: say("Go.") })) };
}

describe("the gateway", () => {
  it("lets another gateway steer a run, even one that is giving its last reply", async () => {
    let release;
    const held = () => new Promise((resolve) => (release = () => resolve({ text: "First." })));
    const { user, gateway, id, cursor, run_id } = await started(held, { text: "Second." });
    await until(() => release);
    await gatewayOf(user).steer(run_id, say("Also this."));
    release();
    assert.equal(textOf(await updatesUntil(gateway, id, cursor)), "First.Second.");
    assert.deepEqual(user.server.requests[1].messages.at(-1).parts, ["Also this."]);
    await assert.rejects(gateway.steer(run_id, say("Late.")), { kind: "precondition" });
  });

  it("lets another gateway cancel a run, and keeps a message that came too late", async () => {
    const { user, gateway, id, cursor, run_id } = await started({ text: "Half", hang: true });
    await updatesUntil(gateway, id, cursor, (update) => update.type === "delta");
    const other = gatewayOf(user);
    await other.steer(run_id, say("Unread."));
    await other.cancel(run_id);
    const [message, finished] = (await updatesUntil(gateway, id, cursor)).slice(-2);
    assert.deepEqual([message.prompt, finished.status], [say("Unread."), "cancelled"]);
  });

  it("searches for every word of a query, and refuses one with too many", async () => {
    const { gateway, id, cursor } = await started({ text: "Done." });
    await updatesUntil(gateway, id, cursor);
    const query = (words, last) => ({ query: "Done ".repeat(words - 1) + last });
    assert.equal((await gateway.call("sessions.search", query(32, "Go"))).items.length, 1);
    assert.equal((await gateway.call("sessions.search", query(32, "absent"))).items.length, 0);
    const refusal = { kind: "invalid", message: "A search can have 32 words, and this one has 33. Leave some out." };
    await assert.rejects(gateway.call("sessions.search", query(33, "absent")), refusal);
    await assert.rejects(gateway.call("runs.list", query(33, "absent")), refusal);
  });

  it("checks an operation's access level, name and input", async () => {
    const user = await palyraHome({ format: null });
    const viewer = gatewayOf(user, { access: "viewer" });
    assert.deepEqual(await viewer.call("sessions.list", {}), { items: [], next: null });
    await assert.rejects(viewer.call("sessions.open", { cwd: user.project.root }), { kind: "denied" });
    await assert.rejects(viewer.call("sessions.list", { limit: 0 }), { kind: "invalid" });
    await assert.rejects(viewer.call("constructor.name", {}), { kind: "unsupported" });
  });

  it("stops listing a session that was never used, after an hour", async () => {
    const user = await palyraHome({ format: null });
    let now = Date.UTC(2027, 0, 1);
    const gateway = gatewayOf(user, { clock: { now: () => now } });
    await gateway.call("sessions.open", { cwd: user.project.root });
    await gateway.call("sessions.open", { cwd: user.project.root, key: "named" });
    now += 3_600_001;
    assert.deepEqual(
      (await gateway.call("sessions.list", {})).items.map((item) => item.key),
      ["named"],
    );
  });
});
