import * as z from "zod";
import { EXIT_CODES } from "../../../bridge/cli/exit.ts";
import { buildProgram } from "../../../bridge/cli/program.ts";
import { builtInTools } from "../../../core/agent/tools/built-in.ts";
import { delegateTool } from "../../../core/agent/tools/delegate.ts";
import { outwardTools } from "../../../core/agent/tools/outward.ts";
import { allOperations } from "../../../core/app/operations.ts";
import { Bundle } from "../../../core/features/routines/transfer.ts";
import type { Operation } from "../../../core/platform/operation.ts";
import { ACCESS_LEVELS } from "../../../core/schema/caller.ts";
import { SessionEvent } from "../../../core/schema/events.ts";
import { Settings } from "../../../core/schema/settings/settings.ts";
import { commandsOf } from "./commands.ts";
import { entryOf } from "./schemas.ts";
import { type Entry, entry, type Surface } from "./tree.ts";

/** The commands whose `--json` is the output of an operation that has another name than they do. */
const COMMAND_OF: Record<string, string> = {
  "automations.catalog": "automation catalog",
  "cases.list": "case list",
  "cases.run": "case run",
  "doctor.check": "doctor",
  "executions.list": "routines logs",
  "patches.apply": "patch apply",
  "patches.list": "patch list",
  "patches.undo": "patch undo",
  "usage.report": "usage",
};

/** All that the source offers as it stands, whether or not the docs show it. */
export async function currentSurface(): Promise<Surface> {
  const tools = [...builtInTools, ...outwardTools, delegateTool(async () => ({ output: "" }))].map((tool) =>
    tool.spec(),
  );
  const exitCodes = Object.entries(EXIT_CODES).map(([kind, code]) => [kind, entry([String(code)])] as const);
  const [commands, operations] = [commandsOf(buildProgram()), await allOperations()];
  const printed = operations.flatMap(({ name, output }) => {
    const command = `palyra ${COMMAND_OF[name] ?? name.replaceAll(".", " ").replaceAll("_", "-")}`;
    return commands[`command ${command}`] ? [[`output ${command} --json`, entryOf(output, "output")] as const] : [];
  });
  return {
    ...commands,
    ...Object.fromEntries([...printed, ...operations.flatMap(entriesOf)]),
    ...Object.fromEntries(
      tools.map(({ name, parameters }) => [`tool ${name}`, entryOf(z.fromJSONSchema(parameters), "input")]),
    ),
    "exit codes": entry([], Object.fromEntries(exitCodes)),
    "file config.toml": entryOf(Settings, "input"),
    "file routine export": entryOf(Bundle, "input"),
    "output (events)": entryOf(SessionEvent, "output"),
  };
}

function entriesOf({ name, access = "local", input, output }: Operation): [string, Entry][] {
  const { facts, parts } = entryOf(input, "input");
  // Every level that may call it, so that asking for a higher one takes a fact away.
  const callers = ACCESS_LEVELS.slice(ACCESS_LEVELS.indexOf(access), -1).map((level) => `for ${level}`);
  return [
    [`input ${name}`, entry([...facts, ...callers], parts)],
    [`output ${name}`, entryOf(output, "output")],
  ];
}
