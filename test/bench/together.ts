// npm run build && npx tsx test/bench/together.ts
import assert from "node:assert/strict";
import { git, shell } from "../services/approvals/agent.ts";
import { mochaHooks } from "../support/cleanup.ts";
import { palyraHome } from "../support/home.ts";
import { runCalls } from "../support/tool-results.ts";

const NAMES = "abcdef".split("");
const ROUNDS = 7;

for (const mode of ["ask", "auto"]) {
  const files = Object.fromEntries(NAMES.map((name) => [name, name]));
  const user = await palyraHome({ files, config: `approvals = { default_mode = "${mode}" }` });
  for (const args of [["init"], ["add", "."], ["commit", "-m", "Start"]]) git(user.project.root, ...args);
  const client = await user.session({ permission: "reject-once" });
  const times = [];
  for (let round = 0; round <= ROUNDS; round++) {
    const start = performance.now();
    const results = await runCalls(client, user.server, ...NAMES.map((name) => shell(`sleep 1; cat ${name}`)));
    times.push(Math.round(performance.now() - start));
    assert.deepEqual(results, NAMES);
  }
  const [first, ...later] = times;
  later.sort((a, b) => a - b);
  console.log(
    `${mode}: ${later[ROUNDS >> 1]} ms (${later[0]} to ${later.at(-1)}), and ${first} ms for the first prompt`,
  );
  await mochaHooks.afterEach();
}
