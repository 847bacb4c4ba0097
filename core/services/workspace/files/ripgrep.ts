import { type Stats, statSync } from "node:fs";
import { basename, dirname, join, resolve, sep } from "node:path";
import { statOf } from "../../../base/disk.ts";
import { PalyraError } from "../../../base/errors.ts";
import { IGNORE_FILES } from "../../../base/file-tree/ignore-rules.ts";
import { type Listing, listTree } from "../../../base/file-tree/list.ts";
import { openTree, runRipgrep, type Tree } from "../../../base/file-tree/tree.ts";
import { displayPath } from "../../../base/paths.ts";
import { queryGit } from "../../../base/processes/git.ts";
import { timeoutSignal } from "../../../base/timeout.ts";
import { toolEnvironment } from "../../../platform/environment.ts";
import { hasStamp, isSettled, stampOf } from "../disk.ts";
import type { WorkContext } from "../workspace.ts";

const TIMEOUT_MS = 60_000;
/** How much of a command line the names of files may fill. Windows allows 32,767 characters in all. */
const MAX_NAMES_LENGTH = process.platform === "win32" ? 8000 : 50_000;
/** A file, alone or before a NUL and its match, or before the remark that it is binary. */
const OUTPUT_LINE = /^(.*?)(?:(?:\0|:(?= binary file matches| WARNING: stopped searching binary))(.*?))?\r?$/s;

export interface Scan {
  /** The file or folder to scan. */
  path: string;
  /** `["--files"]` for a listing, or else those of a search. */
  flags: string[];
  /** Keeps only these files. It is matched here, since ripgrep's own globs would override ignore files. */
  glob?: string;
  /** Whether a glob in `flags` excludes the file. ripgrep's globs do not apply to the tracked files that are named to it. */
  isExcluded?(file: string): boolean;
  /** Gets each output line, split at ripgrep's NUL, with the file relative to `path`. Returns false to stop. */
  onLine(file: string, rest: string): boolean;
}

type Report = (file: string, rest?: string) => void;

/**
 * Scans the files that git tracks or that no ignore file excludes. Returns a remark for the model where part of the tree
 * could not be scanned.
 */
export async function ripgrep(scan: Scan, context: WorkContext): Promise<string | undefined> {
  const { root } = context.workspace;
  const stats = statSync(scan.path, { throwIfNoEntry: false });
  if (!stats) throw new PalyraError("not_found", `${displayPath(root, scan.path)} does not exist.`);
  const folder = stats.isDirectory() ? scan.path : dirname(scan.path);
  const enough = new AbortController();
  const timeout = timeoutSignal(TIMEOUT_MS);
  const signal = AbortSignal.any([context.signal, enough.signal, timeout]);
  const env = toolEnvironment(context.env, context.settings, root);
  const tree = await openTree({ ripgrep: await ripgrepProgram(), root, folder, env, signal });

  const matches = await globMatcher(scan.glob);
  // Models write a glob from the folder that they name, or from the workspace root.
  const isWanted = (file: string): boolean =>
    matches(file) || matches(displayPath(root, join(folder, file)).replaceAll("\\", "/"));
  const report: Report = (file, rest = "") => {
    if (!signal.aborted && isWanted(file) && !scan.onLine(file, rest)) enough.abort();
  };

  let complaint = "";
  try {
    if (!stats.isDirectory()) complaint = await scanLines(tree, scan.flags, report, [basename(scan.path)]);
    else if (scan.flags.includes("--files")) complaint = (await listTree(tree, report)).complaint;
    else complaint = await searchTree(tree, scan.flags, report, (file) => isWanted(file) && !scan.isExcluded?.(file));
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    // If one program failed, another may still be running.
    enough.abort();
  }

  context.signal.throwIfAborted();
  if (timeout.aborted) return `[Stopped after ${TIMEOUT_MS / 1000} s. Give a narrower path.]`;
  return complaint ? `[Not scanned: ${complaint}]` : undefined;
}

