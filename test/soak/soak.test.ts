import assert from "node:assert/strict";
import { PHASES } from "./landing.ts";
import { soak } from "./soak.ts";

const missedIn = (landed) => PHASES.filter((phase) => landed[phase] < 2);

describe("an agent that is killed at random", () => {
  it("keeps its five promises, after two kills in each phase", async function () {
    // A busy machine makes more kills miss, and each miss is tried again.
    this.timeout(600_000);
    const { landed } = await soak({
      seed: 1,
      isEnough: (tally) => missedIn(tally.landed).length === 0 || tally.kills >= 150,
    });
    assert.deepEqual(missedIn(landed), []);
  });
});
