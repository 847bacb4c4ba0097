import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { afterTest } from "../../support/cleanup.ts";
import { folder } from "../../support/folder.ts";
import { freePort } from "../local-server.ts";

/** A real Valkey on loopback that keeps nothing on disk. `flags` is a function from its port to more of its flags. */
export async function valkey(flags = (port) => ["--port", port]) {
  const port = String(await freePort());
  const { root } = folder();
  let child;
  const start = async () => {
    child = spawn("valkey-server", ["--bind", "127.0.0.1", "--save", "", "--dir", root, ...flags(port)]);
    child.exited = once(child, "exit");
    const log = [];
    for await (const line of createInterface(child.stdout)) {
      if (line.includes("Ready to accept connections")) return void child.stdout.resume();
      log.push(line);
    }
    throw new Error(`Valkey ended early:\n${log.join("\n")}`);
  };
  const kill = async () => {
    child.kill("SIGKILL");
    await child.exited;
  };
  afterTest(kill);
  await start();
  const ask = (...words) => execFileSync("valkey-cli", ["-p", port, ...words], { encoding: "utf8" }).trim();
  return { port, url: `valkey://127.0.0.1:${port}`, start, kill, ask };
}
