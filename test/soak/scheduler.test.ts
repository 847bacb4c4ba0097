import assert from "node:assert/strict";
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
});
