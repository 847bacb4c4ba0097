import { resolve } from "node:path";
import { Listings, RealPaths } from "../../base/disk.ts";
import { toFailure } from "../../base/errors.ts";
import type { CommandAnalysis, Surroundings } from "./part.ts";
import { Walk } from "./walk.ts";

export type { CommandAnalysis, CommandPart } from "./part.ts";

const MAX_LENGTH = 100_000;
const MAX_SUBSTITUTIONS = 1000;
const MAX_HERE_DOCUMENTS = 5000;
const MAX_WORDS = 20_000;

/** Says what `bash -c command` would do, from its text and the file system. It runs nothing, and never throws. */
export function analyzeCommand(
  command: string,
  { cwd, roots, home }: Surroundings,
  listings = new Listings(),
): CommandAnalysis {
  const seen: Pick<CommandAnalysis, "reads" | "trees" | "moved" | "gitCalls"> = {
    reads: new Map(),
    trees: [],
    moved: new Set(),
    gitCalls: [],
  };
  const realPaths = new RealPaths();
  const realRoots = roots.map((root) => realPaths.of(resolve(root)));
  const walk = new Walk({ roots: realRoots, home, listings, realPaths, wordsLeft: MAX_WORDS, ...seen });
  try {
    if (command.length > MAX_LENGTH) throw new RangeError(`it is longer than ${MAX_LENGTH} characters`);
    // The parser takes seconds over many thousands that are never closed.
    if (command.split(/[$<>]\(/).length > MAX_SUBSTITUTIONS + 1)
      throw new RangeError(`it has over ${MAX_SUBSTITUTIONS} substitutions`);
    if (command.split("<<").length > MAX_HERE_DOCUMENTS + 1)
      throw new RangeError(`it has over ${MAX_HERE_DOCUMENTS} here-documents`);
    if (command.includes("\0")) throw new RangeError("it holds a NUL character");
    walk.script(command, { cwd: realPaths.of(resolve(cwd)), variables: new Map([["HOME", home]]) });
  } catch (error) {
    // The parser calls itself for each level, before the walk can count them.
    const cause = toFailure(error).message.replace("Maximum call stack size exceeded", "it is nested too deeply");
    walk.giveUp(command, `It cannot be analysed: ${cause}.`);
  }
  const parts = [...new Map(walk.parts.map((part) => [JSON.stringify(part), part])).values()];
  return {
    parts,
    readOnly: parts.every((part) => part.readOnly),
    secrets: [...new Set(parts.flatMap((part) => part.secrets))],
    writes: [...new Set(parts.flatMap((part) => part.writes))],
    ...seen,
    conditions: walk.conditions,
  };
}
