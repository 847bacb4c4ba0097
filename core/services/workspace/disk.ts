import { existsSync, lstatSync, readdirSync, readFileSync, readlinkSync, realpathSync, type Stats } from "node:fs";
import { basename, dirname, join } from "node:path";
import { errorCode, PalyraError, toFailure } from "../../base/errors.ts";
import { nameIn } from "../../base/paths.ts";
import { sha256 } from "../../base/sha256.ts";
import { kindOf, NO_CONTENT, type Version } from "./version.ts";

/** The coarsest step in which a file system keeps times, and the step of those that keep fractions of a second. */
export const FILE_TIME_STEP_MS = 2000;
const FINE_TIME_STEP_MS = 50;
/** File times come from a clock that runs a tick behind. */
export const CLOCK_TICK_MS = 10;

/** What changes when a file does. No program can set `ctime` back. */
export type Stamp = [size: number, mtime: number, ctime: number, inode: number];

/** Where the usual file system finds a file under more than one spelling. */
const FOLDS_NAMES = process.platform === "darwin" || process.platform === "win32";

/**
 * One look at the disk, which follows no link: below a symlink or a file there is nothing. So whatever it finds at a
 * path is really there. It remembers what it saw, so take a new one after any wait.
 */
export class Disk {
  readonly root: string;
  readonly #seen = new Map<string, Stats | null>();

  /** `root` is a real path. */
  constructor(root: string) {
    this.root = root;
  }

  stats(path: string): Stats | null {
    let stats = this.#seen.get(path);
    if (stats === undefined) this.#seen.set(path, (stats = this.#look(path)));
    return stats;
  }

  /** Returns `earlier`, without reading, where its stamp proves that it is still there. */
  read(path: string, earlier?: Version | null): Version | null {
    const stats = this.stats(path);
    if (!stats) return null;
    if (earlier?.settled && earlier.stats && hasStamp(stats, stampOf(earlier.stats))) return earlier;
    const settled = isSettled(stats, Date.now());
    return { ...this.#explaining(path, () => readVersion(path, stats)), settled };
  }

  children(folder: string): string[] {
    return this.#explaining(folder, () => readdirSync(folder)).map((name) => join(folder, name));
  }

  /** `path` with its last part as the disk spells it, where that ignores letter case. */
  spelling(path: string): string {
    const stats = FOLDS_NAMES ? this.#explaining(path, () => lstatIfThere(path)) : null;
    if (!stats || stats.isSymbolicLink()) return path;
    return join(dirname(path), basename(realpathSync.native(path)));
  }

  name(path: string): string {
    return nameIn(this.root, path);
  }

  #look(path: string): Stats | null {
    const parent = dirname(path);
    if (parent !== path && (!this.stats(parent)?.isDirectory() || this.spelling(path) !== path)) return null;
    return this.#explaining(path, () => lstatIfThere(path));
  }

  #explaining<Result>(path: string, work: () => Result): Result {
    try {
      return work();
    } catch (cause) {
      throw new PalyraError("precondition", `Cannot read ${this.name(path)}: ${systemMessage(cause)}.`, { cause });
    }
  }
}

export function lstatIfThere(path: string): Stats | null {
  try {
    return lstatSync(path, { throwIfNoEntry: false }) ?? null;
  } catch (error) {
    if (errorCode(error) === "ENOTDIR") return null;
    throw error;
  }
}

/** Undefined if nothing is there, and null if it cannot be looked at. */
export function lookAt(path: string): Stats | null | undefined {
  return unlessUnreadable(() => lstatIfThere(path) ?? undefined);
}

export function unlessUnreadable<Result>(read: () => Result): Result | null {
  try {
    return read();
  } catch (error) {
    if (errorCode(error) === undefined) throw error;
    return null;
  }
}

/** The names in a folder, or none if it is missing or unreadable. It looks first, since an exception costs far more. */
export function namesIn(folder: string): string[] {
  return (existsSync(folder) && unlessUnreadable(() => readdirSync(folder))) || [];
}

/** `top` and all that is below it, each folder before what is in it. It follows no link. */
export function* walk(top: string, isWanted = (_path: string) => true): Generator<{ path: string; stats: Stats }> {
  const ahead = [top];
  for (let path = ahead.pop(); path !== undefined; path = ahead.pop()) {
    const [folder, stats] = [path, lookAt(path)];
    if (!stats || !isWanted(path)) continue;
    yield { path, stats };
    const names = stats.isDirectory() ? unlessUnreadable(() => readdirSync(folder)) : [];
    for (const name of names ?? []) ahead.push(join(folder, name));
  }
}

export function readVersion(path: string, stats: Stats): Version {
  const kind = kindOf(stats);
  if (kind !== "file" && kind !== "link") return { mode: stats.mode, content: NO_CONTENT, sha256: "", stats };
  const content = kind === "file" ? readFileSync(path) : readlinkSync(path, "buffer");
  return { mode: stats.mode, content, sha256: sha256(content), stats };
}

export function stampOf({ size, mtimeMs, ctimeMs, ino }: Stats): Stamp {
  return [size, mtimeMs, ctimeMs, ino];
}

export function hasStamp(stats: Stats, stamp: Stamp): boolean {
  return stats.size === stamp[0] && stats.mtimeMs === stamp[1] && stats.ctimeMs === stamp[2] && stats.ino === stamp[3];
}

/** A file that changed just before it was read can change again within the same step of time, and keep its stamp. */
export function isSettled({ mtimeMs, ctimeMs }: Stats, readAt: number): boolean {
  const step = mtimeMs % 1000 === 0 || ctimeMs % 1000 === 0 ? FILE_TIME_STEP_MS : FINE_TIME_STEP_MS;
  return Math.max(mtimeMs, ctimeMs) < readAt - step;
}

/** Whether a file's time is certainly before `moment`. File times lag by a clock tick, and some systems round them down. */
export function isOlderThan(fileTime: number, moment: number): boolean {
  return fileTime < moment - (fileTime % 1000 === 0 ? FILE_TIME_STEP_MS : CLOCK_TICK_MS);
}

/** "no space left on device", without the call and the path that Node adds. */
export function systemMessage(error: unknown): string {
  const { message } = toFailure(error);
  return /^E[A-Z]+: (.+?),/.exec(message)?.[1] ?? message.replace(/\.$/, "");
}
