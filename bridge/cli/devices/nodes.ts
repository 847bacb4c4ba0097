import type { Command } from "commander";
import type { Gateway } from "../../../core/app/gateway.ts";
import { PalyraError, parseJson, validate } from "../../../core/base/errors.ts";
import { oneLine, printable } from "../../../core/base/text.ts";
import { MAX_VALUE_BYTES } from "../../../core/features/devices/index.ts";
import { type Capability, failureIn, JsonObject, type PairedNode } from "../../../core/schema/nodes.ts";
import { idOf, type PageOptions } from "../options.ts";
import { type Columns, printPage, printResult, shortId } from "../output.ts";
import { readInput } from "../read-input.ts";

const LINE_LENGTH = 300;

const COLUMNS: Columns<PairedNode> = {
  ID: (node) => shortId(node.id),
  NAME: (node) => node.name,
  STATUS: statusOf,
  SYSTEM: (node) => node.platform ?? "",
  CAPABILITIES: (node) => node.capabilities.map(({ name }) => name).join(", "),
};

export async function list(gateway: Gateway, command: Command): Promise<void> {
  const page = await gateway.call("nodes.list", command.opts<PageOptions>());
  printPage(command, page, COLUMNS, "No nodes. Pair one with palyra pairing code.");
}

export async function describe(gateway: Gateway, command: Command): Promise<void> {
  printResult(command, await gateway.call("nodes.describe", { id: idOf(command) }), (node) =>
    [printable(`${node.name} is ${statusOf(node)}.`), ...node.capabilities.map(describeCapability)].join("\n\n"),
  );
}

export async function invoke(gateway: Gateway, command: Command): Promise<void> {
  const [device = "", capability = ""] = command.args;
  const result = await gateway.call("nodes.invoke", { device, capability, input: await inputOf(command) });
  printResult(command, result, ({ output }) => printable(JSON.stringify(output, null, 2)));
  const failure = failureIn(result.capability, result.output);
  if (failure) throw new PalyraError("internal", `${result.device}: ${failure}`);
}

function statusOf({ connected }: PairedNode): string {
  return connected ? "connected" : "offline";
}

/** A `?` marks a field that may be left out. */
function describeCapability({ name, description, input_schema: { properties, required } }: Capability): string {
  const isRequired = (field: string): boolean => Array.isArray(required) && required.includes(field);
  const fields = Object.keys(JsonObject.safeParse(properties).data ?? {});
  const input = fields.map((field) => (isRequired(field) ? field : `${field}?`)).join(", ");
  return `${oneLine(`${name} {${input}}`, LINE_LENGTH)}\n  ${oneLine(description, LINE_LENGTH)}`.trimEnd();
}

async function inputOf(command: Command): Promise<JsonObject> {
  const { inputJson = "{}", inputStdin } = command.opts<{ inputJson?: string; inputStdin?: boolean }>();
  const bytes = inputStdin ? await readInput("-", MAX_VALUE_BYTES) : Buffer.from(inputJson);
  if (bytes.length > MAX_VALUE_BYTES) {
    throw new PalyraError("invalid", `The input is over ${MAX_VALUE_BYTES / 2 ** 20} MiB. Send less at a time.`);
  }
  return validate(JsonObject, parseJson(bytes.toString(), "The input"), "The input must be a JSON object");
}
