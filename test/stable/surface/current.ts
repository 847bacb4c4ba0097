import * as z from "zod";
import { EXIT_CODES } from "../../../bridge/cli/exit.ts";
import { buildProgram } from "../../../bridge/cli/program.ts";
import { Case } from "../../../core/cases/case-file.ts";
import { Settings } from "../../../core/config/settings.ts";
import { ACCESS_LEVELS, type Operation } from "../../../core/operation.ts";
import { allOperations } from "../../../core/operations.ts";
import { Bundle } from "../../../core/routines/transfer.ts";
import { PromptInput, RunRequest } from "../../../core/runs/request.ts";
import { SessionEvent } from "../../../core/sessions/events.ts";
import { builtInTools } from "../../../core/tools/built-in.ts";
import { outwardTools } from "../../../core/tools/outward.ts";
import { commandsOf } from "./commands.ts";
import { entryOf } from "./schemas.ts";
import { type Entry, entry, type Surface } from "./tree.ts";

/** The public surface of the source as it stands. */
export async function currentSurface(): Promise<Surface> {
  const tools = [...builtInTools, ...outwardTools].map((tool) => tool.spec());
  const exitCodes = Object.entries(EXIT_CODES).map(([kind, code]) => [kind, entry([String(code)])] as const);
  return {
    ...commandsOf(buildProgram()),
    ...Object.fromEntries((await allOperations()).flatMap(entriesOf)),
    ...Object.fromEntries(
      tools.map(({ name, parameters }) => [`tool ${name}`, entryOf(z.fromJSONSchema(parameters), "input")]),
    ),
    "exit codes": entry([], Object.fromEntries(exitCodes)),
    "file case": entryOf(Case, "input"),
    "file config.toml": entryOf(Settings, "input"),
    "file routine export": entryOf(Bundle, "input"),
    "input (starting a run)": entryOf(RunRequest.extend({ prompt: PromptInput }), "input"),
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
