import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gatewayOf } from "../../../support/gateway.ts";
import { call, edit, heldReply, write } from "../home.ts";
import { waitingHome } from "./home.ts";

const DONE = { text: "Done." };
const ASK = call("ask_user", { question: "Go on?" });
const lastSaid = ({ server }) => server.requests.at(-1).messages.at(-1).text;

describe("a resumed execution", () => {
  it("is told once which of its background commands were stopped", async () => {
    const user = await waitingHome();
    const start = (command) => ({ name: "shell", input: { command, background: true } });
    const calls = [start("sleep 600"), start("sleep 601"), { name: "background", input: { id: 2, stop: true } }];
    user.server.script({ calls }, ASK, ASK, DONE);
    await user.start({ allow: ["sleep *"] });
    await user.decide("allow", { reason: "Yes" });
    assert.match(lastSaid(user), /background commands were stopped.*:\n- sleep 600\n<\/context>$/);
    await user.decide("allow", { reason: "Yes" });
    assert.equal(lastSaid(user), "Yes");
  });

  it("is told of them after a kill too", async () => {
    const user = await waitingHome();
    const held = heldReply();
    user.server.script(call("shell", { command: "sleep 600", background: true }), held.reply, DONE);
    const { id } = await user.startTask("Serve", { allow: ["sleep *"] });
    const scheduler = user.spawn(["routines", "tick"]);
    await held.asked;
    scheduler.kill("SIGKILL");
    await scheduler.exited;
    assert.equal((await user.finish(id)).status, "completed");
    assert.match(lastSaid(user), /background commands were stopped.*:\n- sleep 600\n<\/context>$/);
  });

  it("applies a merged edit that was allowed while it waited", async () => {
    // It changes the file once, between an edit's plan and its writing.
    const hook = "if [ -e race ]; then rm race; echo 6 >> a.txt; fi";
    const config = `hooks.before_tool = [{ command = "${hook}" }]`;
    const user = await waitingHome({ files: { "a.txt": "1\n2\n3\n4\n5\n" }, config });
    user.server.script(edit("a.txt", "1", "one"), DONE);
    const { cwd } = await user.start();
    writeFileSync(join(cwd, "race"), "");
    assert.equal((await user.decide("allow")).status, "waiting");
    assert.equal((await user.decide("allow")).status, "completed");
    assert.equal(readFileSync(join(cwd, "a.txt"), "utf8"), "one\n2\n3\n4\n5\n6\n");
    assert.match(lastSaid(user), /The merged edit's result:\n.*a\.txt/);
  });

  it("waits for a process that has its model's key", async () => {
    const user = await waitingHome({ format: "anthropic" });
    user.server.script(write("b.txt", "b\n"), DONE);
    const { id } = await user.startTask("Write b", { mode: "ask" });
    await user.tick();
    const keyless = Object.fromEntries(Object.entries(user.env).filter(([name]) => !(name in user.server.env)));
    const other = gatewayOf({ env: keyless });
    await other.call("approvals.decide", { id: (await user.pending())[0].id, decision: "allow" });
    await other.call("routines.tick", {});
    const { status, wait } = await other.call("tasks.show", { id });
    assert.deepEqual([status, wait.kind, wait.command], ["waiting", "model", "palyra tasks list"]);
    assert.match(wait.reason, /needs an API key\. Set \w+ in/);
    assert.deepEqual((await other.call("routines.tick", {})).items, []);

    const done = await user.finish(id);
    assert.deepEqual([done.status, done.patch.files], ["completed", 1]);
  });
});
