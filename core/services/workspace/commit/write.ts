import {
  chmodSync,
  closeSync,
  fchmodSync,
  fchownSync,
  fsyncSync,
  mkdirSync,
  openSync,
  readdirSync,
  rmdirSync,
  symlinkSync,
  unlinkSync,
  writeFileSync,
} from "node:fs";
import { rename } from "node:fs/promises";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { errorCode, PalyraError } from "../../../base/errors.ts";
import { displayPath } from "../../../base/paths.ts";
import { BUSY_CODES, RETRY_AFTER_MS } from "../../../base/whole-files.ts";
import { Disk, lstatIfThere, systemMessage } from "../disk.ts";
import { foldersAbove } from "../plan/folders.ts";
import { type Change, kindOf, newFolder, permissions, type Version } from "../version.ts";
import type { WriteLog } from "./write-log.ts";

/** An fsync costs as much as writing a dozen files. Larger patches are checked for a power cut afterwards. */
const MOST_FILES_FLUSHED = 16;
/** As many as Node has threads for. */
const RENAMES_AT_ONCE = 4;

export interface WriteTarget {
  root: string;
  /** The patch's id, which marks its temporary files. */
  id: string;
}

interface Staged {
  path: string;
  temporary: string;
  before: Version | null;
}

export function isFlushed(changes: Change[]): boolean {
  return changes.length <= MOST_FILES_FLUSHED;
}

/**
 * Carries out arranged changes. All new content is written under temporary names first, so a full disk is met while
 * nothing has been replaced yet, and each file is at every moment wholly old or wholly new.
 */
export async function writeChanges(target: WriteTarget, changes: Change[], log?: WriteLog): Promise<void> {
  const { root } = target;
  const changesKind = ({ before, after }: Change): boolean =>
    before !== null && (kindOf(before) === "folder") !== (kindOf(after) === "folder");
  const swapped = new Set(changes.filter((change) => change.after && changesKind(change)).map(({ path }) => path));
  // Nothing can be put below a file that is yet to make way for a folder.
  const blockerOf = (path: string): string | undefined =>
    swapped.size > 0 ? foldersAbove(root, path).findLast((folder) => swapped.has(folder)) : undefined;

  const flush = isFlushed(changes);
  const lateFolders: [path: string, folder: Version][] = [];
  const staged: Staged[] = [];
  for (const [index, change] of changes.entries()) {
    const { path, before, after } = change;
    if (!after) continue;
    const blocker = blockerOf(path);
    if (kindOf(after) !== "folder") {
      const temporary = join(dirname(blocker ?? path), `${temporaryPrefix(target)}${index}.tmp`);
      await attempt(root, path, () => stage(temporary, after, before, flush), []);
      staged.push({ path, temporary, before: swapped.has(path) ? null : before });
    } else if (blocker || before) lateFolders.push([path, after]);
    else await attempt(root, path, () => makeFolder(path, after), []);
  }

  log?.noteStaged(
    changes.map(({ path }) => path),
    new Map(staged.map(({ path, temporary }) => [path, lstatIfThere(temporary)])),
  );
  for (const change of changes.toReversed()) {
    if (!change.after || swapped.has(change.path)) await attempt(root, change.path, () => remove(root, change, log));
  }
  for (const [path, folder] of lateFolders) await attempt(root, path, () => makeFolder(path, folder));
  await replaceAll(root, staged);
  // Last, since a folder's own mode may forbid writing in it.
  for (const { path, after } of changes.toReversed()) {
    if (!after || kindOf(after) !== "folder" || after.mode === newFolder().mode) continue;
    await attempt(root, path, () => chmodSync(path, permissions(after)));
  }
}

/** What an unfinished `writeChanges` has left beside the changed paths. */
export function temporariesOf(target: WriteTarget, changes: { path: string }[]): string[] {
  const { root } = target;
  const disk = new Disk(root);
  return [...new Set([root, ...changes.flatMap(({ path }) => foldersAbove(root, path))])].flatMap((folder) => {
    const names = disk.stats(folder)?.isDirectory() ? readdirSync(folder) : [];
    const own = names.filter((name) => name.startsWith(temporaryPrefix(target)) && isTemporary(name));
    return own.map((name) => join(folder, name));
  });
}

