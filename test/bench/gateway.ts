// `npm run build && npx tsx test/bench/gateway.ts`. Linux only, since it reads the gateway's peak memory from /proc.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { cpus, loadavg } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { say, withServer } from "../app/serving.ts";
import { mochaHooks } from "../support/cleanup.ts";
import { updatesUntil } from "../support/gateway.ts";

const CHUNKS = 300;
const PACE_MS = 50;

/** A model whose every chunk is the time at which it was sent. No reply starts before `runs` have asked. */
async function clockModel(runs) {
  let arrived = 0;
  let start;
  const allArrived = new Promise((resolve) => (start = resolve));
  async function reply(request, response) {
    request.resume();
    if (++arrived === runs) start();
    await allArrived;
    await sleep(Math.random() * PACE_MS);
    const send = (choice) => response.write(`data: ${JSON.stringify({ choices: [{ index: 0, ...choice }] })}\n\n`);
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (let chunk = 0; chunk < CHUNKS; chunk++) {
      send({ delta: { content: `${performance.now().toFixed(1)} ` } });
      await sleep(PACE_MS);
    }
    send({ delta: {}, finish_reason: "stop" });
    response.end("data: [DONE]\n\n");
  }
  const server = createServer({ noDelay: true }, (request, response) => void reply(request, response));
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server;
}

async function measure(runs) {
  const model = await clockModel(runs);
  const env = { PALYRA_MODEL: "openai/clock", OPENAI_BASE_URL: `http://127.0.0.1:${model.address().port}/v1` };
  const { remote, project, served } = await withServer({ format: null, env });
  const delays = [];
  async function run() {
    const { id } = await remote.call("sessions.open", { cwd: project.root });
    const { cursor } = await remote.startRun({ session_id: id, prompt: say("Go.") });
    await updatesUntil(remote, id, cursor, ({ type, text }) => {
      if (type === "delta") for (const sent of text.trim().split(" ")) delays.push(performance.now() - Number(sent));
      return type === "run.finished";
    });
  }
  await Promise.all(Array.from({ length: runs }, run));
  const peakKib = Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${served.child.pid}/status`, "utf8"))[1]);
  await mochaHooks.afterEach();
  model.close();

  delays.sort((a, b) => a - b);
  const at = (share) => `${delays[Math.floor(delays.length * share)].toFixed(1)} ms`;
  const chunks = `${delays.length} of ${runs * CHUNKS} chunks`;
  console.log(`${runs} runs: ${chunks}, p50 ${at(0.5)}, p99 ${at(0.99)}, peak ${Math.round(peakKib / 1024)} MiB`);
}

console.log(`Node ${process.versions.node}, ${cpus().length} cores, load ${loadavg()[0].toFixed(1)}`);
for (const runs of [20, 200]) await measure(runs);
