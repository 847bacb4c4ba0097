import { readdirSync, type Stats } from "node:fs";
import { basename, join, sep } from "node:path";
import { setImmediate } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { MIB } from "../../../schema/settings/workspace.ts";
import { type Boundary, objection } from "../boundary.ts";
import { isTemporary } from "../commit/write.ts";
import { hasStamp, isSettled, lookAt, readVersion, stampOf, unlessUnreadable } from "../disk.ts";
import { saveContents } from "../history/contents.ts";
import { kindOf, type Version } from "../version.ts";
import type { WorkContext } from "../workspace.ts";
import { listTracked, TooLarge } from "./listing.ts";
import { childOf, type Kept, omissions, type Omitted, type Snapshot, type SnapshotEntry } from "./snapshot.ts";

/** How long the scan keeps the process from its other work, such as a cancel. */
const SLICE_MS = 15;
/** Contents are stored in small transactions, so that other processes get the store in between. */
const BATCH_BYTES = 2 * MIB;
/** How far to look into a folder in which ripgrep lists nothing. */
const MOST_PROBED = 100;

export interface ScanRequest {
  boundary: Boundary;
  /** Gives what no ignore file excludes. */
  list(): Promise<Set<string>>;
  previous: Snapshot;
  /** Keep and omit what `previous` did, whatever the ignore files now say, so that the two can be compared. */
  follows: boolean;
  /** Folders of dependencies, which are left out whatever the ignore files say. */
  installed?: string[];
  /** For files of which the caller has a copy. They get a stamp, but are not read, and so have no hash. */
  isUnread?: boolean;
}

/**
 * Takes a snapshot, reading only the files whose stamp has changed. ripgrep knows the ignore rules but skips symlinks
 * and empty folders, so the folders are walked here, and its list says which files count.
 */
export async function scan(context: WorkContext, request: ScanRequest): Promise<Snapshot> {
  const walk = new Walk(context, request);
  await walk.folder("");
  if (!request.isUnread) await walk.storeContents();
  return walk.snapshot;
}

class Walk {
  readonly snapshot: Snapshot = new Map();
  readonly #context: WorkContext;
  readonly #request: ScanRequest;
  readonly #omittedBefore: Map<string, Omitted["omitted"]>;
  readonly #unread: { entries: Map<string, SnapshotEntry>; entry: Kept; path: string; stats: Stats }[] = [];
  readonly #startedAt = Date.now();
  #listed: Set<string> | undefined;
  #tracked: Set<string> | undefined;
  #bytes = 0;
  #sliceEnd = performance.now() + SLICE_MS;

  constructor(context: WorkContext, request: ScanRequest) {
    this.#context = context;
    this.#request = request;
    const omitted = request.follows ? omissions(request.previous) : [];
    this.#omittedBefore = new Map(omitted.map((entry) => [entry.identity, entry.omitted]));
  }

