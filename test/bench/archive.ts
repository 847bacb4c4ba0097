// `npm run build && npx tsx test/bench/archive.ts`, with Postgres's programs on PATH.
import { cpus, loadavg } from "node:os";
import { answered, asked, seeder } from "../features/archive/seed.ts";
import { postgresServer } from "../real/postgres.ts";
import { mochaHooks } from "../support/cleanup.ts";
import { palyraHome } from "../support/home.ts";

const RUNS = 5000;
const RUNS_PER_SESSION = 5;

const words = (count) => Array.from({ length: count }, () => Math.random().toString(36).slice(2, 9)).join(" ");
const step = (call_id) => [
  answered(words(30)),
  { type: "tool.proposed", call_id, name: "read_file", input: { path: "a.ts" }, title: "Read a.ts" },
  { type: "tool.started", call_id },
  { type: "tool.finished", call_id, status: "completed", output: words(200) },
];

const postgres = await postgresServer();
try {
  const db = await postgres.database();
  const user = await palyraHome({ format: null, env: { PALYRA_POSTGRES_DSN: db.dsn } });
  const seed = seeder(user);
  for (let index = 0, sessionId; index < RUNS; index++) {
    const events = [asked(words(20)), ...["a", "b", "c", "d"].flatMap(step), answered(words(60))];
    if (index % RUNS_PER_SESSION === 0) sessionId = undefined;
    ({ sessionId } = seed.run(events, { sessionId, model: "anthropic/claude-sonnet-4-5" }));
  }
  const { events, bytes } = seed.store.get("SELECT count(*) AS events, avg(length(data)) AS bytes FROM events");
  const [[version]] = await db.rows("SHOW server_version");
  console.log(
    `Node ${process.versions.node}, Postgres ${version}, ${cpus().length} cores, load ${loadavg()[0].toFixed(1)}`,
  );
  console.log(`${RUNS} runs, ${events} events of ${Math.round(bytes)} bytes on average`);

  for (const command of ["db archive", "db archive", "reproject", "runs gc --older-than 0s"]) {
    const start = performance.now();
    const { stdout, stderr } = await user.cli(command.split(" "));
    const seconds = (performance.now() - start) / 1000;
    console.log(
      `${command}: ${seconds.toFixed(1)} s, ${Math.round(events / seconds)} events/s. ${(stdout + stderr).trim()}`,
    );
  }
} finally {
  await mochaHooks.afterEach();
  await postgres.remove();
}
