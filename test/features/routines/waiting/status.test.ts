import assert from "node:assert/strict";
import { describeOverview } from "../../../../bridge/cli/status.ts";
import { Engine } from "../../../../core/app/engine.ts";
import { callOperation } from "../../../../core/app/operations.ts";
import { DAY_MS, systemClock } from "../../../../core/base/clock.ts";
import { defineReach } from "../../../../core/services/sessions/remote-reach.ts";
import { afterTest } from "../../../support/cleanup.ts";
import { until } from "../../../support/until.ts";
import { call, clockAt, write } from "../home.ts";
import { scriptByPrompt } from "../tasks/home.ts";
import { waitingHome } from "./home.ts";

const SECTIONS = ["needs_you", "waiting", "failed", "ready", "to_review"];
const titlesOf = (overview) => SECTIONS.map((name) => overview[name].items.map(({ title }) => title).sort());

describe("palyra status", () => {
  it("sorts tasks by what they need, within 80 columns and the caller's reach, until each is dealt with", async () => {
    const user = await waitingHome({ config: 'approvals.allow.unsandboxed = ["true"]' });
    const { own, server, startTask } = user;
    const long = `touch ${"long-name ".repeat(30)}`;
    scriptByPrompt(server, {
      Asks: [call("shell", { command: long })],
      Dropped: [call("shell", { command: "touch c" })],
      Fails: [{ status: 400, error: "No such model." }],
      Passes: [write("b.txt", "b\n")],
      Unchecked: [write("c.txt", "c\n")],
    });
    const ids = {};
    for (const prompt of ["Asks", "Dropped", "Fails", "Passes", "Unchecked"])
      ids[prompt] = (await startTask(prompt, { verify: prompt === "Passes" ? ["true"] : [] })).id;
    await user.tick();
    await assert.rejects(own.call("tasks.discard", { id: ids.Dropped }), /waiting.*palyra tasks cancel/);
    const { session_id } = await user.show(ids.Dropped);
    await assert.rejects(own.call("sessions.delete", { id: session_id }), /waiting.*palyra tasks cancel/);
    await own.call("tasks.cancel", { id: ids.Dropped });

    const overview = await own.call("status.show", {});
    assert.deepEqual(titlesOf(overview), [["Asks"], [], ["Fails"], ["Passes"], ["Unchecked"]]);
    const screen = describeOverview(overview);
    assert.ok(Math.max(...screen.split("\n").map(({ length }) => length)) <= 80, screen);
    const asked = (await user.pending())[0].id.slice(0, 8);
    assert.match(screen, new RegExp(`approvals show ${asked}\n +palyra approvals decide ${asked}.*No such model`, "s"));
    const engine = new Engine(user.env, systemClock);
    afterTest(() => engine.close());
    defineReach(engine.services().store);
    const remote = engine.contextOf({ principal: "far", surface: "grpc", access: "viewer", remote: true });
    const seen = await callOperation(remote, "status.show", {});
    assert.deepEqual([titlesOf(seen).flat(), seen.completed], [[], 0]);

    await own.call("tasks.cancel", { id: ids.Asks });
    for (const id of [ids.Fails, ids.Passes, ids.Unchecked]) await own.call("tasks.discard", { id });
    assert.match((await user.cli(["status"])).stdout, /^Nothing needs you.*\nIn the last day: 2 completed\./);
  });

  it("keeps a routine's last failure until a later result, and shows a decided wait as one that goes on", async () => {
    const clock = clockAt();
    const user = await waitingHome({ clock });
    const titles = async () => titlesOf(await user.own.call("status.show", {}));
    user.server.script({ status: 400, error: "No." }, write("b.txt", "b\n"), { text: "Written." });
    await user.start();
    clock.advance(3 * DAY_MS);
    await user.own.call("routines.emit", { name: "go", cwd: user.project.root });
    await user.tick();
    await user.own.call("approvals.decide", { id: (await user.pending())[0].id, decision: "allow" });
    assert.deepEqual(await titles(), [[], ["job"], ["job"], [], []]);
    assert.equal((await user.latest()).reason, "It has its answer. It goes on at the next tick.");
    await user.tick();
    assert.deepEqual(await titles(), [[], [], [], [], ["job"]]);
  });
});

describe("routines run-now, while its execution waits", () => {
  it("says for what, is cancelled for good by Ctrl-C, and returns with --until-waiting", async () => {
    const user = await waitingHome();
    await user.create({ mode: "ask" });
    user.server.script(write("b.txt", "b\n"), write("c.txt", "c\n"));
    const child = user.spawn(["routines", "run-now", "job"]);
    await until(async () => (await user.latest())?.status === "waiting");
    child.kill("SIGINT");
    await child.exited;
    assert.deepEqual([(await user.latest()).status, await user.pending()], ["interrupted", []]);

    const { code, stdout } = await user.cli(["routines", "run-now", "job", "--until-waiting"]);
    assert.deepEqual([code, (await user.latest()).status], [7, "waiting"]);
    assert.match(stdout, /approval: Create c\.txt.*palyra approvals decide/s);
  });
});
