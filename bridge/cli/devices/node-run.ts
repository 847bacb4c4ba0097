import type { Command } from "commander";
import { type NodeOptions, runNode } from "../../../core/app/run-node.ts";
import { PalyraError } from "../../../core/base/errors.ts";
import { oneLine, printable } from "../../../core/base/text.ts";
import type { NodeEvent } from "../../../core/features/devices/index.ts";
import { dialler } from "../../node/dialler.ts";
import { onTermination } from "../../signals.ts";
import { VERSION } from "../../version.ts";
import { environmentOf, namesGateway } from "../connect.ts";
import type { GlobalOptions } from "../options.ts";
import { printResult } from "../output.ts";

const INPUT_LENGTH = 200;

export async function run(command: Command): Promise<void> {
  const globals = command.optsWithGlobals<GlobalOptions>();
  if (namesGateway(globals.gateway)) {
    throw new PalyraError("invalid", "A node finds its gateway by --pair or --address. Leave out --gateway.");
  }
  const stopping = new AbortController();
  onTermination(() => stopping.abort());
  await runNode(command.opts<NodeOptions>(), {
    env: environmentOf(globals),
    cwd: process.cwd(),
    version: VERSION,
    dialler,
    report: (event) => printResult(command, event, () => printable(describe(event))),
    signal: stopping.signal,
  }).finally(() => stopping.abort());
}

function describe(event: NodeEvent): string {
  switch (event.event) {
    case "left_out":
      return `Left out, as they are too many or too large: ${event.capabilities.join(", ")}`;
    case "waiting":
      return `Check code ${event.check_code}. Waiting for: palyra pairing approve ${event.name}`;
    case "paired":
      return `Paired as "${event.name}". From now on, leave out --pair.`;
    case "connected":
      return `Connected to ${event.address} as "${event.name}", offering ${event.capabilities.join(", ")}.`;
    case "disconnected":
      return `${event.reason} Trying again.`;
    case "rotated":
      return "This node has a new key and certificate.";
    case "called":
      return oneLine(`Called: ${event.capability} ${JSON.stringify(event.input)}`, INPUT_LENGTH);
  }
}
