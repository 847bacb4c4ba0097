import { readFileSync } from "node:fs";
import { palyraHome } from "../../support/home.ts";

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** In MiB. `VmRSS` is now, and `VmHWM` the peak. */
export function memoryOf({ child }, field) {
  const status = readFileSync(`/proc/${child.pid}/status`, "utf8");
  return Number(new RegExp(`${field}:\\s+(\\d+)`).exec(status)[1]) / 1024;
}

export async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** A user with default settings, whose scripted model has a window that nothing here fills. */
export async function benchHome(files) {
  const user = await palyraHome({ files });
  const provider = `[providers.bench]\nkind = "openai-compatible"\nbase_url = "${user.server.url}/v1"`;
  user.home.write("config/config.toml", `${provider}\nmodels.m.context_window = 10_000_000\n`);
  user.env.PALYRA_MODEL = "bench/m";
  return user;
}

/** When the editor next gets some of an answer. */
export function nextChunk({ child }) {
  return new Promise((resolve) => {
    const look = (data) => {
      if (!data.includes("agent_message_chunk")) return;
      child.stdout.off("data", look);
      resolve(performance.now());
    };
    child.stdout.prependListener("data", look);
  });
}

/** Sends a prompt, and gives when its answer began. */
export async function answeredAt(client, server) {
  server.script({ text: "Hello." });
  const [at] = await Promise.all([nextChunk(client), client.prompt("hi")]);
  return at;
}

export async function leave({ child }) {
  child.stdin.end();
  await child.exited;
}
