// `npm run build && npx tsx test/bench/routines.ts`. Linux only, since it reads the gateway's processor time from /proc.
import { readFileSync } from "node:fs";
import { cpus, loadavg } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { Engine } from "../../core/app/engine.ts";
import { systemClock } from "../../core/base/clock.ts";
import { claim } from "../../core/features/routines/executions/claim.ts";
import { enqueue } from "../../core/features/routines/executions/enqueue.ts";
import { finishExecution } from "../../core/features/routines/executions/finish.ts";
import { createRoutineSession, labelSession } from "../../core/services/sessions/sessions.ts";
import { routineHome } from "../features/routines/home.ts";
import { mochaHooks } from "../support/cleanup.ts";
import { until } from "../support/until.ts";

const ROUTINES = 10_000;
const EXECUTIONS = 5000;
const IDLE_SECONDS = 60;
const STARTS = 20;
const TICKS_PER_SECOND = 100;

const { create, serve, server, own, env, project, executions, tick } = await routineHome();
const ms = (value) => `${value.toFixed(value < 10 ? 1 : 0)} ms`;
const spread = (values) => {
  const sorted = values.toSorted((a, b) => a - b);
  return `median ${ms(sorted[sorted.length >> 1])}, worst ${ms(sorted.at(-1))}`;
};

async function timed(work) {
  const times = [];
  for (let round = 0; round < 20; round++) {
    const start = performance.now();
    await work();
    times.push(performance.now() - start);
  }
  return spread(times);
}

function addHistory(routine) {
  const engine = new Engine(env, systemClock);
  const services = engine.services();
  services.store.transaction(() => {
    for (let index = 0; index < EXECUTIONS; index++) {
      const { id } = enqueue(services, routine, { type: "manual", reason: "History" });
      claim(services, id);
      const fields = { cwd: project.root, project: project.root, mode: "auto", routineId: routine.id };
      labelSession(services.store, createRoutineSession(services, fields), routine.name);
      finishExecution(services, id, { status: "completed" });
    }
  });
  return engine.close();
}

console.log(`Node ${process.versions.node}, ${cpus().length} cores, load ${loadavg()[0].toFixed(1)}`);
const hour = (new Date().getUTCHours() + 12) % 24;
for (let index = 0; index < ROUTINES; index++) {
  await create({
    name: `idle ${index}`,
    triggers: [{ type: "cron", expression: `${index % 60} ${hour} * * *`, timezone: "UTC" }],
  });
}
await addHistory(await create({ name: "old" }));
console.log(`${ROUTINES} routines, and ${EXECUTIONS} finished executions`);
console.log(`sessions.list: ${await timed(() => own.call("sessions.list", { cwd: project.root }))}`);
console.log(`tick: ${await timed(tick)}`);

const { child } = await serve();
const proc = (file) => readFileSync(`/proc/${child.pid}/${file}`, "utf8");
const cpuSeconds = () =>
  proc("stat")
    .split(") ")[1]
    .split(" ")
    .slice(11, 13)
    .reduce((sum, ticks) => sum + ticks / TICKS_PER_SECOND, 0);
// V8 tidies its heap for a while after a start.
await sleep(30_000);
const before = cpuSeconds();
await sleep(IDLE_SECONDS * 1000);
const share = (100 * (cpuSeconds() - before)) / IDLE_SECONDS;
console.log(
  `idle gateway: ${share.toFixed(2)}% of a core, ${Math.round(/VmRSS:\s+(\d+)/.exec(proc("status"))[1] / 1024)} MiB`,
);

const [started, asked] = [[], []];
for (let index = 0; index < STARTS; index++) {
  const due = Date.now() + 1000 + Math.floor(Math.random() * 250);
  server.script(() => (asked.push(Date.now() - due), { text: "Done." }));
  const { id } = await create({
    name: `due ${index}`,
    triggers: [{ type: "cron", expression: new Date(due).toISOString() }],
  });
  await until(() => asked.length > index);
  started.push(Date.parse((await executions({ routine: id }))[0].started_at) - due);
}
console.log(`from due to started: ${spread(started)}`);
console.log(`from due to the model's request, with the clone: ${spread(asked)}`);
await mochaHooks.afterEach();
