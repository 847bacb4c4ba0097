// `npm run build && npx tsx test/bench/chaos.ts [EXECUTIONS] [SEED]`, with valkey-server on PATH.
import { chaos } from "../real/workers/chaos.ts";
import { mochaHooks } from "../support/cleanup.ts";

const [count = 1000, seed = 1] = process.argv.slice(2).map(Number);
console.log(await chaos({ count, seed, pauseMs: 2500 }).finally(() => mochaHooks.afterEach()));
