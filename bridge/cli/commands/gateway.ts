import { resolve } from "node:path";
import { type Command, InvalidArgumentError, Option } from "commander";
import type { OutputOf } from "../../../core/app/operations.ts";
import { refuseInAgentShell } from "../../../core/base/agent-shell.ts";
import { DAY_MS } from "../../../core/base/clock.ts";
import { PalyraError } from "../../../core/base/errors.ts";
import { printable } from "../../../core/base/text.ts";
import type { Listener } from "../../../core/schema/records/listener.ts";
import type { ServeOptions } from "../../grpc/server/serve.ts";
import type { WorkerFlags } from "../../worker/serve.ts";
import { environmentOf, namesGateway, withOwnGateway } from "../connect.ts";
import { example, type GlobalOptions, parseDuration, parsePort, subcommand, withDsnOption } from "../options.ts";
import { printPage, printResult, relativeTime, shortId, table } from "../output.ts";

export function addGatewayCommands(program: Command): void {
  const gateway = program
    .command("gateway")
    .description("keep runs going when their editor or terminal has gone")
    .addHelpText("after", example("palyra gateway workspaces add . && palyra gateway run"));
  addLifeCommands(gateway);
  addInstallCommands(gateway);
  addTokenCommands(gateway);
  addWorkspaceCommands(gateway);
}

function addLifeCommands(gateway: Command): void {
  withDsnOption(withServeOptions(subcommand(gateway, "run", "serve over gRPC until stopped", "--port 7443"))).action(
    async (options: ServeOptions, command: Command) => {
      const env = ownEnvironment(command);
      const { serveGateway } = await import("../../grpc/server/serve.ts");
      await serveGateway(options, env, (listener) => printResult(command, listener, describeStart));
    },
  );

  subcommand(gateway, "status", "show where the gateway listens; exits 4 if none is running", "--json").action(
    (_, command: Command) =>
      withOwnGateway(command, async (own) => printResult(command, await own.call("gateway.status", {}), describe)),
  );

  subcommand(gateway, "stop", "drain the gateway, and wait until it has ended").action((_, command: Command) =>
    withOwnGateway(command, async (own) => {
      printResult(command, await own.call("gateway.stop", {}), () => "The gateway has stopped.");
    }),
  );
}

function addInstallCommands(gateway: Command): void {
  withServeOptions(gateway.command("install"))
    .description("run it now and at each login, as a systemd user unit or a launchd agent")
    .addHelpText("after", example("palyra gateway install"))
    .action(async (options: ServeOptions, command: Command) => {
      const { installGateway, thisMachine } = await import("../gateway/install.ts");
      const { file, advice, problems } = await installGateway(options, thisMachine(ownEnvironment(command)));
      const warning =
        problems.length > 0 ? ["", "Routines will fail in this service until you fix this:", ...problems] : [];
      const lines = [`Installed ${file}. See palyra gateway status.`, advice, ...warning];
      printResult(command, { file, problems }, () => printable(lines.join("\n")));
    });

  subcommand(gateway, "uninstall", "stop it, and remove what install wrote").action(async (_, command: Command) => {
    const { thisMachine, uninstallGateway } = await import("../gateway/install.ts");
    const removed = await uninstallGateway(thisMachine(ownEnvironment(command)));
    printResult(command, removed, ({ file }) => printable(`Removed ${file}.`));
  });
}

