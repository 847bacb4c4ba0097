// `npm run build && npx tsx test/bench/workers.ts`, with valkey-server on PATH. Linux only, since it reads /proc.
import { readFileSync } from "node:fs";
import { cpus, loadavg } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { write } from "../features/routines/home.ts";
import { farm } from "../real/workers/farm.ts";
import { mochaHooks } from "../support/cleanup.ts";

const SLOTS = 4;
const ROUNDS = 4;
const STEP_MS = 2000;
const MS_PER_TICK = 10;

/** In milliseconds: the process's own processor time, and that of the programs that it has run. */
function processorOf({ child }) {
  const fields = readFileSync(`/proc/${child.pid}/stat`, "utf8").split(") ")[1].split(" ").map(Number);
  return { own: (fields[11] + fields[12]) * MS_PER_TICK, children: (fields[13] + fields[14]) * MS_PER_TICK };
}

/** Each run has `steps` replies of `STEP_MS`, each in `chunks` pieces. All but the last write a file. */
async function measure({ workers: count, steps, chunks, stepMs = STEP_MS, rounds = ROUNDS }) {
  const { server, own, served, create, worker, dispatch, status } = await farm({ leaseSeconds: 30 });
  const reply = async ({ messages }) => {
    const step = messages.filter(({ role }) => role === "tool").length + 1;
    if (chunks === 1) await sleep(stepMs);
    const paceMs = chunks > 1 ? stepMs / chunks : 0;
    return { text: Array(chunks).fill("word "), paceMs, ...(step < steps && write(`${step}.txt`, "new\n")) };
  };
  const slots = count * SLOTS;
  server.script(...Array(slots * (rounds + 1) * steps).fill(reply));
  const workers = await Promise.all(Array.from({ length: count }, () => worker()));
  const names = Array.from({ length: slots * rounds }, (_, n) => `job-${n}`);
  for (const name of names) await create({ name });
  const runAll = async (some) => {
    for (const name of some) await dispatch(name);
    for (let left = 1; left > 0; await sleep(50)) {
      const { running, waiting } = await own.call("routines.status", {});
      left = running + waiting;
    }
  };
  await runAll(names.slice(0, slots));

  const [before, workersBefore, start] = [processorOf(served), workers.map(processorOf), performance.now()];
  await runAll(names);
  const seconds = (performance.now() - start) / 1000;
  const after = processorOf(served);
  const onWorkers = workers
    .map(processorOf)
    .reduce(
      (sum, { own: ms, children }, n) => sum + ms + children - workersBefore[n].own - workersBefore[n].children,
      0,
    );
  const { items } = await own.call("runs.list", { limit: names.length });
  if (items.some((run) => run.status !== "done") || (await status()).queue.quarantined)
    throw new Error("A run failed.");
  const { events } = await own.call("runs.inspect", { id: items[0].id });
  const memory = Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${served.child.pid}/status`, "utf8"))[1]) / 1024;
  await mochaHooks.afterEach();
  const each = (ms) => ms / names.length;
  return {
    runsPerSecond: names.length / seconds,
    events: events.length,
    gatewayMs: each(after.own - before.own),
    gitMs: each(after.children - before.children),
    workerMs: each(onWorkers),
    gatewayMiB: memory,
  };
}

const show = (label, figures) => {
  console.log(label, ...Object.entries(figures).map(([name, value]) => `${name}=${Number(value.toFixed(2))}`));
  return figures;
};

console.log(`${cpus().length} cores, load ${loadavg()[0].toFixed(2)}, Node ${process.versions.node}`);
let plain;
for (const workers of [1, 2, 4]) plain = show(`${workers} workers:`, await measure({ workers, steps: 2, chunks: 1 }));
const long = show("20 steps:", await measure({ workers: 4, steps: 20, chunks: 1, stepMs: 500, rounds: 2 }));
const streamed = show("200 chunks:", await measure({ workers: 4, steps: 2, chunks: 100, stepMs: 4000, rounds: 2 }));
const perEvent = (long.gatewayMs - plain.gatewayMs) / (long.events - plain.events);
show("The gateway's milliseconds:", {
  perEvent,
  perChunk: (streamed.gatewayMs - plain.gatewayMs) / 198,
  perRun: plain.gatewayMs - perEvent * plain.events,
});
