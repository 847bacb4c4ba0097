import assert from "node:assert/strict";
import { editorWindow } from "../extension/window.ts";
import { updatesUntil } from "../support/gateway.ts";
import { until } from "../support/until.ts";
import { cable, remoteAt, say, shell, textOf, withServer } from "./serving.ts";

const COUNT = shell("echo ran >> count");
const WORDS = Array.from({ length: 60 }, (_, index) => `${index} `);
const pending = (gateway) => until(async () => (await gateway.call("approvals.list", { pending: true })).items[0]);
const statusOf = async (gateway) => (await gateway.call("runs.list", {})).items[0].status;

/** Starts a run, and gathers what one watch of it is shown. */
async function watched(gateway, { project, server }, ...replies) {
  const { id } = await gateway.call("sessions.open", { cwd: project.root });
  server.script(...replies);
  const { cursor } = await gateway.startRun({ session_id: id, prompt: say("Go.") });
  const seen = [];
  const ended = updatesUntil(gateway, id, cursor, (update) => seen.push(update) && update.type === "run.finished");
  return { id, seen, ended };
}

describe("a gateway's run", () => {
  it("outlives a killed editor, and another one picks it up at its open approval", async () => {
    const user = await withServer();
    const args = ["--gateway", user.url];
    const first = await user.session({ args });
    user.server.script({ text: WORDS, paceMs: 10, ...COUNT }, { text: "Done." });
    void first.prompt("Go.");
    await until(() => first.text().includes("3 "));
    await first.kill();
    assert.match(first.text(), /Runs go on in the gateway at/);
    await pending(user.own);

    const second = await user.acp({ args });
    await second.load(first.sessionId);
    await second.permissionRequest();
    await second.kill();
    const third = await user.acp({ args, permission: "allow-once" });
    await third.load(first.sessionId);
    await until(() => third.text().endsWith("Done."));
    assert.deepEqual([third.text(), user.project.read("count")], [`${WORDS.join("")}Done.`, "ran\n"]);
  });

  it("can be stopped by an editor that did not start it", async () => {
    const user = await withServer();
    const { id, seen, ended } = await watched(user.remote, user, { text: "Half", hang: true });
    await until(() => textOf(seen));
    const editor = await user.acp({ args: ["--gateway", user.url] });
    await editor.load(id);
    editor.cancel();
    assert.equal((await ended).at(-1).status, "cancelled");
  });

  it("outlives the terminal of agent run, and ends at its Ctrl-C", async () => {
    const user = await withServer();
    for (const [signal, status] of [
      ["SIGHUP", "running"],
      ["SIGINT", "cancelled"],
    ]) {
      user.server.script({ text: "Half", hang: true });
      const child = user.start(["agent", "run", "--prompt", "Go.", "--ndjson", "--gateway", user.url]);
      child.stdin.end();
      let printed = "";
      child.stdout.on("data", (text) => (printed += text));
      await until(() => printed.includes("Half"));
      child.kill(signal);
      await child.exited;
      assert.equal(await statusOf(user.own), status);
    }
  });

  it("is shown with no gap or repeat when the connection is cut in mid-reply and at an approval", async () => {
    const user = await withServer();
    const { url, cut } = await cable(user.url);
    const remote = remoteAt(url, user.token);
    const { seen, ended } = await watched(remote, user, { text: WORDS, paceMs: 10, ...COUNT }, { text: "Done." });
    await until(() => textOf(seen).includes("3 "));
    cut();
    await until(() => seen.at(-1).type === "approval.requested");
    cut();
    await remote.call("approvals.decide", { id: (await pending(remote)).id, decision: "allow" });
    assert.equal(textOf(await ended), `${WORDS.join("")}Done.`);
    const numbers = seen.flatMap(({ seq }) => seq ?? []);
    assert.deepEqual([numbers, user.project.read("count")], [[...new Set(numbers)], "ran\n"]);
  });

  it("reports a decision as made when only the reply to it was lost, but not one that lost to another", async () => {
    const user = await withServer();
    const { url, cut, deafen } = await cable(user.url);
    const remote = remoteAt(url, user.token);
    const { ended } = await watched(user.remote, user, COUNT, { text: "Done." });
    const { id } = await pending(remote);
    const changes = [];
    remote.link.onChange((isConnected) => changes.push(isConnected));
    deafen();
    const allowed = remote.call("approvals.decide", { id, decision: "allow" });
    await ended;
    const refused = assert.rejects(remote.call("approvals.decide", { id, decision: "deny" }), /already allowed/);
    await user.remote.call("runs.list", {});
    cut();
    await refused;
    assert.deepEqual([(await allowed).status, user.project.read("count")], ["allowed", "ran\n"]);
    assert.deepEqual(changes, [false, true]);
  });

  it("announces an outage once, though a watch's reader learns of it only when it is over", async () => {
    const user = await withServer();
    const { remote } = user;
    const changes = [];
    remote.link.onChange((isConnected) => changes.push(isConnected));
    const { id, ended } = await watched(user.own, user, { text: "First." });
    await ended;
    const updates = remote.watch({ session_id: id, follow: true }, new AbortController().signal);
    while ((await updates.next()).value.type !== "run.finished");

    user.served.child.kill("SIGKILL");
    await user.served.child.exited;
    const listed = remote.call("runs.list", {});
    await until(() => changes.length);
    await user.restart();
    await listed;
    user.server.script({ text: "Second." });
    await remote.startRun({ session_id: id, prompt: say("Again.") });
    while ((await updates.next()).value.type !== "run.finished");
    assert.deepEqual(changes, [false, true]);
  });

  it("is shown as running by a reloaded extension, which can answer, steer and stop it", async () => {
    const user = await withServer();
    const home = { ...user, env: { ...user.env, PALYRA_GATEWAY: user.url } };
    const memory = {};
    const first = editorWindow(home, { memory });
    user.server.script(COUNT, { text: "Half", hang: true });
    await first.send("Go.");
    await first.card();
    await first.agent.stop();

    const second = editorWindow(home, { memory });
    await second.card();
    await second.reaches("running");
    await second.send("Be brief.");
    await user.remote.call("approvals.decide", { id: (await pending(user.remote)).id, decision: "allow" });
    await until(() => second.lines().includes("answer: Half"));
    assert.match(JSON.stringify(user.server.requests[1].messages), /Be brief/);
    assert.deepEqual(
      second.items("user").map(({ text }) => text),
      ["Go.", "Be brief."],
    );
    await second.chat.session(memory.last.id).stop();
    await second.reaches("ready");
    assert.equal(await statusOf(user.remote), "cancelled");
  });

  const moments = {
    "in mid-reply": [{ text: "Half", hang: true }, "delta", "Half", false],
    "with an approval open": [COUNT, "approval.requested", "", false],
    "while a command runs": [shell("echo ran >> count; echo on; sleep 60"), "delta", "on\n", true],
  };
  for (const [moment, [reply, sign, shown, isAllowed]] of Object.entries(moments)) {
    it(`keeps what was shown and repeats no tool when the gateway is killed ${moment}`, async () => {
      const user = await withServer();
      const { remote, project } = user;
      const { id, seen, ended } = await watched(remote, user, reply, { text: "Back." });
      if (isAllowed) await remote.call("approvals.decide", { id: (await pending(remote)).id, decision: "allow" });
      await until(() => seen.some(({ type }) => type === sign));
      user.served.child.kill("SIGKILL");
      await user.served.child.exited;
      await user.restart();

      assert.deepEqual([(await ended).at(-1).status, textOf(seen)], ["interrupted", shown]);
      const { cursor } = await remote.startRun({ session_id: id, prompt: say("Go on.") });
      await updatesUntil(remote, id, cursor);
      assert.equal(textOf(await updatesUntil(remote, id, { seq: 0, offset: 0 })), shown);
      assert.equal(project.has("count") && project.read("count"), isAllowed && "ran\n");
    });
  }

  it("ends although a watcher never reads, which later gets all of it", async () => {
    const user = await withServer();
    const text = Array.from({ length: 400 }, () => "x".repeat(10_000));
    const { id } = await user.remote.call("sessions.open", { cwd: user.project.root });
    const slow = user.remote.watch(
      { session_id: id, after: { seq: 0, offset: 0 }, follow: true },
      new AbortController().signal,
    );
    user.server.script({ text, paceMs: 1 });
    await Promise.all([slow.next(), user.remote.startRun({ session_id: id, prompt: say("Go.") })]);
    await until(async () => (await statusOf(user.remote)) === "done");
    const late = [];
    for await (const update of slow) if (late.push(update) && update.type === "run.finished") break;
    assert.equal(textOf(late).length, 4_000_000);
  });
});

describe("SIGTERM", () => {
  it("lets a run finish, starts no other, and fails the health check meanwhile", async () => {
    const user = await withServer();
    const { remote, served } = user;
    const { ended } = await watched(remote, user, COUNT, { text: "Done." });
    const { id } = await pending(remote);
    const other = await remote.call("sessions.open", { cwd: user.project.root });
    served.child.kill("SIGTERM");
    await until(async () => (await fetch(`${served.http_url}/healthz`)).status === 503);
    await assert.rejects(remote.startRun({ session_id: other.id, prompt: say("Go.") }), /shutting down/);
    await remote.call("approvals.decide", { id, decision: "allow" });
    assert.equal((await ended).at(-1).status, "done");
    assert.deepEqual(await served.child.exited, [0, null]);
  });

  it("interrupts what outlasts the drain, as gateway stop does", async () => {
    const user = await withServer({ args: ["--drain", "50ms"] });
    const { seen, ended } = await watched(user.remote, user, { text: "Half", hang: true });
    await until(() => textOf(seen));
    assert.equal((await user.cli(["gateway", "stop"])).code, 0);
    assert.equal((await ended).at(-1).status, "interrupted");
    assert.equal((await user.cli(["gateway", "status"])).code, 4);
  });
});
