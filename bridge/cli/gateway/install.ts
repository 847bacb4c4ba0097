import { existsSync, rmSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { text } from "node:stream/consumers";
import { LocalGateway } from "../../../core/app/local-gateway.ts";
import { refuseInAgentShell } from "../../../core/base/agent-shell.ts";
import { PalyraError } from "../../../core/base/errors.ts";
import { startChild } from "../../../core/base/processes/child.ts";
import { resolvePaths } from "../../../core/base/state-paths.ts";
import { replaceFile } from "../../../core/base/whole-files.ts";
import type { ServeOptions } from "../../grpc/server/serve.ts";
import { queueAddressOf } from "../../worker/address.ts";
import { type Launch, type Machine, serviceManagerOf, type Step } from "./service-files.ts";

const KEYS_ADVICE =
  "It does not get this shell's keys. Store them with palyra auth login, or palyra routines secrets set.";
const DSN_ADVICE =
  "It does not get this shell's PALYRA_POSTGRES_DSN. To have it archive, run palyra routines secrets set PALYRA_POSTGRES_DSN.";
const INHERITED = [
  "PATH",
  "PALYRA_PROJECT",
  "PALYRA_ENVIRONMENT",
  "PALYRA_MODEL",
  "ANTHROPIC_BASE_URL",
  "OPENAI_BASE_URL",
  "NODE_EXTRA_CA_CERTS",
  ...["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "NO_PROXY"].flatMap((name) => [name, name.toLowerCase()]),
  // Without it, an editor's runtime would open a window.
  "ELECTRON_RUN_AS_NODE",
];

export function thisMachine(env: NodeJS.ProcessEnv): Machine {
  return { platform: process.platform, home: homedir(), uid: process.getuid?.() ?? 0, env };
}

/** Has the system run this Palyra's gateway, on this state root, now and at each login. */
export async function installGateway(
  options: ServeOptions,
  machine: Machine,
): Promise<{ file: string; advice: string; problems: string[] }> {
  refuseInAgentShell(machine.env, "install the gateway");
  const manager = serviceManagerOf(machine);
  const launch = launchOf(options, machine.env);
  const problems = await problemsUnder({ HOME: machine.home, ...launch.env });
  replaceFile(manager.file, manager.render(launch), 0o600);
  await perform(manager.start, machine, `${manager.file} is written, but the gateway was not started`);
  return {
    file: manager.file,
    advice: manager.advice,
    problems: [
      ...problems,
      ...(problems.length > 0 ? [KEYS_ADVICE] : []),
      ...runtimeProblems(machine.env),
      ...(machine.env.PALYRA_POSTGRES_DSN ? [DSN_ADVICE] : []),
    ],
  };
}

/** What the service will lack. It has only its own environment, so a key that works in this shell proves nothing. */
async function problemsUnder(env: NodeJS.ProcessEnv): Promise<string[]> {
  const gateway = new LocalGateway({ principal: "service", surface: "cli", access: "local" }, env);
  return (await gateway.call("routines.check", {}).finally(() => gateway.close())).problems;
}

export async function uninstallGateway(machine: Machine): Promise<{ file: string }> {
  refuseInAgentShell(machine.env, "uninstall the gateway");
  const { file, stop } = serviceManagerOf(machine);
  if (!existsSync(file)) throw new PalyraError("not_found", `The gateway is not installed: there is no ${file}.`);
  await perform(stop, machine, `The gateway was not stopped, so ${file} is kept`);
  rmSync(file);
  return { file };
}

function launchOf(options: ServeOptions, env: NodeJS.ProcessEnv): Launch {
  const { host, port, httpPort, nodePort, drain, tls, tlsCert, tlsKey, cluster, namespace } = options;
  const { stateRoot, configFile } = resolvePaths(env);
  const flags = [
    ...Object.entries({
      "--host": host,
      "--port": `${port}`,
      "--http-port": `${httpPort}`,
      "--drain": `${drain}ms`,
    }).flat(),
    ...(nodePort === undefined ? [] : ["--node-port", `${nodePort}`]),
    ...(cluster ? ["--cluster"] : []),
    ...(namespace ? ["--namespace", namespace] : []),
    ...(tls ? ["--tls"] : []),
    ...(tlsCert ? ["--tls-cert", resolve(tlsCert)] : []),
    ...(tlsKey ? ["--tls-key", resolve(tlsKey)] : []),
  ];
  // Not among the flags, since it may hold a password.
  const queue = queueAddressOf(options, env) && { PALYRA_QUEUE: options.queue ?? env.PALYRA_QUEUE ?? "" };
  const inherited = INHERITED.flatMap((name) => (env[name] ? [[name, env[name]] as const] : []));
  return {
    command: [lastingPathOf(process.execPath), resolve(process.argv[1] ?? ""), "gateway", "run", ...flags],
    // A service starts with a bare PATH, on which the runs would find few of the user's tools.
    env: { PALYRA_STATE_ROOT: stateRoot, PALYRA_CONFIG: configFile, ...Object.fromEntries(inherited), ...queue },
    drainMs: drain,
  };
}

/** A snap's numbered folder is removed a few updates later. */
function lastingPathOf(runtime: string): string {
  return runtime.replace(/^(\/snap\/[^/]+)\/x?\d+\//, "$1/current/");
}

function runtimeProblems({ APPIMAGE, APPDIR }: NodeJS.ProcessEnv): string[] {
  if (!APPIMAGE || !APPDIR || !process.execPath.startsWith(`${APPDIR}/`)) return [];
  const wayOut = "Install Palyra with npm, and run palyra gateway install in a terminal.";
  return [`Its runtime is inside ${APPIMAGE}, and is gone once that program is closed. ${wayOut}`];
}

async function perform(steps: Step[], { home, env }: Machine, consequence: string): Promise<void> {
  for (const { command, mayFail } of steps) {
    const [program = "", ...args] = command;
    const child = startChild(program, args, { cwd: home, env, signal: new AbortController().signal });
    child.stdout.resume();
    const [complaint, { code }] = await Promise.all([text(child.stderr), child.ended]);
    if (code === 0 || mayFail) continue;
    const cause = code === 127 ? `there is no ${program} on PATH` : complaint.trim();
    throw new PalyraError("precondition", `${consequence}. ${command.join(" ")} failed: ${cause}`);
  }
}
