import { spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { afterTest } from "../support/cleanup.ts";

// Each of mocha's workers has its own ports, below those that Linux hands out for port 0. So no other test file
// takes a port before its server has started, or while that is stopped.
const PORT_COUNT = 1000;
const FIRST_PORT = 12_000 + PORT_COUNT * (Number(process.env.MOCHA_WORKER_ID ?? 0) % 20);
// Another checkout may be running its tests too.
let portIndex = randomInt(PORT_COUNT);

export async function freePort() {
  const port = FIRST_PORT + (portIndex++ % PORT_COUNT);
  const server = createServer().listen(port, "127.0.0.1");
  try {
    await once(server, "listening");
  } catch (error) {
    if (error.code === "EADDRINUSE") return freePort();
    throw error;
  }
  await once(server.close(), "close");
  return port;
}

/** Runs a program until the test ends, and waits until `healthUrl` answers. */
export async function serve(program, args, { healthUrl, env = process.env, signal = "SIGKILL" }) {
  const child = spawn(program, args, { env, stdio: ["ignore", "ignore", "pipe"] });
  await once(child, "spawn");
  const closed = once(child, "close");
  afterTest(async () => {
    child.kill(signal);
    await closed;
  });
  let log = "";
  child.stderr.on("data", (data) => (log += data));

  while (!(await isHealthy(healthUrl))) {
    if (child.exitCode !== null || child.signalCode !== null) throw new Error(`${program} ended early:\n${log}`);
    await sleep(50);
  }
}

function isHealthy(url) {
  return fetch(url).then(
    (response) => response.ok,
    () => false,
  );
}
