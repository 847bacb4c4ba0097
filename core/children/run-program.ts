import { type ChildOptions, type Exit, startChild } from "./child.ts";

const KEPT_LENGTH = 1024 * 1024;

export interface Finished extends Exit {
  stdout: string;
  /** Both streams, as they came. */
  output: string;
}

/** Runs a program to its end, and keeps the last mebibyte of what it printed. It throws if `signal` ended it. */
export async function runProgram(command: string, args: string[], options: ChildOptions): Promise<Finished> {
  const child = startChild(command, args, options);
  const printed = { stdout: "", output: "" };
  const keep = (name: keyof typeof printed) => (text: string) => {
    printed[name] = (printed[name] + text).slice(-KEPT_LENGTH);
  };
  child.stdout.setEncoding("utf8").on("data", keep("stdout")).on("data", keep("output"));
  child.stderr.setEncoding("utf8").on("data", keep("output"));
  const exit = await child.ended;
  if (exit.stopped) options.signal.throwIfAborted();
  return { ...exit, ...printed };
}
