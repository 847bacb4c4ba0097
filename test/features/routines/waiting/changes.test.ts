import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { DAY_MS, UNIT_MS } from "../../../../core/base/clock.ts";
import { Store } from "../../../../core/platform/store/store.ts";
import { afterTest } from "../../../support/cleanup.ts";
import { folder } from "../../../support/folder.ts";
import { gatewayOf } from "../../../support/gateway.ts";
import { withoutSandbox } from "../../../support/without-sandbox.ts";
import { clockAt, write } from "../home.ts";
import { waitingHome } from "./home.ts";

const DONE = { text: "Done." };

function storeOf({ env }) {
  const store = new Store(env.PALYRA_STATE_ROOT);
  afterTest(() => store.close());
  return store;
}

describe("while an execution waits", () => {
  it("its request expires, and a scheduler that lacks the key leaves it waiting", async () => {
    const clock = clockAt();
    const user = await waitingHome({ clock, format: "anthropic" });
    user.server.script(write("b.txt", "b\n"));
    const { id } = await user.start({ approval_wait_ms: UNIT_MS.hour });
    clock.advance(DAY_MS);
    const env = Object.fromEntries(Object.entries(user.env).filter(([name]) => !(name in user.server.env)));
    await gatewayOf({ env }, { clock }).call("routines.tick", {});
    assert.equal((await user.own.call("executions.show", { id })).wait.kind, "model");
  });

  it("its clone is deleted, and the patch that it had stored is checked and kept", async () => {
    const user = await waitingHome({ env: withoutSandbox() });
    user.server.script(write("b.txt", "b\n"), DONE);
    const { cwd } = await user.start({ mode: "accept-edits", verify: ["test -f a.txt && test -f b.txt"] });
    rmSync(cwd, { recursive: true });
    const done = await user.decide("allow");
    assert.deepEqual([done.status, done.verification.status, done.patch.files], ["completed", "verified", 1]);
  });

  it("its clone is deleted in the middle of its run, and it says how to go on", async () => {
    const user = await waitingHome();
    user.server.script(write("b.txt", "b\n"), write("c.txt", "c\n"));
    const { clone } = await user.start({ allow: ["edit:b.txt"] });
    rmSync(clone, { recursive: true });
    const { status, reason, patch } = await user.decide("allow");
    assert.deepEqual([status, patch.files], ["failed", 1]);
    assert.match(reason, /^Its clone was deleted while it waited\. Its patch has the changes so far\./);
  });

  it("its routine cannot be given another project, where its actions would then land", async () => {
    const user = await waitingHome();
    user.server.script(write("b.txt", "b\n"));
    await user.start();
    const moving = user.own.call("routines.upsert", { id: "job", workspace: folder({ "x.txt": "" }).root });
    await assert.rejects(moving, /has an execution that is under way in .* palyra routines cancel \w{8}$/);
  });
});

describe("an execution whose process has gone", () => {
  it("keeps its feedback if it was cancelled, continued, and cut off before the new run began", async () => {
    const user = await waitingHome();
    user.server.script(write("b.txt", "b\n"), { text: "As you said." });
    const { id } = await user.startTask("Write b", { mode: "ask" });
    await user.tick();
    await user.own.call("tasks.cancel", { id });
    await user.own.call("tasks.continue", { id, feedback: "Just answer." });
    storeOf(user).run("UPDATE executions SET status = 'running', owner = 'gone'");
    const { status, summary } = await user.finish(id);
    assert.deepEqual([status, summary], ["completed", "As you said."]);
  });

  it("ends as interrupted if version 0.1.0 ran it, since that run cannot be resumed", async () => {
    const user = await waitingHome();
    user.server.script(write("b.txt", "b\n"));
    await user.start();
    const store = storeOf(user);
    store.run("UPDATE runs SET status = 'running', owner = 'gone', can_park = false");
    store.run("UPDATE executions SET status = 'running', owner = 'gone', wait = NULL");
    await user.tick();
    const { status, reason, notes } = await user.latest();
    assert.deepEqual([status, reason, notes], ["interrupted", "The process that ran it ended before it did.", []]);
  });
});