function addTokenCommands(gateway: Command): void {
  const tokens = subcommand(gateway, "tokens", "who may call the gateway", "list");

  subcommand(tokens, "create", "make a token, and show it this once", "laptop --role operator")
    .argument("[name]", "the principal in the audit")
    .option("--name <name>", "the same")
    .requiredOption("--role <role>", "viewer reads, approver also decides, operator also starts runs; or worker")
    .action((typed: string | undefined, { name = typed, role }: { name?: string; role: string }, command: Command) =>
      withOwnGateway(command, async (own) => {
        const created = await own.call("gateway.tokens.create", { name: required(name), role });
        process.stderr.write(`Made the ${created.role} token "${created.name}". It is not shown again.\n`);
        printResult(command, created, ({ token }) => token);
      }),
    );

  subcommand(tokens, "list", "list the named tokens").action((_, command: Command) =>
    withOwnGateway(command, async (own) => {
      printPage(
        command,
        await own.call("gateway.tokens.list", {}),
        {
          ID: (token) => shortId(token.id),
          NAME: (token) => token.name,
          ROLE: (token) => token.role,
          CREATED: (token) => relativeTime(token.created_at),
        },
        "No named tokens.",
      );
    }),
  );

  subcommand(tokens, "revoke", "end a token, and the streams that it has open", "laptop")
    .argument("[token]", "its name, or the start of its id")
    .option("--id <token>", "the same")
    .action((typed: string | undefined, { id = typed }: { id?: string }, command: Command) =>
      withOwnGateway(command, async (own) => {
        const revoked = await own.call("gateway.tokens.revoke", { id: required(id) });
        printResult(command, revoked, ({ name }) => `Revoked "${name}".`);
      }),
    );
}

function addWorkspaceCommands(gateway: Command): void {
  const workspaces = gateway
    .command("workspaces")
    .description("the folders that the gateway's callers may see and work in")
    .addHelpText("after", example("palyra gateway workspaces list"));

  subcommand(workspaces, "add", "share a folder, with all that is below it", "~/code")
    .argument("[folder]", "the folder", ".")
    .action((folder: string, _, command: Command) =>
      withOwnGateway(command, async (own) => {
        const added = await own.call("gateway.workspaces.add", { path: resolve(folder) });
        printResult(command, added, ({ path }) => printable(`The gateway's callers may work in ${path}.`));
      }),
    );

  subcommand(workspaces, "list", "list the shared folders").action((_, command: Command) =>
    withOwnGateway(command, async (own) => {
      printResult(command, await own.call("gateway.workspaces.list", {}), ({ items }) =>
        printable(items.map(({ path }) => path).join("\n") || "No workspaces: callers can see and start nothing."),
      );
    }),
  );

  subcommand(workspaces, "remove", "stop sharing a folder; a run in it goes on", "~/code")
    .argument("[folder]", "the folder", ".")
    .action((folder: string, _, command: Command) =>
      withOwnGateway(command, async (own) => {
        const removed = await own.call("gateway.workspaces.remove", { path: resolve(folder) });
        printResult(command, removed, ({ path }) => printable(`Removed ${path} from the gateway's workspaces.`));
      }),
    );
}

function withServeOptions(command: Command): Command {
  const drain = new Option("--drain <duration>", "how long runs get to finish at a stop");
  return withQueueOptions(command, "have workers run the routines, through this Valkey or Redis (PALYRA_QUEUE)")
    .option("--host <address>", "where to listen; beyond loopback it uses TLS", "127.0.0.1")
    .option("--port <port>", "for gRPC; 0 picks a free one", parsePort, 7443)
    .option("--http-port <port>", "for /healthz and /metrics", parsePort, 7142)
    .option("--node-port <port>", "for paired nodes; by default the last one, at first 7444", parsePort)
    .option("--tls", "use TLS on loopback too")
    .option("--tls-cert <file>", "a PEM certificate, in place of the one that it makes")
    .option("--tls-key <file>", "that certificate's key")
    .addOption(drain.argParser(parseDuration).default(30_000, "30s"));
}

function ownEnvironment(command: Command): NodeJS.ProcessEnv {
  const options = command.optsWithGlobals<GlobalOptions>();
  if (!namesGateway(options.gateway)) return environmentOf(options);
  throw new PalyraError("unsupported", `gateway ${command.name()} acts on this machine only. Leave out --gateway.`);
}

function required(name: string | undefined): string {
  if (name === undefined) throw new PalyraError("invalid", "Name the token.");
  return name;
}

