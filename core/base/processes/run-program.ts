import { endOf } from "../cut.ts";
import { type ChildOptions, type Exit, startChild } from "./child.ts";

export interface Finished extends Exit {
  stdout: string;
  /** Both streams, as they came. */
  output: string;
}

/** Runs a program to its end, and keeps the last `kept` characters that it printed. It throws if `signal` ended it. */
export async function runProgram(
  command: string,
  args: string[],
  options: ChildOptions,
  kept = 1024 * 1024,
): Promise<Finished> {
  const child = startChild(command, args, options);
  const printed = { stdout: "", output: "" };
  const keep = (name: keyof typeof printed) => (text: string) => {
    printed[name] = endOf(printed[name] + text, kept);
  };
  child.stdout.setEncoding("utf8").on("data", keep("stdout")).on("data", keep("output"));
  child.stderr.setEncoding("utf8").on("data", keep("output"));
  const exit = await child.ended;
  if (exit.stopped) options.signal.throwIfAborted();
  return { ...exit, ...printed };
}
