// `npm run build && npx tsx test/bench/waiting.ts [IDLE_SECONDS]`. Linux only, since it reads /proc.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { cpus, loadavg } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { Store } from "../../core/platform/store/store.ts";
import { chatHome } from "../features/channels/chat.ts";
import { routineHome, write } from "../features/routines/home.ts";
import { scriptByPrompt } from "../features/routines/tasks/home.ts";
import { POLLS } from "../features/routines/waiting/polls.ts";
import { mochaHooks } from "../support/cleanup.ts";
import { until } from "../support/until.ts";

const WAITING = 1000;
/** V8 shrinks one gateway's heap now and then, which outweighs the waiting runs. So each figure is a median. */
const PAIRS = 3;
const RESUMES = 7;
const POLLS_TIMED = 50;
const IDLE_SECONDS = Number(process.argv[2] ?? 30);

const spread = (values) => {
  const sorted = values.toSorted((a, b) => a - b).map((value) => value.toFixed(value < 10 ? 1 : 0));
  return `median ${sorted[sorted.length >> 1]} ms, worst ${sorted.at(-1)} ms`;
};

async function userOf(hasChat) {
  const user = await (hasChat ? chatHome("telegram", { settings: { forward_after_ms: 0 } }) : routineHome());
  if (!hasChat) user.served = await user.serve();
  scriptByPrompt(user.server, { Work: [write("b.txt", "b\n")] });
  return Object.assign(user, { store: new Store(user.env.PALYRA_STATE_ROOT), hasChat });
}

/** Gives the execution once it waits for an approval. */
const parked = ({ store }, { id }) =>
  until(() =>
    store.get("SELECT *, wait ->> 'approval_id' AS approval FROM executions WHERE id = ? AND wait NOT NULL", id),
  );
const startTask = async (user) =>
  parked(user, await user.json(["tasks", "start", "--prompt", "Work.", "--mode", "ask"]));

/** Copies all that the store holds of a waiting execution, under new ids. Running each would take minutes. */
function multiply({ store }, { id, routine_id, session_id, run_id, approval, task_id }, times) {
  const tables = {
    routines: `id = '${task_id}'`,
    sessions: `id = '${session_id}'`,
    runs: `id = '${run_id}'`,
    events: `session_id = '${session_id}'`,
    approvals: `run_id = '${run_id}'`,
    executions: `id = '${id}'`,
    channel_questions: `approval_id = '${approval}'`,
    outbox: `id LIKE '${approval}%'`,
  };
  const rows = Object.entries(tables).flatMap(([table, where]) =>
    store
      .all(`SELECT * FROM ${table} WHERE ${where}`)
      .map((row) => [table, JSON.stringify({ ...row, seq: undefined })]),
  );
  const ids = new Set([id, task_id ? routine_id : id, session_id, run_id, approval]);
  store.transaction(() => {
    for (let copy = 0; copy < times; copy++) {
      const renamed = [...ids].map((old) => [old, randomUUID()]);
      for (const [table, text] of rows) {
        const row = JSON.parse(renamed.reduce((all, [old, fresh]) => all.replaceAll(old, fresh), text));
        const places = Object.keys(row).map(() => "?");
        store.run(`INSERT INTO ${table} (${Object.keys(row).join()}) VALUES (${places.join()})`, ...Object.values(row));
      }
    }
  });
}

/** Half are tasks, and half a routine's. Every gateway has run the same two, so that it has loaded the same code. */
async function fill(user, total) {
  await user.create({ mode: "ask" });
  const originals = [await startTask(user), await parked(user, await user.own.call("routines.run_now", { id: "job" }))];
  const sent = "SELECT 1 FROM outbox JOIN channel_questions ON post_id = id WHERE status = 'delivered'";
  if (user.hasChat) await until(() => user.store.all(sent).length === 2);
  for (const original of originals) multiply(user, original, total / 2 - 1);
  assert.equal(user.store.all("SELECT 1 FROM executions WHERE status = 'waiting'").length, total);
}

