import { createHash } from "node:crypto";
import { lstatSync } from "node:fs";
import { join } from "node:path";
import { UNKNOWN } from "../../../base/disk.ts";
import { repositoryOf } from "../../../base/project.ts";
import type { Store } from "../../../platform/store/store.ts";
import { type GitChange, ofKind, parseStash, type SavedGit } from "../../../schema/workspace/git-change.ts";
import { gitFolderOf } from "../boundary.ts";
import { lookAt, stampOf, unlessUnreadable } from "../disk.ts";
import { readGit } from "../git.ts";
import { loadVersion } from "../history/contents.ts";
import type { Change, State } from "../version.ts";
import type { WorkContext } from "../workspace.ts";
import type { Effects } from "./effects.ts";

export interface ReflogEntry {
  commit: string;
  message: string;
  /** The message's first word. */
  verb: string;
}

/** What git did while a command ran, going by HEAD's reflog. */
export interface GitActivity {
  /** The reflog's new entries, the latest first. */
  entries: ReflogEntry[];
  /** Of a sandboxed command: the names of all that it changed, and which of those entries it wrote. */
  saved?: { names: Set<string>; entries: ReflogEntry[] };
  /** Who ran an operation that rewrites working files. */
  byCommand: boolean;
  byOthers: boolean;
  /** Whether a change leaves its file just as that operation would. */
  wrote: (change: Change<State>) => boolean;
  /** Whether the commit that the operation went from holds what the file was before. */
  wasCommitted(change: Change<State>): boolean;
  /** Whether the operation may have written the file: the commit that it went to has another version, or none any more. */
  touched(change: Change<State>): boolean;
}

/** The subcommands that rewrite working files, each with the words that its reflog messages start with. */
const REFLOG_VERBS = new Map(
  Object.entries({
    am: ["am"],
    bisect: ["checkout"],
    checkout: ["checkout"],
    "cherry-pick": ["cherry-pick"],
    merge: ["merge"],
    pull: ["pull"],
    rebase: ["rebase"],
    reset: ["reset"],
    restore: [],
    revert: ["revert"],
    stash: ["reset"],
    switch: ["checkout"],
  }),
);
const MOST_ENTRIES = 500;
const MOST_STASH_ENTRIES = 5;

/** The last reflog that was read. Starting git twice for every command would cost more than most commands do. */
let lastRead: { stamp: string; entries: string[] } | undefined;

/** The latest entry of HEAD's reflog. It is "" in a repository that has none, and undefined outside a repository. */
export async function gitPosition(context: WorkContext, root: string): Promise<string | undefined> {
  return repositoryOf(root) ? ((await readReflog(context, root))[0] ?? "") : undefined;
}

export async function gitActivity(
  context: WorkContext,
  root: string,
  position: string | undefined,
  effects: Effects,
  savedGit: SavedGit[] | undefined,
): Promise<GitActivity> {
  const reflog = position === undefined ? [] : await readReflog(context, root);
  const known = reflog.indexOf(position ?? "");
  const entries = (known < 0 ? reflog : reflog.slice(0, known)).map(parseEntry);
  const rewrites = entries.filter(({ verb }) => REFLOG_VERBS.has(verb));
  const saved = savedGit && savedIn(root, savedGit, entries);
  const ownVerbs = effects.git.flatMap((subcommand) => REFLOG_VERBS.get(subcommand) ?? []);
  const isOwn = (entry: ReflogEntry): boolean => saved?.entries.includes(entry) ?? ownVerbs.includes(entry.verb);
  const byCommand = effects.git.some((subcommand) => REFLOG_VERBS.has(subcommand)) || rewrites.some(isOwn);
  const byOthers = !rewrites.every(isOwn);
  const activity = { entries, saved, byCommand, byOthers };
  if (!position || (!byCommand && !byOthers))
    return { ...activity, wrote: () => false, wasCommitted: () => false, touched: () => false };

  const start = parseEntry(position).commit;
  const earlier = await readTree(context, root, start);
  const later = rewrites[0] ? await readTree(context, root, rewrites[0].commit) : earlier;
  const stamped = await readStamped(context, root);
  const { store } = context.workspace.services;
  // A filter, such as that of Git LFS, gives a file other content than its blob has.
  const isCheckedOut = (path: string): boolean => stamped.get(path) === indexStamp(later.get(path), path);
  return {
    ...activity,
    wrote: ({ path, after }) =>
      after ? holds(store, later, path, after) || isCheckedOut(path) : earlier.has(path) && !later.has(path),
    wasCommitted: ({ path, before }) => holds(store, earlier, path, before),
    touched: ({ path, before }) => (earlier.has(path) || later.has(path)) && !holds(store, later, path, before),
  };
}

function savedIn(root: string, savedGit: SavedGit[], entries: ReflogEntry[]): GitActivity["saved"] {
  const { names = new Set<string>(), moves = [] } = savedGit.find(({ top }) => top === repositoryOf(root)) ?? {};
  const isSaved = (entry: ReflogEntry): boolean =>
    moves.some(({ commit, message }) => commit === entry.commit && message === entry.message);
  return { names, entries: entries.filter(isSaved) };
}

