import { constants, existsSync, readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { PalyraError } from "../../../base/errors.ts";
import type { Store } from "../../../platform/store/store.ts";
import { formatHead, type GitChange, PREFIXES, sameValue } from "../../../schema/workspace/git-change.ts";
import { gitFolderOf } from "../boundary.ts";
import { isSettled, lookAt, stampOf, unlessUnreadable } from "../disk.ts";
import { runGit } from "../git.ts";
import { findVersion, saveContents } from "../history/contents.ts";
import { type Version, versionOf } from "../version.ts";
import type { WorkContext } from "../workspace.ts";

/** Values by name, as in a `GitChange`. */
type Values = Map<string, string>;

interface Listing {
  values: Values;
  /** The values as JSON, for the store. */
  serialized: Version;
  /** When the last of the files that it was read from changed. */
  changedAt: number;
}

/** All of a repository that undo restores. */
export interface GitState {
  refs: Listing;
  index: Listing;
}

/** The hashes under which a state is stored. */
export type SavedGitState = Record<keyof GitState, string>;

const OPERATIONS = {
  "rebase-merge": "rebase",
  "rebase-apply": "rebase",
  MERGE_HEAD: "merge",
  CHERRY_PICK_HEAD: "cherry-pick",
  REVERT_HEAD: "revert",
};
/** Git keeps these in an index entry's flags. */
const INDEX_FLAGS = { "assume-unchanged": 0x8000, "intent-to-add": 0x2000_0000, "skip-worktree": 0x4000_0000 };
const INDEX_ENTRY = /(\d+ \w+ \d)\t([^\0]*)\0(?: {2}.*?(?:flags: (\w+))?\n)*/g;
const MOST_CACHED = 8;

const cache = new Map<string, { sources: string[]; stamp: string; listing: Listing }>();

/** It starts git only if one of git's files has changed since the last call. Undefined if git cannot read the repository. */
export async function readGitState(context: WorkContext, repository: string): Promise<GitState | undefined> {
  const folder = gitFolderOf(repository);
  const common = resolve(folder, readText(join(folder, "commondir")).trim());
  try {
    const [refs, index] = await Promise.all([
      cached(
        `refs ${folder}`,
        () => refSources(folder, common),
        () => readRefs(context, repository, folder, common),
      ),
      cached(
        `index ${folder}`,
        () => [join(folder, "index")],
        () => readIndex(context, repository),
      ),
    ]);
    return { refs, index };
  } catch (error) {
    context.signal.throwIfAborted();
    if (error instanceof PalyraError) return undefined;
    throw error;
  }
}

export function valueIn({ refs, index }: GitState, name: string): string | null {
  return refs.values.get(name) ?? index.values.get(name) ?? null;
}

export function saveGitState(store: Store, { refs, index }: GitState): SavedGitState {
  saveContents(store, [refs.serialized, index.serialized]);
  return { refs: refs.serialized.sha256, index: index.serialized.sha256 };
}

/** What has changed since `saved`. Undefined if that is no longer in the store. */
export function gitDifferences(store: Store, saved: SavedGitState, state: GitState): GitChange[] | undefined {
  const changes: GitChange[] = [];
  for (const part of ["refs", "index"] as const) {
    const { values, serialized } = state[part];
    if (serialized.sha256 === saved[part]) continue;
    const stored = findVersion(store, { mode: serialized.mode, sha256: saved[part] });
    if (!stored) return undefined;
    const earlier = new Map(JSON.parse(stored.content.toString()) as [string, string][]);
    for (const name of new Set([...earlier.keys(), ...values.keys()])) {
      const [before, after] = [earlier.get(name) ?? null, values.get(name) ?? null];
      if (!sameValue(name, before, after)) changes.push({ name, before, after });
    }
  }
  return changes;
}

/** The stash's entries, the oldest first. */
export async function readStash(context: WorkContext, repository: string): Promise<Values> {
  const args = ["log", "--walk-reflogs", "--format=%H %gs", "--ignore-missing", "refs/stash", "--"];
  const entries: Values = new Map();
  for (const [, commit, message] of [
    ...(await runGit(context, repository, args)).matchAll(/^(\w+) (.*)/gm),
  ].reverse()) {
    let name = `${PREFIXES.stash}${commit}`;
    while (entries.has(name)) name += "+";
    entries.set(name, `${entries.size} ${message}`);
  }
  return entries;
}

async function cached(key: string, findSources: () => string[], read: () => Promise<Values>): Promise<Listing> {
  const stampOfAll = (paths: string[]): string =>
    paths
      .map((path) => lookAt(path))
      .map((stats) => stats && stampOf(stats))
      .join(";");
  const known = cache.get(key);
  if (known && known.stamp === stampOfAll(known.sources)) return known.listing;

  const startedAt = Date.now();
  const sources = findSources();
  const stamp = stampOfAll(sources);
  const values = await read();
  const found = sources.flatMap((path) => lookAt(path) ?? []);
  const listing = {
    values,
    serialized: versionOf(constants.S_IFREG, Buffer.from(JSON.stringify([...values]))),
    changedAt: found.reduce((latest, { ctimeMs }) => Math.max(latest, ctimeMs), 0),
  };
  cache.delete(key);
  if (found.every((stats) => isSettled(stats, startedAt))) cache.set(key, { sources, stamp, listing });
  for (const oldest of [...cache.keys()].slice(0, -MOST_CACHED)) cache.delete(oldest);
  return listing;
}

/** Git replaces a loose ref by renaming, so the stamp of its folder stands for all that are in it. */
function refSources(folder: string, common: string): string[] {
  const own = ["HEAD", "reftable/tables.list", ...Object.keys(OPERATIONS)];
  const shared = ["packed-refs", "reftable/tables.list", "refs/stash", "logs/refs/stash", "config"];
  return [
    ...own.map((name) => join(folder, name)),
    ...shared.map((name) => join(common, name)),
    ...[PREFIXES.branch, PREFIXES.tag].flatMap((name) => foldersFrom(join(common, name))),
  ];
}

function foldersFrom(top: string): string[] {
  const entries = unlessUnreadable(() => readdirSync(top, { withFileTypes: true })) ?? [];
  return [top, ...entries.flatMap((entry) => (entry.isDirectory() ? foldersFrom(join(top, entry.name)) : []))];
}

async function readRefs(context: WorkContext, repository: string, folder: string, common: string): Promise<Values> {
  const git = (...args: string[]): Promise<string> => runGit(context, repository, args);
  const format = "--format=%(refname) %(objectname) %(symref)";
  const listed = await git("for-each-ref", format, PREFIXES.branch, PREFIXES.tag, "refs/stash");
  // A symbolic ref follows its target, so it is left out.
  const values: Values = new Map(
    [...listed.matchAll(/^([^ \n]+) (\w+) $/gm)].map(([, ref = "", id = ""]) => [ref, id]),
  );
  if (values.delete("refs/stash")) {
    for (const [name, value] of await readStash(context, repository)) values.set(name, value);
  }
  if (readText(join(common, "config")).includes("[branch ")) {
    const settings = await git("config", "--local", "--list", "-z");
    for (const [, key, value = ""] of settings.matchAll(/(?<=^|\0)(branch\.[^\n\0]+\.(?:remote|merge))\n([^\0]*)/g)) {
      values.set(`${PREFIXES.upstream}${key}`, value);
    }
  }

  let head = readText(join(folder, "HEAD")).replace(/^ref: |\s+$/g, "");
  // In a repository that uses reftable, the file is only a placeholder.
  if (head === "refs/heads/.invalid") {
    head = (await git("symbolic-ref", "HEAD").catch(() => git("rev-parse", "HEAD"))).trimEnd();
  }
  const position = head.startsWith("refs/") ? { ref: head, commit: values.get(head) ?? "" } : { ref: "", commit: head };
  const operation = Object.entries(OPERATIONS).find(([name]) => existsSync(join(folder, name)))?.[1] ?? "";
  return values.set("HEAD", formatHead({ ...position, operation }));
}

async function readIndex(context: WorkContext, repository: string): Promise<Values> {
  // Only `--debug` shows which entries are `git add --intent-to-add`.
  const listed = await runGit(context, repository, ["ls-files", "--stage", "--debug", "-z"], { encoding: "latin1" });
  const values: Values = new Map();
  for (const [, entry, path, bits = "0"] of listed.matchAll(INDEX_ENTRY)) {
    const flags = Object.entries(INDEX_FLAGS).flatMap(([flag, bit]) => (Number.parseInt(bits, 16) & bit ? flag : []));
    const name = `${PREFIXES.index}${path}`;
    const line = [entry, ...flags].join(" ");
    values.set(name, values.has(name) ? `${values.get(name)}\n${line}` : line);
  }
  return values;
}

function readText(path: string): string {
  return (lookAt(path)?.isFile() && unlessUnreadable(() => readFileSync(path, "utf8"))) || "";
}