function addressesOf({ grpc_url, http_url, token_file, certificate_file }: Listener): string[] {
  return [
    `gRPC         ${grpc_url}`,
    `Monitoring   ${http_url}/healthz and /metrics`,
    `Token        ${token_file}`,
    ...(certificate_file ? [`Certificate  ${certificate_file}`] : []),
  ];
}

function describeStart(listener: Listener): string {
  const hint = `Share a folder with palyra gateway workspaces add, and use palyra --gateway ${listener.grpc_url} in it.`;
  return printable([...addressesOf(listener), hint].join("\n"));
}

function describe(listener: OutputOf<"gateway.status">): string {
  const { status, version, pid, started_at, runs } = listener;
  const summary = `Palyra ${version} is ${status}, as process ${pid}, started ${relativeTime(started_at)}.`;
  const lines = [summary, ...addressesOf(listener), `Runs         ${runs} in progress`, ...describePool(listener)];
  return printable(lines.join("\n"));
}

function describePool({ queue, workers }: OutputOf<"gateway.status">): string[] {
  if (!queue) return [];
  const listed = table(workers, {
    WORKER: ({ name }) => name,
    STATUS: ({ status }) => status,
    RUNS: ({ runs, max_concurrent_runs }) => `${runs} of ${max_concurrent_runs}`,
    VERSION: ({ version }) => version,
    TOKEN: ({ principal }) => principal,
  });
  return [
    `Queue        ${queue.depth} waiting, at ${queue.url} in the namespace ${queue.namespace}`,
    ...(queue.problem ? [`Problem      ${queue.problem}`] : []),
    ...(queue.quarantined > 0 ? [`Quarantined  ${queue.quarantined}. See palyra runs list-quarantined.`] : []),
    workers.length > 0 ? `\n${listed}` : "Workers      none, so no routine runs. Start one with palyra worker.",
  ];
}

export function addWorkerCommand(program: Command): void {
  const drain = new Option("--drain <duration>", "how long runs get to finish at a stop");
  withQueueOptions(program.command("worker"), "the gateway's Valkey or Redis (PALYRA_QUEUE)")
    .description("run a gateway's routines on this machine, until stopped")
    .option("--max-concurrent-runs <count>", "how many at a time", countFrom(1), 4)
    .option(
      "--poison-max-retries <count>",
      "how often a run that is cut off is resumed; by default routines.max_restarts",
      countFrom(0),
    )
    .option("--name <name>", "what gateway status calls it; by default its host and process")
    .addOption(drain.argParser((typed) => Math.min(parseDuration(typed), DAY_MS)).default(3_600_000, "1h"))
    .addHelpText("after", example("palyra worker --gateway https://build-1:7443 --queue valkey://build-1"))
    .action(async (_, command: Command) => {
      const flags = command.optsWithGlobals<GlobalOptions & WorkerFlags>();
      const env = environmentOf(flags);
      refuseInAgentShell(env, "start a worker");
      const { serveWorker } = await import("../../worker/serve.ts");
      await serveWorker(flags, env, (start) =>
        printResult(command, start, ({ name, gateway, queue, max_concurrent_runs: most }) =>
          printable(`The worker ${name} takes the runs of ${gateway} from ${queue}, ${most} at a time.`),
        ),
      );
    });
}

function withQueueOptions(command: Command, description: string): Command {
  return command
    .option("--queue <url>", description)
    .option("--cluster", "that server is one node of a cluster")
    .option("--namespace <name>", "what its keys start with", parseNamespace);
}

function parseNamespace(typed: string): string {
  if (/^[\w.:-]{1,64}$/.test(typed.trim())) return typed.trim();
  throw new InvalidArgumentError("A namespace has up to 64 letters, digits and . _ : -");
}

function countFrom(least: number): (typed: string) => number {
  return (typed) => {
    if (/^\d{1,4}$/.test(typed.trim()) && Number(typed) >= least) return Number(typed);
    throw new InvalidArgumentError(`Write a whole number from ${least} to 9999.`);
  };
}
