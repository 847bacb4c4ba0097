// Run `npm run build`, then `npx tsx test/fuzz/run.ts TARGET MINUTES [SEED]`. See docs/fuzzing.md.
import { runInNewContext } from "node:vm";
import fc from "fast-check";
import { mochaHooks } from "../support/cleanup.ts";
import { casesOf, TARGETS } from "./targets.ts";

/** Processor time, which other work on the machine does not add to. */
const SLOW_MS = 2000;
const ROUND_MS = 45_000;

const [target, minutes, firstSeed = String(Date.now() % 1e9)] = process.argv.slice(2);
if (!Object.hasOwn(TARGETS, target) || !(Number(minutes) > 0) || !/^\d+$/.test(firstSeed)) {
  console.error(`Usage: tsx test/fuzz/run.ts ${Object.keys(TARGETS).join("|")} MINUTES [SEED]`);
  process.exit(2);
}

const processorMs = () => (process.cpuUsage().user + process.cpuUsage().system) / 1000;
const findings = new Set();
let seed = Number(firstSeed);
let slowestMs = 0;
let current;

function report(problem, one) {
  const shown = `${problem.slice(0, 1000)}\n${fc.stringify(one).slice(0, 3000)}`;
  if (!findings.has(shown)) console.log(`\nSeed ${seed}: ${shown}`);
  findings.add(shown);
}

/** A slow case is reported as it is, since shrinking it would take as long at every step. */
function checkTimed(check, one) {
  const start = processorMs();
  current = one;
  check(one);
  const spent = processorMs() - start;
  slowestMs = Math.max(slowestMs, spent);
  if (spent > SLOW_MS) report(`it took ${Math.round(spent)} ms`, one);
}

function runRound(property) {
  const { cases, check, isAsync } = property;
  const options = { seed, numRuns: casesOf(property), interruptAfterTimeLimit: ROUND_MS };
  if (isAsync) return fc.check(fc.asyncProperty(cases, check), options);
  const holds = fc.property(cases, (one) => checkTimed(check, one));
  try {
    // Only the timeout of `vm` can stop a regular expression that does not return.
    return runInNewContext("run()", { run: () => fc.check(holds, options) }, { timeout: 2 * ROUND_MS });
  } catch (error) {
    report(error.message, current);
    return { numRuns: 0 };
  }
}

// The ACP library logs each message that it cannot place.
console.error = () => {};
process.on("unhandledRejection", (error) => report(`unhandled: ${error?.stack}`));

const properties = await TARGETS[target]();
const counts = new Map(properties.map(({ name }) => [name, 0]));
const started = performance.now();
for (; performance.now() - started < Number(minutes) * 60_000; seed++) {
  for (const property of properties) {
    const result = await runRound(property);
    counts.set(property.name, counts.get(property.name) + result.numRuns);
    if (result.counterexample) report(`${property.name}: ${result.errorInstance?.stack}`, result.counterexample[0]);
  }
}
await mochaHooks.afterEach();

const seconds = (ms) => `${(ms / 1000).toFixed(1)} s`;
console.log(`\n${target}, seeds ${firstSeed} to ${seed - 1}: ${findings.size} findings`);
console.log(`${seconds(performance.now() - started)}, ${seconds(processorMs())} of processor time in this process`);
if (slowestMs > 0) console.log(`The slowest case took ${Math.round(slowestMs)} ms`);
for (const [name, count] of counts) console.log(String(count).padStart(9), name);
process.exit(findings.size > 0 ? 1 : 0);