export async function removeTemporaries(target: WriteTarget, changes: { path: string }[]): Promise<void> {
  for (const path of temporariesOf(target, changes)) await attempt(target.root, path, () => unlinkSync(path));
}

export function staleError(name: string): PalyraError {
  const problem = `${name} changed after this edit was worked out, so the edit is stale and was not made`;
  return new PalyraError("precondition", `${problem}. Look at the file, and try again.`);
}

export function isTemporary(name: string): boolean {
  return /^\.palyra-[\da-f]{8}-\d+\.tmp$/.test(name);
}

function temporaryPrefix({ id }: WriteTarget): string {
  return `.palyra-${id.slice(0, 8)}-`;
}

function makeFolder(path: string, folder: Version): void {
  mkdirSync(path, { recursive: true, mode: permissions(folder) | 0o700 });
}

function stage(temporary: string, version: Version, replaced: Version | null, flush: boolean): void {
  if (kindOf(version) === "link") return symlinkSync(version.content, temporary);
  const file = openSync(temporary, "wx", permissions(version));
  try {
    writeFileSync(file, version.content);
    keepOwner(file, replaced);
    // The umask may have taken bits away.
    fchmodSync(file, permissions(version));
    if (flush) fsyncSync(file);
  } finally {
    closeSync(file);
  }
}

/** Root in a container must not take a user's file from them. Others may not give files away, and cannot help it. */
function keepOwner(file: number, replaced: Version | null): void {
  const stats = replaced?.stats;
  if (!stats || !process.getuid || (stats.uid === process.getuid() && stats.gid === process.getgid?.())) return;
  try {
    fchownSync(file, stats.uid, stats.gid);
  } catch (error) {
    if (!["EPERM", "EINVAL", "ENOTSUP"].includes(errorCode(error) ?? "")) throw error;
  }
}

/** Several at a time, since each waits for the disk to free the old file. After a failure, none is still under way. */
async function replaceAll(root: string, staged: Staged[]): Promise<void> {
  const queue = staged.toReversed();
  const failures: unknown[] = [];
  const work = async (): Promise<void> => {
    for (let file = queue.pop(); file && failures.length === 0; file = queue.pop()) {
      const { path, temporary, before } = file;
      const replace = (): Promise<void> => {
        assertUntouched(root, path, before);
        return rename(temporary, path);
      };
      await attempt(root, path, replace).catch((error: unknown) => failures.push(error));
    }
  };
  await Promise.all(Array.from({ length: RENAMES_AT_ONCE }, work));
  if (failures.length > 0) throw failures[0];
}

function remove(root: string, { path, before, after }: Change, log: WriteLog | undefined): void {
  const isFolder = kindOf(before) === "folder";
  if (!isFolder) assertUntouched(root, path, before);
  log?.noteRemoval(path);
  if (!isFolder) return unlinkSync(path);
  try {
    rmdirSync(path);
  } catch (error) {
    // An empty folder that cannot go, such as a shell's working folder on Windows, harms nobody.
    if (after) throw error;
  }
}

/** A last look, for a save that came while the new content was being written. */
function assertUntouched(root: string, path: string, before: Version | null): void {
  const [then, now] = [before?.stats, lstatIfThere(path)];
  if (then?.ino === now?.ino && then?.size === now?.size && then?.mtimeMs === now?.mtimeMs) return;
  throw staleError(displayPath(root, path));
}

async function attempt(root: string, path: string, work: () => unknown, waits = RETRY_AFTER_MS): Promise<void> {
  for (let tries = 0; ; tries++) {
    try {
      await work();
      return;
    } catch (cause) {
      if (cause instanceof PalyraError) throw cause;
      const wait = BUSY_CODES.includes(errorCode(cause) ?? "") ? waits[tries] : undefined;
      const message = `Cannot write ${displayPath(root, path)}: ${systemMessage(cause)}.`;
      if (wait === undefined) throw new PalyraError("internal", message, { cause });
      await sleep(wait);
    }
  }
}
