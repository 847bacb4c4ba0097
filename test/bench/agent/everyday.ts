import { setTimeout as sleep } from "node:timers/promises";
import { answeredAt, benchHome, leave, median, memoryOf, nextChunk, timed } from "./meter.ts";

/** What an editor's user waits for, each as the median of `rounds` processes. */
export async function everyday(rounds) {
  const user = await benchHome();
  const samples = [];
  for (let round = 0; round < rounds; round++) samples.push(await oneProcess(user));
  return Object.fromEntries(Object.keys(samples[0]).map((name) => [name, median(samples.map((one) => one[name]))]));
}

async function oneProcess({ server, session }) {
  const spawned = performance.now();
  const client = await session();
  const ready = performance.now() - spawned;
  const first = (await answeredAt(client, server)) - spawned;
  const bytes = Number(server.requests.at(-1).headers["content-length"]);
  await sleep(1000);
  const idle = memoryOf(client, "VmRSS");

  const warm = [];
  for (let turn = 0; turn < 5; turn++) {
    await sleep(200);
    const start = performance.now();
    warm.push((await answeredAt(client, server)) - start);
  }

  server.script({ text: "Wait", hang: true });
  const [begun, hanging] = [nextChunk(client), client.prompt("Hang")];
  await begun;
  const cancel = await timed(() => (client.cancel(), hanging));
  server.script({ text: Array(20_000).fill("word ") });
  const stream = await timed(() => client.prompt("Stream"));
  const peak = memoryOf(client, "VmHWM");
  await leave(client);
  return {
    "Spawn to session/new, ms": ready,
    "Spawn to the first answer, ms": first,
    "Warm prompt to the first chunk, ms": median(warm),
    "Cancel, ms": cancel,
    "A stream of 20,000 deltas, ms": stream,
    "Idle memory, MiB": idle,
    "Peak memory, MiB": peak,
    'The request for "hi", bytes': bytes,
  };
}