/** Adds the files that the command's own `git stash -u` removed, and those that its `pop` or `apply` brought back. */
export async function withStashedFiles(
  context: WorkContext,
  root: string,
  activity: GitActivity,
  changes: GitChange[],
  { gitCalls = [] }: Effects,
): Promise<GitActivity> {
  const { store } = context.workspace.services;
  const listed = ofKind(changes, "stash")
    .filter(({ attributed }) => attributed)
    .map(({ name, after }) => ({ entry: parseStash(name, null).commit, isAdded: after !== null }));
  const applied = gitCalls
    .filter(({ name, words }) => name === "stash" && words[0] === "apply")
    .map(({ words }) => words.slice(1).find((word) => !word.startsWith("-")) ?? "0")
    .filter((word) => !word.includes(UNKNOWN))
    .map((word) => ({ entry: /^\d{1,4}$/.test(word) ? `stash@{${word}}` : word, isAdded: false }));
  const explanations = [activity.wrote];
  for (const { entry, isAdded } of [...listed, ...applied].slice(0, MOST_STASH_ENTRIES)) {
    const treeAt = (suffix: string): Promise<Map<string, string>> => readTree(context, root, entry + suffix);
    const [base, tracked, untracked] = await Promise.all([treeAt("^"), treeAt(""), treeAt("^3")]);
    const stashed = new Map([...tracked, ...untracked]);
    explanations.push(({ path, before, after }) => {
      const [clean, dirty] = isAdded ? [after, before] : [before, after];
      return (
        (base.has(path) || stashed.has(path)) && holds(store, base, path, clean) && holds(store, stashed, path, dirty)
      );
    });
  }
  const byCommand = activity.byCommand || listed.length > 0;
  return { ...activity, byCommand, wrote: (change) => explanations.some((explains) => explains(change)) };
}

function holds(store: Store, tree: Map<string, string>, path: string, state: State | null): boolean {
  const blob = tree.get(path);
  return state && blob ? isBlob(loadVersion(store, state).content, blob) : !state && !blob;
}

async function readReflog(context: WorkContext, root: string): Promise<string[]> {
  const folder = gitFolderOf(repositoryOf(root) ?? root);
  const files = ["logs/HEAD", "reftable/tables.list"].flatMap((name) => lookAt(join(folder, name)) ?? []);
  const stamp = JSON.stringify([folder, files.map(stampOf)]);
  if (lastRead?.stamp === stamp) return lastRead.entries;
  const format = ["--date=unix", "--format=%H %gd %gs"];
  const log = await readGit(context, root, ["log", "--walk-reflogs", `--max-count=${MOST_ENTRIES}`, ...format]);
  lastRead = { stamp, entries: log?.split("\n").filter(Boolean) ?? [] };
  return lastRead.entries;
}

function parseEntry(line: string): ReflogEntry {
  const [, commit = "", message = "", verb = ""] = /^(\S+) \S+ (([\w-]*).*)/.exec(line) ?? [];
  return { commit, message, verb };
}

/** The blob of each file below `root`, by its absolute path. */
async function readTree(context: WorkContext, root: string, commit: string): Promise<Map<string, string>> {
  const listing = (await readGit(context, root, ["ls-tree", "-r", "-z", commit])) ?? "";
  const blobs = listing.matchAll(/\d+ blob (\w+)\t([^\0]*)\0/g);
  return new Map([...blobs].map(([, blob = "", name = ""]) => [join(root, name), blob]));
}

/** The `indexStamp` that the index has for each file below `root`. */
async function readStamped(context: WorkContext, root: string): Promise<Map<string, string>> {
  const listing = (await readGit(context, root, ["ls-files", "--stage", "--debug", "-z"])) ?? "";
  const entries = listing.matchAll(/\d+ (\w+) 0\t([^\0]*)\0.*\n {2}mtime: (\d+:\d+)\n/g);
  return new Map([...entries].map(([, blob, name = "", time]) => [join(root, name), `${blob} ${time}`]));
}

/** What the index has for a file that nobody has written since git checked out `blob` there. */
function indexStamp(blob: string | undefined, path: string): string {
  const time = unlessUnreadable(() => lstatSync(path, { bigint: true }))?.mtimeNs ?? 0n;
  return `${blob} ${time / 1_000_000_000n}:${time % 1_000_000_000n}`;
}

/** Git may have given the file CRLF line endings. */
function isBlob(content: Buffer, blob: string): boolean {
  const idOf = (bytes: Buffer): string =>
    createHash(blob.length === 40 ? "sha1" : "sha256")
      .update(`blob ${bytes.length}\0`)
      .update(bytes)
      .digest("hex");
  if (idOf(content) === blob) return true;
  return idOf(Buffer.from(content.toString("latin1").replaceAll("\r\n", "\n"), "latin1")) === blob;
}