/** Searches what ripgrep's walk reaches, and then the tracked files that it left out. */
async function searchTree(
  tree: Tree,
  flags: string[],
  report: Report,
  mayOpen: (file: string) => boolean,
): Promise<string> {
  const [complaint, rest] = await Promise.all([scanLines(tree, flags, report), trackedButIgnored(tree)]);
  const complaints = [complaint];
  for (const files of commandLines(rest.filter(mayOpen), tree.folder.length)) {
    complaints.push(await scanLines(tree, flags, report, files));
  }
  return [...new Set(complaints)].filter(Boolean).slice(0, 2).join("\n");
}

async function scanLines(tree: Tree, flags: string[], report: Report, files?: string[]): Promise<string> {
  const onRecords = (lines: string[]): void => {
    for (const line of lines) {
      const [, file = "", rest] = OUTPUT_LINE.exec(line) ?? [];
      report(file, rest);
    }
  };
  const complaint = await runRipgrep(tree, { flags, files, terminator: "\n", onRecords });
  if (/regex parse error|not allowed in a regex/.test(complaint)) {
    throw new PalyraError("invalid", `${complaint}\nTo search for plain text, set literal to true.`);
  }
  return complaint;
}

/** Splits `files` into groups that each fit a command line, where each name may get a prefix of `prefixLength`. */
function* commandLines(files: string[], prefixLength: number): Generator<string[]> {
  let group: string[] = [];
  let length = 0;
  for (const file of files) {
    group.push(file);
    length += prefixLength + file.length;
    if (length < MAX_NAMES_LENGTH) continue;
    yield group;
    [group, length] = [[], 0];
  }
  if (group.length > 0) yield group;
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

const MAX_TREES = 8;

interface Answer {
  files: string[];
  /** Everything that the answer depends on, with its stamp if it existed. */
  sources: { path: string; stamp: ReturnType<typeof stampOf> | undefined }[];
}

const answers = new Map<string, Answer>();

/**
 * The files that git tracks and that ripgrep's walk leaves out. Listing a tree for them adds a third to a search,
 * so the answer is kept until a folder, an ignore file or an index changes.
 */
export async function trackedButIgnored(tree: Tree): Promise<string[]> {
  const key = JSON.stringify([tree.folder, tree.rules]);
  const known = answers.get(key);
  if (known && isCurrent(known)) return known.files;

  const startedAt = Date.now();
  const listing = await listTree(tree, () => {});
  const sources = await sourcesOf(tree, listing);
  answers.delete(key);
  if (sources.every(({ stats }) => !stats || isSettled(stats, startedAt))) {
    const stamped = sources.map(({ path, stats }) => ({ path, stamp: stats && stampOf(stats) }));
    answers.set(key, { files: listing.trackedButIgnored, sources: stamped });
    for (const oldest of [...answers.keys()].slice(0, -MAX_TREES)) answers.delete(oldest);
  }
  return listing.trackedButIgnored;
}

function isCurrent({ sources }: Answer): boolean {
  return sources.every(({ path, stamp }) => {
    const { stats } = lookAt(path);
    return stats && stamp ? hasStamp(stats, stamp) : !stats && !stamp;
  });
}

async function sourcesOf(tree: Tree, listing: Listing): Promise<ReturnType<typeof lookAt>[]> {
  const gitFiles: string[] = [];
  for (const repository of listing.repositories) {
    const cwd = join(tree.folder, repository);
    const printed = await queryGit(["rev-parse", "--git-path", "index", "--git-path", "info/exclude"], {
      ...tree,
      cwd,
    });
    gitFiles.push(...(printed?.trimEnd().split("\n") ?? [".git"]).map((path) => resolve(cwd, path)));
  }
  const folders = [...listing.folders].map((folder) => tree.folder + sep + folder);
  // One that is missing cannot appear without changing its folder's stamp.
  const ignoreFiles = folders.flatMap((folder) => IGNORE_FILES.map((name) => lookAt(folder + name)));
  return [
    ...[...tree.rules.outerFiles, ...gitFiles, ...folders].map(lookAt),
    ...ignoreFiles.filter(({ stats }) => stats),
  ];
}

function lookAt(path: string): { path: string; stats?: Stats | undefined } {
  return { path, stats: statOf(path) };
}