function usageOf({ served: { child } }) {
  const proc = (file) => readFileSync(`/proc/${child.pid}/${file}`, "utf8");
  const threads = readdirSync(`/proc/${child.pid}/task`).map((thread) =>
    Number.parseInt(proc(`task/${thread}/schedstat`)),
  );
  return {
    seconds: threads.reduce((sum, each) => sum + each) / 1e9,
    mib: /VmRSS:\s+(\d+)/.exec(proc("status"))[1] / 1024,
  };
}

async function timeResumes(user) {
  const times = [];
  for (let round = 0; round < RESUMES; round++) {
    const { approval, run_id } = await startTask(user);
    // So that each decision also has to launch the background process.
    await until(() => !user.store.get("SELECT 1 FROM task_runners"));
    await sleep(Math.random() * 250);
    const { decided_at } = await user.json(["approvals", "decide", approval, "--decision", "allow"]);
    const { at } = await until(() =>
      user.store.get("SELECT at FROM events WHERE run_id = ? AND type = 'tool.started'", run_id),
    );
    times.push(Date.parse(at) - Date.parse(decided_at));
    await until(() => user.store.get("SELECT 1 FROM executions WHERE run_id = ? AND status = 'completed'", run_id));
  }
  return `${spread(times)} (the target is 1000 ms)`;
}

/** In processor time, which other work on the machine disturbs less. */
async function timePoll({ own, project }, poll) {
  for (let round = 0; round < POLLS_TIMED; round++) await poll(own, project.root);
  const start = process.cpuUsage();
  for (let round = 0; round < POLLS_TIMED; round++) await poll(own, project.root);
  const { user, system } = process.cpuUsage(start);
  return ((user + system) / 1000 / POLLS_TIMED).toFixed(2);
}

console.log(`Node ${process.versions.node}, ${cpus().length} cores, load ${loadavg()[0].toFixed(1)}`);
const users = [];
// Also after a failure.
process.on("exit", () => users.forEach(({ served }) => served.child.kill()));
for (const hasChat of [false, true]) {
  for (const total of Array.from({ length: PAIRS }, () => [2, WAITING + 2]).flat()) {
    users.push(await userOf(hasChat));
    await fill(users.at(-1), total);
  }
}
// V8 tidies its heap for a while after a start.
await sleep(IDLE_SECONDS * 1000);
const before = users.map(usageOf);
await sleep(IDLE_SECONDS * 1000);
const idle = users
  .map(usageOf)
  .map(({ seconds, mib }, index) => ({ mib, share: (100 * (seconds - before[index].seconds)) / IDLE_SECONDS }));
for (const [index, name] of ["gateway", "gateway that forwards to a chat"].entries()) {
  const group = idle.slice(2 * PAIRS * index, 2 * PAIRS * (index + 1));
  const median = (field, side) =>
    group.flatMap((usage, place) => (place % 2 === side ? usage[field] : [])).sort((a, b) => a - b)[PAIRS >> 1];
  const change = (field, digits) => `${median(field, 0).toFixed(digits)} to ${median(field, 1).toFixed(digits)}`;
  console.log(
    `${WAITING} more waiting runs take an idle ${name} from ${change("mib", 1)} MiB, and from ${change("share", 2)}% of a core`,
  );
}

const [few, many] = users;
for (const [name, poll] of Object.entries(POLLS)) {
  console.log(`${name}: from ${await timePoll(few, poll)} to ${await timePoll(many, poll)} ms`);
}
console.log(`From a decision to the call's start, with a gateway: ${await timeResumes(many)}`);
many.served.child.kill("SIGTERM");
await many.served.child.exited;
console.log(`The same with none: ${await timeResumes(many)}`);
await until(() => !many.store.get("SELECT 1 FROM task_runners"));
await mochaHooks.afterEach();
