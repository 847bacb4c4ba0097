import {
  copyFileSync,
  createReadStream,
  existsSync,
  linkSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  utimesSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { deflateSync } from "node:zlib";
import * as z from "zod";
import { credentialValuesIn } from "../../../base/masking/settings-text.ts";
import { isToolSettings } from "../../../base/secret-files.ts";
import { replaceFile } from "../../../base/whole-files.ts";
import { Disk, lookAt, namesIn, unlessUnreadable } from "../../workspace/disk.ts";
import { toText } from "../../workspace/patch/lines.ts";
import type { Launch } from "../launch.ts";
import { nameFor, writeBytes } from "./files.ts";
import type { HiddenFiles } from "./hidden-files.ts";
import { type Index, modeOf } from "./index-file.ts";
import { objectId } from "./objects.ts";
import { HostGit, type ObjectFormat } from "./repository.ts";

const MAX_HASHED_BYTES = 16 * 2 ** 20;
const COMMITS_PER_PROCESS = 5000;
const UNUSED_COPY_MS = 24 * 60 * 60 * 1000;

/** With these, a merge shows only what differs from all its parents. */
export const RAW_CHANGES = ["-r", "-c", "--root", "--raw", "-z", "--no-abbrev", "--no-renames"];

/** All refs but those that keep a command's refused commits. */
export const USERS_REFS = ["--exclude=refs/palyra/*", "--all"];

/** What a commit made of a file. The id of a deleted one is all zeros. */
export interface FileVersion {
  name: string;
  mode: string;
  id: string;
}

/** What is known of the commits in one object folder. It does not depend on the rules, which change more often. */
const Scan = z.object({
  /** The packs and loose objects that have been read. */
  files: z.array(z.string()),
  /** Each name that a commit has, with all its blobs if it was hidden at the time of the scan. */
  names: z.array(z.tuple([z.string(), z.array(z.string()).nullable()])),
});

interface Context {
  launch: Launch;
  git: HostGit;
  format: ObjectFormat;
  hidden: HiddenFiles;
}

export function parseChanges(output: string): FileVersion[] {
  return [...output.matchAll(/:+([\d ]+ [\da-f ]+) [A-Z]+\0([^\0]*)\0/g)].map(([, fields = "", name = ""]) => {
    const words = fields.split(" ");
    return { name, mode: words[words.length / 2 - 1] ?? "", id: words.at(-1) ?? "" };
  });
}

/** What git reads in place of a hidden blob. */
export function placeholderFor(id: string): Buffer {
  return Buffer.from(`[This version of the file is hidden in the sandbox: ${id}]\n`);
}

/** The folder for what Palyra keeps about a repository, which is known by its object folder. */
export function stateFolderOf({ place }: Launch, store: string): string {
  return join(place.stateRoot, "git", nameFor(store));
}

/** Undefined unless there is a regular file of a modest size, with no link on the way to it. */
export function readWorkingFile(top: string, name: string): Buffer | undefined {
  const stats = new Disk(top).stats(join(top, name));
  if (!stats?.isFile() || stats.size > MAX_HASHED_BYTES) return undefined;
  return unlessUnreadable(() => readFileSync(join(top, name))) ?? undefined;
}

/** The blobs that are a version of a hidden file: in any commit, reachable or not, in an index, or on disk. */
export async function hiddenBlobs(context: Context, stores: string[], indexes: Index[]): Promise<string[]> {
  const { git, format, hidden } = context;
  const versions: [name: string, id: string][] = [];
  for (const store of stores) {
    for (const [name, ids] of await scanHistory(context, store)) for (const id of ids) versions.push([name, id]);
  }
  const staged = indexes.flatMap((index) =>
    [...index].flatMap(([path, entries]) =>
      entries.filter((entry) => modeOf(entry) >> 12 === 0o10).map(({ id }) => ({ name: toText(path), id })),
    ),
  );
  for (const { name, id } of staged) if (hidden.mayHave(name)) versions.push([name, id]);
  const recorded = new Set(versions.map(([, id]) => id));
  for (const { top, name } of hidden.onDisk) {
    const content = readWorkingFile(top, name);
    if (content) versions.push([name, objectId(format, content)]);
  }

  // Content that is tracked under a readable name too is no secret, as when `.env` is a copy of `.env.example`.
  const candidates = new Set(versions.map(([, id]) => id));
  const readable = new Set(staged.flatMap(({ name, id }) => (candidates.has(id) && !hidden.mayHave(name) ? id : [])));
  readable.add(objectId(format, Buffer.alloc(0)));
  const ids = new Set<string>();
  for (const [name, id] of versions) {
    if (ids.has(id) || readable.has(id)) continue;
    if (!isToolSettings(name) || hidden.isDenied(name) || (await holdsCredential(git, id))) ids.add(id);
  }
  const blobs: string[] = [];
  for (const id of await objectsOfType(git, "blob", [...ids])) {
    const search = ["log", "-1", "--format=%H", "--no-patch", `--find-object=${id}`, ...USERS_REFS];
    if (recorded.has(id) || !(await git.text(search))) blobs.push(id);
  }
  return blobs.sort();
}

/** A file of settings may have many versions, and each takes a process to read. */
const checkedBlobs = new Map<string, boolean>();

async function holdsCredential(git: HostGit, id: string): Promise<boolean> {
  const holds = checkedBlobs.get(id) ?? credentialValuesIn(await git.text(["cat-file", "--batch"], [id])).length > 0;
  checkedBlobs.set(id, holds);
  return holds;
}

export async function objectsOfType(git: HostGit, type: string, ids: string[]): Promise<string[]> {
  if (ids.length === 0) return [];
  const lines = (await git.text(["cat-file", "--buffer", "--batch-check=%(objecttype) %(objectname)"], ids)).split(
    "\n",
  );
  return lines.filter((line) => line.startsWith(`${type} `)).map((line) => line.slice(type.length + 1));
}

/** The blobs of each hidden name. It reads only the commits that no earlier scan has. */
async function scanHistory(context: Context, store: string): Promise<[name: string, ids: string[]][]> {
  const { launch, git, hidden } = context;
  const cache = join(stateFolderOf(launch, store), "scan.json");
  const saved = existsSync(cache) ? Scan.safeParse(JSON.parse(readFileSync(cache, "utf8"))).data : undefined;
  const scan = saved?.names.every(([name, ids]) => ids || !hidden.mayHave(name)) ? saved : undefined;
  const names = new Map(scan?.names.map(([name, ids]) => [name, ids && new Set(ids)]));
  const [files, scanned] = [objectFilesIn(store), new Set(scan?.files)];
  const added = files.filter((file) => !scanned.has(file));
  const ids: string[][] = [];
  for (const file of added) ids.push(await idsIn(context, store, file));
  const commits = await objectsOfType(git, "commit", ids.flat());
  for (let at = 0; at < commits.length; at += COMMITS_PER_PROCESS) {
    for (const { name, mode, id } of await changesIn(context, commits.slice(at, at + COMMITS_PER_PROCESS))) {
      if (!names.has(name)) names.set(name, hidden.mayHave(name) ? new Set() : null);
      if (mode.startsWith("100")) names.get(name)?.add(id);
    }
  }
  const result = [...names].map(([name, blobs]): [string, string[] | null] => [name, blobs && [...blobs]]);
  if (added.length > 0) replaceFile(cache, JSON.stringify({ files, names: result }), 0o600);
  return result.flatMap(([name, blobs]) => (blobs && hidden.mayHave(name) ? [[name, blobs]] : []));
}

/** A commit that nothing refers to may have lost its parent or its tree, and git stops at such a one. */
async function changesIn(context: Context, commits: string[]): Promise<FileVersion[]> {
  const { git, launch } = context;
  try {
    return parseChanges(await git.text(["diff-tree", "--stdin", "--no-commit-id", ...RAW_CHANGES], commits));
  } catch {
    launch.signal.throwIfAborted();
    if (commits.length === 1) return filesOf(git, commits[0] ?? "").catch(() => []);
    const half = commits.length >> 1;
    return [...(await changesIn(context, commits.slice(0, half))), ...(await changesIn(context, commits.slice(half)))];
  }
}

export async function filesOf(git: HostGit, commit: string, names: string[] = []): Promise<FileVersion[]> {
  const output = await git.text(["--literal-pathspecs", "ls-tree", "-r", "-z", "--full-tree", commit, "--", ...names]);
  return [...output.matchAll(/(\d+) \w+ (\w+)\t([^\0]*)\0/g)].map(([, mode = "", id = "", name = ""]) => ({
    name,
    mode,
    id,
  }));
}

/** Each loose object, and each pack's index. */
function objectFilesIn(store: string): string[] {
  const list = (folder: string): string[] => namesIn(join(store, folder));
  return list("")
    .flatMap((folder) => (/^([\da-f]{2}|pack)$/.test(folder) ? list(folder).map((name) => `${folder}/${name}`) : []))
    .filter((file) => /^(pack\/[^.].*\.idx|\w\w\/[\da-f]+)$/.test(file));
}

async function idsIn({ git, format }: Context, store: string, file: string): Promise<string[]> {
  if (!file.endsWith(".idx")) return [file.replace("/", "")];
  const options = format === "sha1" ? [] : [`--object-format=${format}`];
  const listing = await git.bytes(["show-index", ...options], createReadStream(join(store, file)));
  return listing.toString().match(/\b[\da-f]{40,}/g) ?? [];
}

/**
 * A copy of an object folder that has a placeholder for each of `blobs`. It is made of hard links, except for the
 * packs that hold one of them.
 */
export async function storeWithout(context: Context, store: string, blobs: string[]): Promise<string> {
  const copies = join(stateFolderOf(context.launch, store), "filtered");
  const copy = join(copies, nameFor(blobs.join()));
  mkdirSync(join(copy, "pack"), { recursive: true });
  utimesSync(copy, new Date(), new Date());
  for (const other of readdirSync(copies).map((name) => join(copies, name))) {
    if (Date.now() - (lookAt(other)?.mtimeMs ?? 0) > UNUSED_COPY_MS) rmSync(other, { recursive: true, force: true });
  }
  const placeholders = new Map(blobs.map((id) => [`${id.slice(0, 2)}/${id.slice(2)}`, placeholderFor(id)]));
  const [wanted, present] = [new Set([...objectFilesIn(store), ...placeholders.keys()]), new Set(objectFilesIn(copy))];
  const drafts = mkdtempSync(join(copies, "draft-"));
  try {
    for (const file of [...wanted].filter((each) => !present.has(each))) {
      const [placeholder, draft] = [placeholders.get(file), join(drafts, basename(file))];
      if (placeholder) writeBytes(draft, deflateSync(`blob ${placeholder.length}\0${placeholder.toString()}`));
      else if (file.endsWith(".idx")) await copyPack(context, store, file, new Set(blobs), drafts);
      else linkOrCopy(join(store, file), draft);
      mkdirSync(dirname(join(copy, file)), { recursive: true });
      for (const part of partsOf(file)) renameSync(join(drafts, basename(part)), join(copy, part));
    }
  } finally {
    rmSync(drafts, { recursive: true, force: true });
  }
  const outdated = [...present].filter((file) => !wanted.has(file));
  for (const part of outdated.flatMap(partsOf)) rmSync(join(copy, part), { force: true });
  return copy;
}

/** Git finds a pack by its index, so that comes last. */
function partsOf(file: string): string[] {
  return file.endsWith(".idx") ? [file.replace(/idx$/, "pack"), file] : [file];
}

async function copyPack(
  context: Context,
  store: string,
  file: string,
  without: Set<string>,
  folder: string,
): Promise<void> {
  const ids = await idsIn(context, store, file);
  const kept = ids.filter((id) => !without.has(id));
  const name = kept.length < ids.length ? await repack(context, join(store, file), kept, folder) : undefined;
  for (const part of partsOf(file)) {
    const target = join(folder, basename(part));
    if (name) renameSync(join(folder, `new-${name}.${part.split(".").at(-1)}`), target);
    else linkOrCopy(join(store, part), target);
  }
}

/** In a repository that has only that pack, so that a forged index cannot fetch objects from anywhere else. */
async function repack({ launch, format }: Context, index: string, ids: string[], folder: string): Promise<string> {
  const gitDir = mkdtempSync(join(folder, "git-"));
  for (const each of ["refs", "objects/pack"]) mkdirSync(join(gitDir, each), { recursive: true });
  writeBytes(join(gitDir, "HEAD"), "ref: refs/heads/none\n");
  writeBytes(join(gitDir, "config"), `[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = ${format}\n`);
  for (const part of partsOf(index)) linkOrCopy(part, join(gitDir, "objects/pack", basename(part)));
  // Git keeps the deltas that the pack has, except those against an object that is left out.
  const pack = ["-c", "pack.packSizeLimit=0", "pack-objects", "-q", "--window=0", "--delta-base-offset"];
  const git = new HostGit(gitDir, launch.place.env, launch.signal);
  return (await git.text([...pack, join(folder, "new")], ids)).trim();
}

function linkOrCopy(source: string, target: string): void {
  if (unlessUnreadable(() => linkSync(source, target)) === null) copyFileSync(source, target);
}
