// `npm run build && npx tsx test/bench/soak.ts [KILLS] [SEED]`
import assert from "node:assert/strict";
import { PHASES } from "../soak/landing.ts";
import { soak } from "../soak/soak.ts";
import { mochaHooks } from "../support/cleanup.ts";

const [count = 1000, seed = 1] = process.argv.slice(2).map(Number);
let reported = 0;

function isEnough({ kills, landed }) {
  if (kills >= reported + 25) console.error((reported = kills), JSON.stringify(landed));
  return kills >= count;
}

const { kills, landed } = await soak({ seed, isEnough }).finally(() => mochaHooks.afterEach());
console.log({ seed, kills, landed, seconds: Math.round(process.uptime()) });
for (const phase of PHASES) assert.ok(landed[phase] >= Math.floor(count / 12), `Too few kills landed in: ${phase}`);
