import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DAY_MS, UNIT_MS } from "../../../../core/base/clock.ts";
import { call, clockAt, edit, write } from "../home.ts";
import { waitingHome } from "./home.ts";

describe("an execution that needs an approval", () => {
  it("waits, and goes on in the same run and clone once that is given", async () => {
    const user = await waitingHome();
    const calls = [...write("b.txt", "b\n").calls, ...write("c.txt", "c\n").calls];
    user.server.script({ calls }, { text: "Both written." });
    const parked = await user.start();
    const [approval] = await user.pending();
    assert.equal(parked.status, "waiting");
    assert.equal(Math.round((Date.parse(approval.expires_at) - Date.now()) / DAY_MS), 3);
    assert.deepEqual(parked.wait, {
      kind: "approval",
      reason: `It waits for an approval: ${approval.summary}`,
      since: approval.requested_at,
      until: approval.expires_at,
      approval_id: approval.id,
    });

    assert.equal((await user.decide("allow")).status, "waiting");
    const done = await user.decide("allow");
    assert.deepEqual([done.status, done.summary, done.patch.files, done.wait], ["completed", "Both written.", 2, null]);
    assert.deepEqual([done.run_id, done.clone], [parked.run_id, parked.clone]);
    const [first, second, ...more] = user.server.requests;
    assert.deepEqual(second.messages.slice(0, first.messages.length), first.messages);
    assert.deepEqual(more, []);
  });

  it("keeps a denial, even if a rule would now allow the call", async () => {
    const user = await waitingHome();
    user.server.script(write("b.txt", "b\n"), { text: "I could not." });
    await user.start();
    await user.own.call("routines.upsert", { id: "job", allow: ["edit:b.txt"] });
    const done = await user.decide("deny");
    assert.deepEqual([done.status, done.patch], ["blocked", null]);
  });

  it("does not run an allowed call that a rule has denied since", async () => {
    const user = await waitingHome();
    user.server.script(write("b.txt", "b\n"), { text: "I could not." });
    const { cwd } = await user.start();
    await user.json(["approvals", "rules", "add", "deny", "b.txt", "--kind", "edit"]);
    assert.equal((await user.decide("allow")).status, "blocked");
    assert.equal(existsSync(join(cwd, "b.txt")), false);
  });

  it("does not run an allowed edit whose effect has changed", async () => {
    const user = await waitingHome();
    user.server.script(edit("a.txt", "one", "two"), { text: "It changed." });
    const { cwd } = await user.start();
    writeFileSync(join(cwd, "a.txt"), "zero\none\n");
    await user.decide("allow");
    assert.equal(readFileSync(join(cwd, "a.txt"), "utf8"), "zero\none\n");
    assert.match(JSON.stringify(user.server.requests[1].messages.at(-1)), /What it would do has changed/);
  });

  it("goes on inside the subagent that asked", async () => {
    const user = await waitingHome();
    user.server.script(
      call("delegate", { task: "Write b." }),
      write("b.txt", "b\n"),
      { text: "Wrote b." },
      { text: "All done." },
    );
    await user.start();
    const done = await user.decide("allow");
    assert.deepEqual([done.status, done.summary, done.patch.files], ["completed", "All done.", 1]);
    assert.match(JSON.stringify(user.server.requests[3].messages.at(-1)), /Wrote b\./);
  });

  it("stays cancelled, and closes its approval", async () => {
    const user = await waitingHome();
    user.server.script(write("b.txt", "b\n"));
    const { run_id } = await user.start();
    assert.equal((await user.own.call("runs.cancel", { id: run_id })).status, "cancelled");
    assert.deepEqual([await user.pending(), await user.tick()], [[], []]);
    assert.equal((await user.latest()).status, "interrupted");
  });

  it("lets other events run, and makes one run of the slots that pass, which starts after it", async () => {
    const clock = clockAt("2030-01-01T00:30:00Z");
    const user = await waitingHome({ clock });
    user.server.script(write("b.txt", "b\n"), { text: "Event." }, { text: "First." }, { text: "Slots." });
    await user.create({
      mode: "ask",
      triggers: [{ type: "cron", expression: "0 * * * *", timezone: "UTC" }],
      timeout_ms: 60_000,
    });
    for (let hour = 0; hour < 4; hour++) {
      clock.advance(UNIT_MS.hour);
      await user.tick();
    }
    await user.runNow();
    const statuses = async () => (await user.executions()).map(({ status, summary }) => summary ?? status);
    assert.deepEqual(await statuses(), ["waiting", "pending", "skipped", "skipped", "Event."]);
    await user.decide("allow");
    assert.deepEqual(await statuses(), ["First.", "Slots.", "skipped", "skipped", "Event."]);
  });
});
