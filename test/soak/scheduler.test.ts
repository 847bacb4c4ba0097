import assert from "node:assert/strict";
import { Store } from "../../core/platform/store/store.ts";
import { edit, write } from "../features/routines/home.ts";
import { waitingHome } from "../features/routines/waiting/home.ts";
import { afterTest } from "../support/cleanup.ts";
import { until } from "../support/until.ts";
import { missedIn, soakSchedulers } from "./scheduler/soak.ts";

const kills = Number(process.env.PALYRA_TEST_KILLS ?? 1);
const tasksAtOnce = Number(process.env.PALYRA_TEST_TASKS ?? 2);
const seed = Number(process.env.PALYRA_TEST_SEED ?? 1);

function report(tally) {
  if (kills > 1) console.log(JSON.stringify({ seed, seconds: Math.round(process.uptime()), ...tally }));
}

describe("a task whose scheduler is killed", () => {
  it("ends verified, with the same patch and no effect twice, after kills in every kind of step", async function () {
    // A busy machine makes more kills miss, and each miss is tried again.
    this.timeout(600_000 + kills * 20_000);
    const tally = await soakSchedulers({
      seed,
      kills,
      tasksAtOnce,
      onKill: (sofar) => sofar.processes % 10 === 0 && report(sofar),
    });
    report(tally);
    assert.deepEqual(missedIn(tally), []);
  });

  it("goes on at a decision, though its process died after it had asked and before it was parked", async () => {
    const user = await waitingHome();
    user.server.script(write("b.txt", "b\n"), { text: "Done." });
    await user.startTask("Work.", { mode: "ask" });
    await user.tick();
    const store = new Store(user.env.PALYRA_STATE_ROOT);
    afterTest(() => store.close());
    store.run("UPDATE executions SET status = 'running', owner = 'dead', wait = NULL, resume_at = NULL");
    const [{ id }] = await user.pending();
    await user.json(["approvals", "decide", id, "--decision", "allow"]);
    await until(() => store.get("SELECT 1 FROM executions WHERE status = 'completed'"));
    await until(() => !store.get("SELECT 1 FROM task_runners"));
  });

  it("repeats neither the setup nor the merge of a redo, if it died just before its run", async () => {
    const user = await waitingHome();
    user.server.script(edit("a.txt", "one", "two"), { text: "Done." }, { text: "Done." }, { text: "Done." });
    const { id } = await user.runTask("Work.", { setup: `echo ran >> ${user.home.path("setups")}` });
    user.project.write("a.txt", "three\n");
    await user.own.call("tasks.redo", { id });
    const { execution_id } = await user.finish(id);
    const before = await user.own.call("tasks.review", { id: execution_id });
    const store = new Store(user.env.PALYRA_STATE_ROOT);
    afterTest(() => store.close());
    const dead =
      "status = 'running', owner = 'dead', feedback = '', run_id = NULL, session_id = NULL, finished_at = NULL";
    store.run(`UPDATE executions SET ${dead} WHERE id = ?`, execution_id);
    await user.finish(id);
    assert.match(JSON.stringify(before.diff), /<<<<<<</);
    assert.deepEqual((await user.own.call("tasks.review", { id: execution_id })).diff, before.diff);
    assert.deepEqual([user.home.read("setups"), user.server.requests.length], ["ran\nran\n", 4]);
  });
});
