// npm run build && npx tsx test/bench/sandbox.ts [FILES]
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { git, shell } from "../services/approvals/agent.ts";
import { mochaHooks } from "../support/cleanup.ts";
import { palyraHome } from "../support/home.ts";
import { runCalls } from "../support/tool-results.ts";

const FILES = Number(process.argv[2] ?? 2000);
const SECRETS = 10;
const ROUNDS = 10;
const COMMANDS_PER_ROUND = 10;

/** A session in a repository with `FILES` files, ten to a folder, and ten ignored secrets in as many folders. */
async function sessionIn(mode) {
  const sources = Array.from({ length: FILES }, (_, n) => [`src/${Math.floor(n / 10)}/${n}.ts`, `${n}\n`]);
  const secrets = Array.from({ length: SECRETS }, (_, n) => [`src/${n}/.env`, "KEY=hunter2\n"]);
  const count = "cat src/*/.env 2>/dev/null | grep -c hunter2; true";
  const files = { ...Object.fromEntries([...sources, ...secrets]), ".gitignore": ".env\n", "count.sh": count };
  const user = await palyraHome({
    files,
    config: `approvals = { default_mode = "${mode}", enable_full_access = true }`,
  });
  for (const args of [["init"], ["add", "."], ["commit", "-m", "Start"]]) git(user.project.root, ...args);
  const client = await user.session({ permission: "reject-once" });
  // With a plan between them, commands that only read do not run together.
  const apart = ["update_plan", { steps: [{ text: "Measure", status: "in_progress" }] }];
  const run = (...commands) => runCalls(client, user.server, ...commands.flatMap((command) => [shell(command), apart]));
  await sleep(200);
  const start = performance.now();
  const [found] = await run("bash count.sh");
  const first = performance.now() - start;
  assert.equal(found, mode === "auto" ? "0" : String(SECRETS));
  return { run, first };
}

const median = (samples) => samples.toSorted((a, b) => a - b)[samples.length >> 1];

const sessions = { inside: await sessionIn("auto"), outside: await sessionIn("full-access") };
console.log(
  `The first command: ${sessions.inside.first.toFixed(0)} ms inside, ${sessions.outside.first.toFixed(0)} ms outside`,
);
for (const command of ["echo N", "echo N > out.txt"]) {
  const times = { inside: [], outside: [] };
  // In turns, so that a change in the machine's load falls on both.
  for (let round = 0; round < ROUNDS; round++) {
    for (const [name, { run }] of Object.entries(sessions)) {
      const commands = Array.from({ length: COMMANDS_PER_ROUND }, (_, n) => command.replace("N", `${round}.${n}`));
      const start = performance.now();
      await run(...commands);
      times[name].push((performance.now() - start) / COMMANDS_PER_ROUND);
    }
  }
  const [inside, outside] = [median(times.inside), median(times.outside)];
  console.log(
    `${command}: ${inside.toFixed(1)} ms inside, ${outside.toFixed(1)} outside, ${(inside - outside).toFixed(1)} added`,
  );
}
await mochaHooks.afterEach();
