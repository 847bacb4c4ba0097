import type { Arguments } from "./flags.ts";
import type { Tree } from "./trees.ts";

/** A word as the program receives it, or undefined where that is known only once the command runs. */
export type Word = string | undefined;

export interface Surroundings {
  /** The folder that the command starts in. */
  cwd: string;
  /** The folders of the workspace. */
  roots: readonly string[];
  home: string;
}

export interface Redirection {
  /** With its descriptor, if it names one: `>`, `2>>`, `<`. */
  operator: string;
  target: string;
}

/** One simple command, or one piece of syntax that needs a decision of its own. */
export interface CommandPart {
  text: string;
  /** The program and its arguments, after quotes, braces, `~`, globs and known variables are expanded. */
  words: Word[];
  /** Leading assignments, as `NAME=value`. */
  assignments: Word[];
  /** Redirections from and to files. Harmless ones, such as `2>&1` and `>/dev/null`, are left out. */
  redirections: Redirection[];
  /** Safe with no prompt: it changes nothing, stays in the workspace and reads no secret. */
  readOnly: boolean;
  /** True if it is `readOnly`, or would be but for reading secrets or reading outside the workspace. */
  onlyReads: boolean;
  /** Why it is not `readOnly`, as a sentence. */
  reason?: string;
  /** False if its words do not say what it does, so that no allow rule may match it. */
  matchable: boolean;
  /** The likely secrets that it would read, as absolute paths. */
  secrets: string[];
  /** What it visibly writes, as absolute paths: both as named and with links resolved. A folder stands for its contents. */
  writes: string[];
  /** Every command that it may start, itself included, as seen through wrappers and `bash -c`. Deny rules use these. */
  runs: Word[][];
  /** What `~` means in a pattern that is matched against this part. */
  home: string;
}

/** For a part that may not run: whether it has run if the whole command succeeds, or nothing shows. */
export type Condition = "on-success" | "unknown";

/** One start of git. What it would run or print depends on the repository, which the analysis does not open. */
export interface GitCall {
  cwd: string | undefined;
  /** The subcommand, such as `log` or `stash show`. */
  name: string;
  args: Arguments;
  /** Whether the subcommand is one of those that can be read-only. */
  isQuery: boolean;
  /** Whether the meaning of each of its options and arguments is known. */
  isUnderstood: boolean;
  /** What it is given with `-c`, as `name=value`. */
  settings?: string[];
  /** Whether an option or a variable may point it at another repository than that of `cwd`. */
  isRedirected?: boolean;
}

export interface CommandAnalysis {
  /** Substitutions come before the command that holds them. A loop gives a part for each distinct round. */
  parts: CommandPart[];
  /** Whether every part is. */
  readOnly: boolean;
  /** Those of all parts, without repeats. */
  secrets: string[];
  writes: string[];
  /** What it visibly reads or looks at: each absolute path as it is named, with where that leads. */
  reads: Map<string, string>;
  /** The folders among them that it reads recursively. */
  trees: Tree[];
  /** The real paths that it visibly moves away. */
  moved: Set<string>;
  conditions: Map<CommandPart, Condition>;
  /** In order, with repeats. */
  gitCalls: GitCall[];
}

export function allKnown(words: Word[]): words is string[] {
  return !words.includes(undefined);
}

/** `/bin/rm` and `RM.exe` both give `rm`. */
export function programName(word: Word): string {
  const name = word?.split(/[\\/]/).at(-1) ?? "";
  return name.toLowerCase().replace(/\.(exe|cmd|bat)$/, "");
}

/** The entries of a table that is written as words with space between them. */
export function list(words: string): string[] {
  return words.match(/\S+/g) ?? [];
}
