import { FURTHER_STEPS, killWorkers, STEPS } from "./workers/kills.ts";

const kills = Number(process.env.PALYRA_TEST_KILLS ?? 0);
const seed = Number(process.env.PALYRA_TEST_SEED ?? 1);
const VICTIMS = ["worker", "gateway"];

describe("a task whose worker or gateway is killed", () => {
  it("ends verified, with the same patch and no effect twice, after kills in every kind of step", async function () {
    this.timeout(300_000 + kills * 20_000);
    // The short version has one victim for each step, and the seed says which.
    const aims = kills
      ? [...STEPS, ...FURTHER_STEPS].flatMap((step) => VICTIMS.map((victim) => `${victim} ${step}`))
      : STEPS.map((step, index) => `${VICTIMS[(seed + index + 1) % 2]} ${step}`);
    await killWorkers({
      seed,
      kills,
      aims,
      onTask: (tally) => kills && console.log(JSON.stringify({ seed, ...tally })),
    });
  });
});
