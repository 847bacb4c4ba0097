import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { errorCode, PalyraError } from "../../../base/errors.ts";
import { sha256 } from "../../../base/sha256.ts";
import { Disk, hasStamp, isSettled, lookAt, type Stamp, stampOf, unlessUnreadable } from "../../workspace/disk.ts";

const LOCK_ATTEMPTS = 40;
const LOCK_RETRY_MS = 25;

/** One look at a git folder that a command may have written. It follows no link, and opens only regular files. */
export class GitFiles {
  readonly root: string;
  readonly #disk: Disk;

  constructor(root: string) {
    this.root = root;
    this.#disk = new Disk(root);
  }

  path(name: string): string {
    return join(this.root, name);
  }

  isFile(name: string): boolean {
    return this.#disk.stats(this.path(name))?.isFile() ?? false;
  }

  isFolder(name: string): boolean {
    return this.#disk.stats(this.path(name))?.isDirectory() ?? false;
  }

  /** Git's files need not be UTF-8, so each byte is one character. */
  read(name: string): string | undefined {
    return (this.isFile(name) ? unlessUnreadable(() => readFileSync(this.path(name), "latin1")) : null) ?? undefined;
  }

  children(folder: string): string[] {
    return this.isFolder(folder) ? readdirSync(this.path(folder)).map((name) => join(folder, name)) : [];
  }

  /** The regular files at or below `name`. */
  files(name: string): string[] {
    return this.isFile(name) ? [name] : this.children(name).flatMap((child) => this.files(child));
  }

  /** The folders at or below `name`. */
  folders(name: string): string[] {
    if (!this.isFolder(name)) return [];
    const inside = readdirSync(this.path(name), { withFileTypes: true }).filter((entry) => entry.isDirectory());
    return [name, ...inside.flatMap((entry) => this.folders(join(name, entry.name)))];
  }
}

export function writeBytes(path: string, content: string | Buffer): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content, "latin1");
}

/** Holds git's own lock on a file. If `update` returns content, that replaces the file; null removes it. */
export async function updateLocked(
  path: string,
  update: () => Promise<string | Buffer | null | undefined> | string | null | undefined,
): Promise<void> {
  const lock = `${path}.lock`;
  await takeLock(lock);
  let isHeld = true;
  try {
    const content = await update();
    if (content === null) rmSync(path, { force: true });
    if (content === null || content === undefined) return;
    writeFileSync(lock, content, { encoding: "latin1", flush: true });
    renameSync(lock, path);
    isHeld = false;
  } finally {
    if (isHeld) rmSync(lock, { force: true });
  }
}

async function takeLock(lock: string): Promise<void> {
  mkdirSync(dirname(lock), { recursive: true });
  for (let attempt = 0; attempt < LOCK_ATTEMPTS; attempt++) {
    try {
      return writeFileSync(lock, "", { flag: "wx" });
    } catch (error) {
      if (errorCode(error) !== "EEXIST") throw error;
      await sleep(LOCK_RETRY_MS);
    }
  }
  throw new PalyraError("precondition", `another git process holds ${lock}`);
}

/** Tells whether any of some files and folders has changed, appeared or gone. */
export class Stamps {
  /** If not, a further change might leave a stamp as it is. */
  readonly areSettled: boolean;
  readonly #stamps: [path: string, stamp: Stamp | undefined][];

  constructor(paths: string[]) {
    const found = [...new Set(paths)].map((path) => ({ path, stats: lookAt(path) ?? undefined }));
    this.areSettled = found.every(({ stats }) => !stats || isSettled(stats, Date.now()));
    this.#stamps = found.map(({ path, stats }) => [path, stats && stampOf(stats)]);
  }

  areUnchanged(): boolean {
    return this.#stamps.every(([path, stamp]) => {
      const stats = lookAt(path);
      return stats && stamp ? hasStamp(stats, stamp) : !stats && !stamp;
    });
  }
}

/** A file name that stands for `text`. */
export function nameFor(text: string): string {
  return sha256(text).slice(0, 16);
}
