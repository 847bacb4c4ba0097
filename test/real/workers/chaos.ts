import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { isOver, write } from "../../features/routines/home.ts";
import { afterTest } from "../../support/cleanup.ts";
import { folder } from "../../support/folder.ts";
import { until } from "../../support/until.ts";
import { end, farm, shell } from "./farm.ts";

const WORKERS = 4;
const ROUTINES = 16;
const LEASE_SECONDS = 3;

/**
 * Runs `count` executions on four workers, which are killed and frozen at random, as Valkey is restarted empty. Every
 * other execution appends its number to a file outside its clone. It throws unless each ends once, with no effect twice.
 */
export async function chaos({ count, seed, pauseMs }) {
  const { server, redis, own, create, worker, status } = await farm({
    leaseSeconds: LEASE_SECONDS,
    config: "approvals.enable_full_access = true\nroutines.max_restarts = 100",
  });
  const outside = folder({ effects: "" });
  const endings = await receiver();
  server.script(...Array(count * 20).fill((request) => replyTo(request, outside)));
  for (let n = 0; n < ROUTINES; n++) {
    const destinations = [{ type: "webhook", url: endings.url, mode: "always" }];
    await create({
      name: `job-${n}`,
      concurrency: "queue-all",
      mode: "full-access",
      destinations,
    });
  }
  const ids = [];
  for (let n = 0; n < count; n++) {
    ids.push((await own.call("routines.dispatch", { id: `job-${n % ROUTINES}`, payload: { n } })).id);
  }

  const start = () => worker("--max-concurrent-runs", "2");
  const workers = await Promise.all(Array.from({ length: WORKERS }, start));
  const harms = { kill: 0, freeze: 0, restart: 0 };
  const turn = fc.record({ wait: fc.nat(2 * pauseMs), index: fc.nat(WORKERS - 1) });
  const turns = fc.sample(fc.noBias(turn), { seed, numRuns: 10_000 });
  for (const [n, { wait, index }] of turns.entries()) {
    await sleep(wait);
    if (endings.byExecution.size === count) break;
    const harm = ["kill", "restart", "kill", "freeze"][n % 4];
    const { child } = workers[index];
    harms[harm]++;
    if (harm === "restart") await redis.kill().then(() => sleep(200).then(redis.start));
    else if (harm === "kill") workers[index] = await end(workers[index]).then(start);
    else if (child.kill("SIGSTOP")) setTimeout(() => child.kill("SIGCONT"), 2500 * LEASE_SECONDS).unref();
  }
  await until(async () => (await status()).runs === 0);

  const runs = await everything(own, "runs.list");
  const effects = outside.read("effects").split("\n").filter(Boolean).map(Number);
  assert.equal(new Set(effects).size, effects.length, "An effect happened twice.");
  let [resumed, unknown] = [0, 0];
  for (const [n, id] of ids.entries()) {
    const execution = await own.call("executions.show", { id });
    const { status: ending, run_id, patch, deliveries, reason } = execution;
    assert.ok(isOver(execution));
    assert.deepEqual([deliveries.length, [...endings.byExecution.get(id)]], [1, [ending]]);
    const { status: runStatus, events } = await own.call("runs.inspect", { id: run_id });
    const wasCutOff = events.some(({ type, status }) => type === "tool.finished" && status === "interrupted");
    const hasWorked = n % 2 ? wasCutOff || effects.includes(n) : patch?.files === 1;
    assert.deepEqual([ending, runStatus, hasWorked], ["completed", "done", true], reason);
    resumed += Number(events.some(({ type }) => type === "run.resumed"));
    unknown += Number(wasCutOff);
  }
  assert.equal(runs.length, count, "An execution had more than one run.");
  return { ...harms, resumed, unknown, effects: effects.length };
}

function replyTo({ messages }, outside) {
  const n = Number(/"n":(\d+)/.exec(messages[0].parts.join(""))[1]);
  if (messages.some(({ role }) => role === "tool")) return { text: ["It ", "is ", "done."], paceMs: 60 };
  const work = n % 2 ? shell(`echo ${n} >> ${outside.path("effects")}; sleep 0.2`) : write(`${n}.txt`, "new\n");
  return { text: ["Let ", "me ", "see."], paceMs: 60, ...work };
}

/** A destination that keeps, by execution, each status that it is told of. */
async function receiver() {
  const byExecution = new Map();
  const server = createServer((request, response) => {
    void json(request).then(({ data: { id, status } }) => {
      byExecution.set(id, new Set(byExecution.get(id)).add(status));
      response.end();
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  afterTest(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, byExecution };
}

async function everything(own, name, after) {
  const { items, next } = await own.call(name, { limit: 1000, after });
  return next ? [...items, ...(await everything(own, name, next))] : items;
}