  /** Returns false if the folder cannot be read. */
  async folder(folder: string): Promise<boolean> {
    const { boundary, previous, follows } = this.#request;
    const prefix = join(boundary.root, folder, sep);
    const names = unlessUnreadable(() => readdirSync(prefix));
    if (!names) return false;
    const known = previous.get(folder);
    const entries = new Map<string, SnapshotEntry>();
    let isSame = true;
    for (const name of names) {
      if (performance.now() > this.#sliceEnd) await this.#pause();
      const path = prefix + name;
      if ((name !== ".git" && objection(boundary, path)) || isTemporary(name)) continue;
      const stats = lookAt(path);
      if (stats === undefined) continue;

      const [relative, earlier] = [childOf(folder, name), known?.get(name)];
      // After a command that added nothing, ripgrep need not run.
      if (!follows || !earlier) this.#listed ??= await this.#request.list();
      if (stats && this.#isLargeUnlessTracked(stats)) this.#tracked ??= await listTracked(this.#context, boundary.root);
      let entry = stats ? this.#entry(name, relative, path, stats, earlier) : unreadable(name);
      if (stats?.isDirectory() && "mode" in entry && !(await this.folder(relative))) entry = unreadable(name);
      if (stats && "stamp" in entry && entry !== earlier) this.#unread.push({ entries, entry, path, stats });
      entries.set(name, entry);
      isSame &&= entry === earlier;
    }
    this.snapshot.set(folder, isSame && known?.size === entries.size ? known : entries);
    return true;
  }

  async storeContents(): Promise<void> {
    const { store } = this.#context.workspace.services;
    const batch: Version[] = [];
    let bytes = 0;
    for (const { entries, entry, path, stats } of this.#unread) {
      const version = unlessUnreadable(() => readVersion(path, stats));
      entries.set(entry.name, version ? { ...entry, sha256: version.sha256 } : unreadable(entry.name));
      // A racy entry carries the hash that it had, so that a file that is the same is not stored again.
      if (version && version.sha256 !== entry.sha256) {
        batch.push(version);
        bytes += version.content.length;
      }
      if (bytes < BATCH_BYTES && performance.now() < this.#sliceEnd) continue;
      saveContents(store, batch.splice(0));
      bytes = 0;
      await this.#pause();
    }
    saveContents(store, batch);
  }

  /** Returns `earlier` itself if that is still true. */
  #entry(
    name: string,
    relative: string,
    path: string,
    stats: Stats,
    earlier: SnapshotEntry | undefined,
  ): SnapshotEntry {
    const kept = earlier && "mode" in earlier ? earlier : undefined;
    const omitted = this.#whyOmitted(relative, path, stats, earlier);
    if (omitted) {
      // Even `git status` changes a repository's folder, and reading a dependency may copy it.
      const changedAt = omitted === "git" || omitted === "installed" ? 0 : stats.ctimeMs;
      const entry = { name, omitted, identity: identityOf(stats), isFolder: stats.isDirectory(), changedAt };
      return earlier && isDeepStrictEqual(earlier, entry) ? earlier : entry;
    }
    const { mode, size } = stats;
    if (stats.isDirectory()) return kept?.mode === mode ? kept : { name, mode, sha256: "" };

    const { max_workspace_mib } = this.#context.settings.checkpoints;
    if ((this.#bytes += size) > max_workspace_mib * MIB) {
      throw new TooLarge(`the workspace has over ${max_workspace_mib} MiB (the setting checkpoints.max_workspace_mib)`);
    }
    if (kept?.stamp && kept.mode === mode && !kept.racy && hasStamp(stats, kept.stamp)) return kept;
    const racy = isSettled(stats, this.#startedAt) ? undefined : true;
    return { name, mode, sha256: kept?.sha256 ?? "", stamp: stampOf(stats), racy };
  }

  #whyOmitted(
    relative: string,
    path: string,
    stats: Stats,
    earlier: SnapshotEntry | undefined,
  ): Omitted["omitted"] | undefined {
    const { follows } = this.#request;
    const kind = kindOf(stats);
    if (basename(path) === ".git") return "git";
    if (this.#request.installed?.includes(relative)) return "installed";
    if (kind === "special") return "unreadable";
    const isOverLimit = kind === "file" && stats.size > this.#context.settings.checkpoints.max_file_mib * MIB;
    const isSpared = this.#isLargeUnlessTracked(stats) && this.#tracked?.has(relative);
    const unlessLarge = isOverLimit && !isSpared ? "large" : undefined;
    if (follows && earlier) return "omitted" in earlier ? earlier.omitted : unlessLarge;
    // Were a renamed `.env` taken for a new file, an undo would delete it and bring nothing back.
    const before = follows ? this.#omittedBefore.get(identityOf(stats)) : undefined;
    if (before) return before;
    // ripgrep's list has a line for each file, so it cannot hold a name with a line break.
    const isUnlistable = kind === "link" || /[\r\n]/.test(relative);
    const counts = isUnlistable || this.#listed?.has(relative) || (kind === "folder" && holdsNoFile(path));
    return counts ? unlessLarge : "ignored";
  }

  /** A file that git tracks is part of the project, so it is kept up to the size that a patch may change. */
  #isLargeUnlessTracked(stats: Stats): boolean {
    const { checkpoints, patches } = this.#context.settings;
    return stats.size > checkpoints.max_file_mib * MIB && stats.size <= patches.max_file_mib * MIB;
  }

  async #pause(): Promise<void> {
    await setImmediate();
    this.#context.signal.throwIfAborted();
    this.#sliceEnd = performance.now() + SLICE_MS;
  }
}

/** An inode's number is reused, but not together with its time of birth. */
function identityOf({ ino, birthtimeMs }: Stats): string {
  return `${ino}:${birthtimeMs}`;
}

function unreadable(name: string): Omitted {
  return { name, omitted: "unreadable", identity: "" };
}

function holdsNoFile(folder: string): boolean {
  const folders = [folder];
  let probed = 0;
  for (const path of folders) {
    for (const child of unlessUnreadable(() => readdirSync(path, { withFileTypes: true })) ?? []) {
      if (child.isFile() || ++probed > MOST_PROBED) return false;
      if (child.isDirectory()) folders.push(join(path, child.name));
    }
  }
  return true;
}
