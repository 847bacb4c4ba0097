import { type Command, InvalidArgumentError, Option } from "commander";
import { refuseInAgentShell } from "../../../core/base/agent-shell.ts";
import { DAY_MS } from "../../../core/base/clock.ts";
import { printable } from "../../../core/base/text.ts";
import type { WorkerFlags } from "../../worker/serve.ts";
import { environmentOf } from "../connect.ts";
import { example, type GlobalOptions, parseDuration } from "../options.ts";
import { printResult } from "../output.ts";

export function addWorkerCommand(program: Command): void {
  const drain = new Option("--drain <duration>", "how long runs get to finish at a stop");
  withQueueOptions(program.command("worker"), "the gateway's Valkey or Redis (PALYRA_QUEUE)")
    .description("run a gateway's routines on this machine, until stopped")
    .option("--max-concurrent-runs <count>", "how many at a time", countFrom(1), 4)
    .option("--poison-max-retries <count>", "how often a run that is cut off is retried", countFrom(0), 3)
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

export function withQueueOptions(command: Command, description: string): Command {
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
