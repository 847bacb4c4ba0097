import { closeSync, constants, mkdirSync, openSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { ancestry } from "../../../base/disk.ts";
import { contains } from "../../../base/paths.ts";
import { someOf } from "../../../base/text.ts";
import { PREFIXES } from "../../../schema/workspace/git-change.ts";
import { isGitPath } from "../../workspace/boundary.ts";
import { lookAt } from "../../workspace/disk.ts";
import { toText } from "../../workspace/patch/lines.ts";
import { GitFiles, updateLocked } from "./files.ts";
import { filesOf, objectsOfType, readWorkingFile } from "./history.ts";
import { contentOf, formatIndex, IGNORE_FILE, type Index, type IndexEntry, modeOf, newEntry } from "./index-file.ts";
import { objectId } from "./objects.ts";
import { HostGit, type Worktree } from "./repository.ts";
import { DELETED, keysOf, type Saving } from "./saving.ts";

const GITLINK = 0o160000;
const MODES = new Set([0o100644, 0o100755, 0o120000, GITLINK]);

/** Entry by entry, so that the user keeps their flags, and what they have staged meanwhile. */
export async function saveIndex(saving: Saving, worktree: Worktree, gitDir: string): Promise<void> {
  const base = saving.baseIndexes.get(gitDir) ?? new Map<string, IndexEntry[]>();
  const after = await saving.readIndex(saving.after, gitDir);
  const paths = [...new Set([...base.keys(), ...after.keys()])];
  const changed = new Set(paths.filter((path) => contentOf(base.get(path)) !== contentOf(after.get(path))));
  const refused = await refusedEntries(saving, worktree, [...changed], after);
  const file = join(worktree.gitDir, "index");
  let time = lookAt(saving.after.path(join(gitDir, "index")))?.mtimeMs ?? 0;
  await updateLocked(file, async () => {
    const index = await saving.readIndex(new GitFiles(saving.commonDir), gitDir);
    for (const path of paths) {
      const [before, current, now] = [base.get(path), index.get(path), after.get(path)];
      if (contentOf(current) !== contentOf(before)) {
        // The older time makes git check the user's newer entries against their files.
        time = Math.min(time, lookAt(file)?.mtimeMs ?? time);
        if (changed.has(path) && contentOf(current) !== contentOf(now)) refused.add(path);
      } else if (refused.has(path)) continue;
      else if (now) index.set(path, mergedEntries(saving, path, before, current, now));
      else index.delete(path);
    }
    return formatIndex(index, saving.manifest.format);
  });
  utimesSync(file, new Date(time), new Date(time));
  if (refused.size > 0) saving.notes.push(`The index keeps what the user had for ${someOf([...refused].map(toText))}.`);
  const saved = [...changed].filter((path) => !refused.has(path));
  const flagged = paths.filter((path) => flagsOf(base.get(path)) !== flagsOf(after.get(path)));
  for (const path of [...saved, ...flagged]) saving.saved.get(worktree.gitDir)?.names.add(PREFIXES.index + path);
  await updateWorkingFiles(saving, worktree, gitDir, saved, base, after);
}

function mergedEntries(
  saving: Saving,
  path: string,
  before: IndexEntry[] = [],
  current: IndexEntry[] = [],
  now: IndexEntry[],
): IndexEntry[] {
  const isMarked = flagsOf(before) === IGNORE_FILE && saving.hidden.has(toText(path));
  // The stamp of a hidden blob's file is that of its placeholder.
  if (!isMarked && !now.some(({ id }) => saving.manifest.hiddenBlobs.includes(id)))
    return flagsOf(now) === flagsOf(before) ? now.map((entry) => withFlags(entry, flagsOf(current))) : now;
  if (contentOf(now) === contentOf(before)) return current;
  return now.map((entry) => withFlags(newEntry(modeOf(entry), entry.id, entry.flags), flagsOf(current)));
}

/** Those that name a file of git's own or a missing object, and those that invent or expose a hidden version. */
async function refusedEntries(
  saving: Saving,
  worktree: Worktree,
  changed: string[],
  after: Index,
): Promise<Set<string>> {
  const entriesOf = (path: string): IndexEntry[] => after.get(path) ?? [];
  const ids = changed.flatMap(entriesOf).map(({ id }) => id);
  const blobs = new Set(await objectsOfType(saving.git, "blob", ids));
  // A partial clone has no blobs for the files that a sparse checkout leaves out.
  const isPresent = (entry: IndexEntry): boolean =>
    modeOf(entry) === GITLINK || blobs.has(entry.id) || (entry.flags & IGNORE_FILE) !== 0;
  const isSound = (entry: IndexEntry): boolean =>
    MODES.has(modeOf(entry)) && isPresent(entry) && !saving.placeholders.has(entry.id);
  const isInside = (name: string): boolean => !isGitPath(name) && !/(^|\/)\.{0,2}(\/|$)/.test(name);
  const refused = changed.filter(
    (path) => after.has(path) && !(isInside(toText(path)) && entriesOf(path).every(isSound)),
  );

  const isSuspect = (name: string, entries: IndexEntry[]): boolean =>
    isInside(name) && (saving.wasHidden(name) || entries.some(({ id }) => saving.exposes({ name, id })));
  const hidden = changed.filter((path) => isSuspect(toText(path), entriesOf(path)));
  const names = hidden.map(toText);
  const known = await saving.knownVersions(names);
  const inHead =
    names.length > 0
      ? await filesOf(new HostGit(worktree.gitDir, saving.launch.place.env), "HEAD", names).catch(() => [])
      : [];
  for (const name of names) if (!inHead.some((file) => file.name === name)) known.add(`${DELETED} ${name}`);
  const invented = hidden.filter((path) => !keysOf(toText(path), after.get(path)).every((key) => known.has(key)));
  return new Set([...refused, ...invented]);
}

/**
 * Git could not update the hidden and read-only files, so they would look changed to the user. A hidden one that
 * had no changes of the user's gets the version that git would have given it.
 */
async function updateWorkingFiles(
  saving: Saving,
  { top }: Worktree,
  gitDir: string,
  paths: string[],
  base: Index,
  after: Index,
): Promise<void> {
  const { view, rules, roots } = saving.launch;
  const log = join(gitDir, "logs/HEAD");
  const moves = (saving.after.read(log) ?? "").slice(saving.base.read(log)?.length);
  // A reset may be meant to leave the files alone.
  const isCheckout = /\t(?!reset:|commit)/.test(moves) && !/\treset: moving to (?!HEAD$)/m.test(moves);
  const stale: string[] = [];
  for (const path of paths) {
    const [name, entry] = [toText(path), after.get(path)?.[0]];
    const file = join(top, name);
    const isHidden = saving.hidden.mayHave(name) || saving.manifest.hiddenBlobs.includes(entry?.id ?? "");
    if (!isHidden && view.accessAt(file) === "write") continue;
    const content = readWorkingFile(top, name);
    const id = content && objectId(saving.manifest.format, content);
    if (id === entry?.id || (entry && modeOf(entry) >> 12 !== 0o10)) continue;
    const isPlaceholder = saving.placeholders.has(id ?? "");
    if (!isPlaceholder && !saving.wasHidden(name) && view.accessAt(file) === "write") continue;
    const isClean = id === base.get(path)?.[0]?.id && (id !== undefined || !lookAt(file));
    const isUnlocked = saving.hidden.mayHave(name) || view.accessAt(file) === "write";
    const mayWrite = isUnlocked && roots.some((root) => contains(root, file)) && !rules.covers("deny", "edit", file);
    if (mayWrite && (isPlaceholder || (isClean && isCheckout)) && hasNoLinks(top, file))
      await checkOut(saving, file, entry);
    else if (isPlaceholder || isClean) stale.push(name);
  }
  if (stale.length === 0) return;
  saving.notes.push(
    `Git could not update ${someOf(stale)}, which the sandbox hides or locks, so the user's git shows a change there. \`git restore\` outside the sandbox updates a file.`,
  );
}

async function checkOut(saving: Saving, file: string, entry: IndexEntry | undefined): Promise<void> {
  if (!entry) return rmSync(file, { force: true });
  const content = await saving.git.bytes(["cat-file", "blob", entry.id]);
  mkdirSync(dirname(file), { recursive: true });
  // In place, since a new file would not be hidden from the commands that are running.
  const flag = constants.O_WRONLY | constants.O_CREAT | constants.O_TRUNC | constants.O_NOFOLLOW | constants.O_NONBLOCK;
  const descriptor = openSync(file, flag, modeOf(entry) & 0o777);
  try {
    writeFileSync(descriptor, content);
  } finally {
    closeSync(descriptor);
  }
}

function flagsOf(entries: IndexEntry[] = []): number {
  return (entries[0]?.flags ?? 0) & IGNORE_FILE;
}

function withFlags(entry: IndexEntry, flags: number): IndexEntry {
  return { ...entry, flags: (entry.flags & ~IGNORE_FILE) | flags };
}

function hasNoLinks(top: string, file: string): boolean {
  return ancestry(file).every((path) => !contains(top, path) || !lookAt(path)?.isSymbolicLink());
}
