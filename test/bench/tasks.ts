// `npm run build && npx tsx test/bench/tasks.ts`. Linux only, since it reads memory from /proc. It needs the sandbox.
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { cpus, loadavg } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { call, git, routineHome } from "../features/routines/home.ts";
import { mochaHooks } from "../support/cleanup.ts";

const FILES = 10_000;
const DEPENDENCY_FILES = 40_000;
const DEPENDENCY_MB = 500;
const STARTS = 7;
const LIVE_TASKS = 20;

const { project, server, json, env } = await routineHome({ files: { ".gitignore": "node_modules\n" } });
for (let n = 0; n < FILES; n++) project.write(`src/${n % 400}/${n}.js`, `export const value${n} = ${n};\n`.repeat(100));
const content = Buffer.alloc((DEPENDENCY_MB * 1e6) / DEPENDENCY_FILES, "x");
for (let n = 0; n < DEPENDENCY_FILES; n++) project.write(`node_modules/package-${n % 1000}/${n}.js`, content);
git(project.root, "add", ".");
git(project.root, "-c", "gc.auto=0", "commit", "--quiet", "-m", "Fill");
project.write("src/0/0.js", "// Uncommitted\n");
execFileSync("sync");

const procFile = (pid, name) => {
  try {
    return readFileSync(`/proc/${pid}/${name}`, "utf8");
  } catch {
    return "";
  }
};

/** The background process, and all that it has started. */
function taskProcesses() {
  const all = readdirSync("/proc").filter((name) => /^\d+$/.test(name));
  const found = all.filter(
    (pid) =>
      procFile(pid, "cmdline").includes("tasks\0work") && procFile(pid, "environ").includes(env.PALYRA_STATE_ROOT),
  );
  const parents = new Map(all.map((pid) => [pid, /^PPid:\s+(\d+)/m.exec(procFile(pid, "status"))?.[1]]));
  for (const parent of found) found.push(...all.filter((pid) => parents.get(pid) === parent));
  return found;
}

const mib = (pids) =>
  Math.round(
    pids.reduce((sum, pid) => sum + Number(/^Pss:\s+(\d+)/m.exec(procFile(pid, "smaps_rollup"))?.[1] ?? 0), 0) / 1024,
  );
const start = (prompt) => json(["tasks", "start", "--prompt", prompt, "--mode", "auto"]);

async function untilGone() {
  while (taskProcesses().length > 0) await sleep(200);
}

console.log(`Node ${process.versions.node}, ${cpus().length} cores, load ${loadavg()[0].toFixed(1)}`);
console.log(`${FILES} files, and ${DEPENDENCY_MB} MB of dependencies in ${DEPENDENCY_FILES} files`);
const [returned, asked] = [[], []];
for (let round = 0; round < STARTS; round++) {
  const request = new Promise((resolve) => server.script(() => (resolve(performance.now()), { text: "Done." })));
  const began = performance.now();
  await start("Look around.");
  returned.push(performance.now() - began);
  asked.push((await request) - began);
  // So that each start also has to launch the background process.
  await untilGone();
}
const spread = (values) => {
  const sorted = values.toSorted((a, b) => a - b).map(Math.round);
  return `median ${sorted[sorted.length >> 1]} ms, worst ${sorted.at(-1)} ms`;
};
console.log(`tasks start returns: ${spread(returned)}`);
console.log(`tasks start, to the first model request: ${spread(asked)} (the target is 1500 ms)`);

// Each task runs one command, which opens its sandbox, and then waits for the model.
let [waiting, release] = [0, () => {}];
const released = new Promise((resolve) => (release = () => resolve({ text: "Done." })));
server.script(
  ...Array.from({ length: 2 * LIVE_TASKS }, () => (request) => {
    const last = request.messages.at(-1);
    if (last.role !== "tool")
      return call("shell", { command: "node -p 'fs.statSync(`node_modules/package-1/1.js`).size'" });
    if (!JSON.stringify(last).includes(String(content.length)))
      console.log(`A command failed: ${JSON.stringify(last)}`);
    waiting++;
    return released;
  }),
);
for (let n = 0; n < LIVE_TASKS; n++) await start(`Task ${n}`);
while (waiting < LIVE_TASKS) await sleep(200);
const processes = taskProcesses();
console.log(
  `${LIVE_TASKS} live tasks: ${mib(processes)} MiB in ${processes.length} processes, of which Palyra's own has ${mib(processes.slice(0, 1))} (the target is 400 MiB)`,
);
release();
await untilGone();
await mochaHooks.afterEach();
