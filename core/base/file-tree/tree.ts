import { on } from "node:events";
import { relative, sep } from "node:path";
import { PalyraError } from "../errors.ts";
import { realLocation } from "../paths.ts";
import { startChild } from "../processes/child.ts";
import { NOT_FOUND } from "../processes/windows.ts";
import { type IgnoreRules, ignoreRules } from "./ignore-rules.ts";

const MAX_COMPLAINT_LENGTH = 1000;

/** Dot files are part of a project. */
const COMMON_FLAGS = ["--no-config", "--hidden", "--glob=!.git", "--path-separator=/"];

export interface TreeOptions {
  /** The ripgrep program. */
  ripgrep: string;
  /** The project's root. */
  root: string;
  /** The folder to look at, if it is not the root. */
  folder?: string;
  env: NodeJS.ProcessEnv;
  /** Ends every program that is started on the tree. Whoever waits for one gets the signal's reason thrown. */
  signal: AbortSignal;
}

/** A folder to run ripgrep on. */
export interface Tree extends TreeOptions {
  /** A real path. */
  folder: string;
  rules: IgnoreRules;
}

export interface RipgrepRun {
  flags: string[];
  /** Only these files, from the folder. ripgrep opens them whatever ignore files and globs say, and follows links. */
  files?: string[];
  /** What ends each record of the output. */
  terminator: "\n" | "\0";
  /** Gets the records as they come, each starting with a path from the folder. */
  onRecords(records: string[]): void | Promise<void>;
}

export async function openTree(options: TreeOptions): Promise<Tree> {
  const folder = realLocation(options.folder ?? options.root);
  return { ...options, folder, rules: await ignoreRules(realLocation(options.root), folder, options.env) };
}

/** Returns what ripgrep complained of, such as a folder that it could not read. */
export async function runRipgrep({ ripgrep, folder, rules, env, signal }: Tree, run: RipgrepRun): Promise<string> {
  const steps = relative(rules.cwd, folder).replaceAll(sep, "/");
  const prefix = steps ? `./${steps}/` : "./";
  const targets = run.files?.map((file) => prefix + file) ?? [prefix];
  const args = [...COMMON_FLAGS, ...rules.flags, ...run.flags, "--", ...targets];
  const child = startChild(ripgrep, args, { cwd: rules.cwd, env, signal, isContained: true });

  let complaint = "";
  child.stderr
    .setEncoding("utf8")
    .on("data", (text: string) => (complaint = (complaint + text).slice(0, MAX_COMPLAINT_LENGTH)));
  const read = async (): Promise<void> => {
    let partial = "";
    // Unlike the stream's own iterator, this keeps reading while `onRecords` waits. A child's unread output is dropped.
    for await (const [text] of on(child.stdout.setEncoding("utf8"), "data", { close: ["close"] })) {
      const records = (partial + (text as string)).split(run.terminator);
      partial = records.pop() ?? "";
      await run.onRecords(records.filter((each) => each.startsWith(prefix)).map((each) => each.slice(prefix.length)));
    }
  };
  const [{ code }] = await Promise.all([child.ended, read()]);

  signal.throwIfAborted();
  if (code === NOT_FOUND) {
    throw new PalyraError("unsupported", "ripgrep is missing. Install it, so that rg is on PATH.");
  }
  // ripgrep takes it for a mistake when ignore rules leave it nothing to search.
  return complaint.includes("No files were searched") ? "" : complaint.trim();
}
