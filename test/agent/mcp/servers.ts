import { fork } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { afterTest } from "../../support/cleanup.ts";

export const SMALL = fileURLToPath(new URL("small-server.mjs", import.meta.url));
export const REFERENCE = fileURLToPath(import.meta.resolve("@modelcontextprotocol/server-everything/dist/index.js"));
export const ALLOW_ALL = '[approvals.allow]\nmcp = ["*"]\n';

/** The small server, as an ACP client names it. */
export function small(name = "small", env = {}) {
  const variables = Object.entries({ NAME: name, ...env }).map(([key, value]) => ({ name: key, value }));
  return { name, command: process.execPath, args: [SMALL], env: variables };
}

/** The same, as a table of config.toml. */
export function smallTable(name, more = "") {
  const program = `command = ${JSON.stringify(process.execPath)}\nargs = [${JSON.stringify(SMALL)}]`;
  return `[mcp_servers.${name}]\n${program}\nenv = { NAME = "${name}" }\nin_project = true\n${more}\n`;
}

/** Starts the reference server with "streamableHttp" or "sse", and gives its origin. */
export async function referenceOnLoopback(transport) {
  const execArgv = ["--import", new URL("on-loopback.mjs", import.meta.url).href];
  const child = fork(REFERENCE, [transport], { execArgv, stdio: ["ignore", "ignore", "ignore", "ipc"] });
  afterTest(() => child.kill("SIGKILL"));
  const [port] = await once(child, "message");
  return `http://127.0.0.1:${port}`;
}

export async function sessionWith(home, mcpServers, options) {
  const client = await home.acp(options);
  await client.newSession({ mcpServers });
  return client;
}

export const call = (name, input = {}) => ["call_tool", { name, arguments: input }];
