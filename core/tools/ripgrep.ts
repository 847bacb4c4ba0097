import { statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { startChild } from "../children/child.ts";
import { toolEnvironment } from "../children/environment.ts";
import { PalyraError } from "../errors.ts";
import { displayPath } from "../workspace/paths.ts";
import { repositoryOf } from "../workspace/project.ts";
import type { WorkContext } from "./tool.ts";

const TIMEOUT_MS = 60_000;
const MAX_COMPLAINT_LENGTH = 1000;
const NOT_FOUND = 127;
/** A file, alone or before a NUL and its match, or before the remark that it is binary. */
const OUTPUT_LINE = /^\.\/(.*?)(?:(?:\0|:(?= binary file matches| WARNING: stopped searching binary))(.*?))?\r?$/s;

/** Dot files are part of a project. */
const COMMON_FLAGS = ["--no-config", "--hidden", "--glob=!.git", "--path-separator=/"];

/** Ignore files count outside git too. Inside it, that flag would let in the rules of folders above the repository. */
function ignoreFlags(folder: string): string[] {
  return repositoryOf(folder) ? [] : ["--no-require-git"];
}

export interface Scan {
  /** The file or folder to scan. */
  path: string;
  flags: string[];
  /** Keeps only these files. It is matched here, since ripgrep's own globs would override ignore files. */
  glob?: string;
  /** Gets each output line, split at ripgrep's NUL, with the file relative to `path`. Returns false to stop. */
  onLine(file: string, rest: string): boolean;
}

/** Returns a remark for the model where part of the tree could not be scanned. */
export async function ripgrep(scan: Scan, context: WorkContext): Promise<string | undefined> {
  const stats = statSync(scan.path, { throwIfNoEntry: false });
  if (!stats) throw new PalyraError("not_found", `${displayPath(context.workspace.root, scan.path)} does not exist.`);
  const [cwd, target] = stats.isDirectory() ? [scan.path, "."] : [dirname(scan.path), `./${basename(scan.path)}`];
  const matches = await globMatcher(scan.glob);
  const enough = new AbortController();
  const timeout = AbortSignal.timeout(TIMEOUT_MS);
  const child = startChild(
    await ripgrepProgram(),
    [...COMMON_FLAGS, ...ignoreFlags(cwd), ...scan.flags, "--", target],
    {
      cwd,
      env: toolEnvironment(context.env, context.settings, context.workspace.root),
      signal: AbortSignal.any([context.signal, enough.signal, timeout]),
    },
  );

  let complaint = "";
  child.stderr
    .setEncoding("utf8")
    .on("data", (text: string) => (complaint = (complaint + text).slice(0, MAX_COMPLAINT_LENGTH)));
  // Models write a glob from the folder that they name, or from the workspace root.
  const wanted = (file: string): boolean =>
    matches(file) || matches(displayPath(context.workspace.root, join(cwd, file)).replaceAll("\\", "/"));
  let partial = "";
  child.stdout.setEncoding("utf8").on("data", (text: string) => {
    // Not readline, which also ends a line at a lone carriage return.
    const lines = (partial + text).split("\n");
    partial = lines.pop() ?? "";
    for (const line of lines) {
      const [, file = "", rest = ""] = OUTPUT_LINE.exec(line) ?? [];
      if (file && !enough.signal.aborted && wanted(file) && !scan.onLine(file, rest)) enough.abort();
    }
  });
  const { code } = await child.ended;

  context.signal.throwIfAborted();
  if (code === NOT_FOUND)
    throw new PalyraError("unsupported", "ripgrep is missing. Install it, so that rg is on PATH.");
  if (/regex parse error|not allowed in a regex/.test(complaint)) {
    throw new PalyraError("invalid", `${complaint.trim()}\nTo search for plain text, set literal to true.`);
  }
  if (timeout.aborted) return `[Stopped after ${TIMEOUT_MS / 1000} s. Give a narrower path.]`;
  // ripgrep takes it for a mistake when ignore rules leave it nothing to search.
  return complaint && !complaint.includes("No files were searched") ? `[Not scanned: ${complaint.trim()}]` : undefined;
}

async function globMatcher(glob: string | undefined): Promise<(file: string) => boolean> {
  if (!glob) return () => true;
  const { default: picomatch } = await import("picomatch");
  return picomatch(glob, { dot: true, basename: !glob.includes("/") });
}

/** The optional package's binary, or else the one on PATH. */
export function ripgrepProgram(): Promise<string> {
  return import("./ripgrep-path.ts").then(({ packagedRipgrep }) => packagedRipgrep()).catch(() => "rg");
}
