// `npm run build && npx tsx test/bench/interleaving.ts [SEQUENCES] [FIRST_SEED]`
import { interleave } from "../services/workspace/interleaving/sequences.ts";
import { mochaHooks } from "../support/cleanup.ts";

/** Each batch has processes and a store of its own, so that the test's records of them do not pile up. */
const BATCH = 50;

const [count = 5000, first = 0] = process.argv.slice(2).map(Number);
const tally = {};
for (let done = 0; done < count; done += BATCH) {
  const seeds = Array.from({ length: Math.min(BATCH, count - done) }, (_, index) => first + done + index);
  await interleave(seeds, tally)
    .finally(() => mochaHooks.afterEach())
    .catch((error) => {
      console.error(error.message);
      process.exitCode = 1;
      tally.failedBatches = (tally.failedBatches ?? 0) + 1;
    });
  console.error(`${done + seeds.length} of ${count}`);
}
console.log({ sequences: count, first, ...tally, seconds: Math.round(process.uptime()) });
