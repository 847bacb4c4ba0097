import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { createServer } from "node:http";
import { shell } from "../services/approvals/agent.ts";
import { afterTest } from "../support/cleanup.ts";
import { folder } from "../support/folder.ts";
import { palyraHome } from "../support/home.ts";
import { runCalls } from "../support/tool-results.ts";

/** An editor in auto mode, with a temporary folder of its own. It denies whatever asks, unless told otherwise. */
export async function inAuto({ config = "", env, permission = "reject-once", ...options } = {}) {
  const temporary = folder();
  const user = await palyraHome({
    ...options,
    config: `approvals.default_mode = "auto"\n${config}`,
    env: { TMPDIR: temporary.root, ...env },
  });
  const client = await user.session({ permission });
  const run = async (command, more) => (await runCalls(client, user.server, shell(command, more)))[0];
  /** From a file, so that the policy cannot see what it does and only the sandbox can stop it. */
  const runUnseen = (script) => {
    user.project.write("script.sh", script);
    return run("bash script.sh");
  };
  const asked = () => client.received("session/request_permission").length;
  const leftovers = () => readdirSync(temporary.root);
  return { ...user, client, run, runUnseen, asked, leftovers };
}

export async function loopbackServer() {
  const server = createServer((_, response) => response.end(`hit ${++server.hits}`));
  server.hits = 0;
  await once(server.listen(0, "127.0.0.1"), "listening");
  afterTest(() => server.close());
  return Object.assign(server, { host: `127.0.0.1:${server.address().port}` });
}

export const processesWith = (text) =>
  execFileSync("ps", ["-eo", "args"], { encoding: "utf8", maxBuffer: 2 ** 26 })
    .split("\n")
    .filter((line) => line.includes(text));
