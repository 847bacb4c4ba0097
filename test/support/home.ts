import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { AcpClient } from "./acp-client.ts";
import { afterTest, currentTestFile } from "./cleanup.ts";
import { folder } from "./folder.ts";
import { modelServer } from "./model-server/index.ts";
import { seedStore } from "./store-template.ts";
import { WarmCommand } from "./warm-pool.ts";

export const PALYRA = fileURLToPath(new URL("../../dist/palyra.js", import.meta.url));

/**
 * A user with a home folder and one project, who runs the built Palyra.
 *
 * `files` are the project's. `format` is that of the scripted model `server`, or null for no model at all.
 * `config` goes at the top of config.toml. `cold` is the default for `start`. With `newStore`, the first command
 * makes the store, as on a first start.
 */
export async function palyraHome({
  files = {},
  format = "chat",
  config = "",
  env: extraEnv = {},
  cold = false,
  newStore = false,
} = {}) {
  const server = format ? await modelServer(format) : undefined;
  const project = folder(files);
  const home = folder({ "config/config.toml": `${config}\n${server?.config ?? ""}` });
  const env = {
    PATH: process.env.PATH,
    HOME: home.root,
    PALYRA_STATE_ROOT: home.path("state"),
    PALYRA_CONFIG: home.path("config/config.toml"),
    ...server?.env,
    ...extraEnv,
  };

  /**
   * Starts `palyra ...args` in the project. It ends with the test. `options.under` is a command that starts it.
   * `options.cold` asks for a new Node process with real pipes, for a test of start-up, of exit or of the pipes.
   */
  function start(args, options = {}) {
    const place = { cwd: options.cwd ?? project.root, env: { ...env, ...options.env } };
    const isCold = (options.cold ?? cold) || options.under || needsNewProcess(place.env);
    if (!isCold && !newStore && OPENS_STORE.has(args[0])) seedStore(place.env);
    const [program, ...words] = [...(options.under ?? []), process.execPath, PALYRA, ...args];
    const child = isCold ? spawn(program, words, place) : new WarmCommand(PALYRA, args, place);
    const exited = once(child, "exit");
    child.stdin.on("error", () => {});
    afterTest(async () => {
      if (isCold) child.kill("SIGKILL");
      else await child.stop();
      await exited;
    });
    return Object.assign(child, { exited });
  }

  /** Runs `palyra ...args` to its end, with `options.stdin` as its input. */
  async function cli(args, options = {}) {
    const child = start(args, options);
    child.stdin.end(options.stdin);
    const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), child.exited]);
    return { code, stdout, stderr, json: () => JSON.parse(stdout) };
  }

  /** An initialised client of `palyra acp`. See AcpClient for `options`. */
  async function acp(options = {}) {
    const client = new AcpClient(start(["acp", ...(options.args ?? [])], options), project.root, options);
    await client.initialize();
    return client;
  }

  /** The same, with a new session open. */
  async function session(options = {}) {
    const client = await acp(options);
    await client.newSession();
    return client;
  }

  return { server, project, home, env, start, cli, acp, session };
}

/** Other commands, and every new process, make their own store if there is none. */
const OPENS_STORE = new Set(["acp", "agent", "gateway", "patch"]);
/** Node reads these only as it starts. */
const READ_AT_START = /^(NODE_|LC_|LANG$)/;
/**
 * These are about real processes, as are the benchmarks, which run outside Mocha. The exception is `workers.real.ts`,
 * whose tests each start several commands. `queue.real.ts` runs the same commands in new processes.
 */
const COLD_SUITES = /\/test\/(real(?!\/workers\.real\.ts)|soak|portable)\//;

export function needsNewProcess(env) {
  const file = currentTestFile();
  if (!file || COLD_SUITES.test(file) || process.platform === "win32" || process.env.PALYRA_TEST_COLD) return true;
  return Object.keys(env).some((name) => READ_AT_START.test(name));
}
