import {
  accessSync,
  type Dirent,
  lstatSync,
  readdirSync,
  readlinkSync,
  realpathSync,
  type Stats,
  statSync,
} from "node:fs";
import { dirname, isAbsolute, join, parse, sep } from "node:path";
import { unlessItFails } from "./errors.ts";
import { readFileWithin } from "./whole-files.ts";

/** Keeps an unknown word's place among known ones. No path holds a NUL. */
export const UNKNOWN = "\0";

const MAX_LINKS = 40;
const MAX_PATH = 4096;
const MAX_ENTRIES = 50_000;
const MAX_TEXT_MIB = 1;
/** What a listing counts for when it comes from memory. */
const REPEAT_COST = 0.1;
const SEPARATOR = sep === "/" ? "/" : /[\\/]/;
/** These lead somewhere else for each process, so what they mean to this one says nothing. */
const PER_PROCESS = /^\/(proc|dev\/(fd|stdin|stdout|stderr))(\/|$)/;

/** What cannot be looked at here cannot be opened by the command either, so every failure means "nothing there". */
function attempt<Result>(path: string, look: () => Result): Result | undefined {
  // Node would refuse it too, but takes so long over the error that thousands of such words cost seconds.
  if (path.includes(UNKNOWN)) return undefined;
  return unlessItFails(look);
}

export function statOf(path: string): Stats | undefined {
  return attempt(path, () => statSync(path, { throwIfNoEntry: false }));
}

function lstatOf(path: string): Stats | undefined {
  return attempt(path, () => lstatSync(path, { throwIfNoEntry: false }));
}

/** `mode` is one of `R_OK`, `W_OK` and `X_OK`. */
export function canAccess(path: string, mode: number): boolean {
  try {
    accessSync(path, mode);
    return true;
  } catch {
    return false;
  }
}

/** True for a dangling link too. */
export function exists(path: string): boolean {
  return lstatOf(path) !== undefined;
}

export function textOf(path: string): string {
  return (statOf(path)?.isFile() && attempt(path, () => readFileWithin(path, MAX_TEXT_MIB).toString())) || "";
}

/** Where the system would arrive: `link/..` is the parent of the link's target, and a dangling link is followed. */
export function realPath(path: string): string {
  return new RealPaths().of(path);
}

/** `realPath` for one analysis, which asks about the same paths and the folders above them many times. */
export class RealPaths {
  readonly #ends = new Map<string, string>();
  readonly #entries = new Map<string, { target?: string } | undefined>();

  of(path: string): string {
    const end = this.#ends.get(path) ?? this.#follow(path);
    this.#ends.set(path, end);
    return end;
  }

  #follow(path: string): string {
    let current = parse(path).root;
    const ahead = path.slice(current.length).split(SEPARATOR).reverse();
    /** The names below `current`, from the first that is not there. Nothing under that one can be a link. */
    const missing: string[] = [];
    let links = 0;
    for (let name = ahead.pop(); name !== undefined; name = ahead.pop()) {
      if (name === "" || name === ".") continue;
      if (missing.length > 0) {
        if (name === "..") missing.pop();
        else missing.push(name);
        continue;
      }
      const next = join(current, name);
      if (PER_PROCESS.test(next)) return [next, ...ahead.reverse()].join(sep);
      const entry = this.#entryAt(next);
      if (!entry && name !== "..") missing.push(name);
      else if (entry?.target === undefined || links >= MAX_LINKS) current = next;
      else {
        links += 1;
        const { root } = parse(entry.target);
        current = root || current;
        ahead.push(...entry.target.slice(root.length).split(SEPARATOR).reverse());
      }
    }
    if (missing.length > 0) return join(current, missing.join(sep));
    // The system's own spelling: letter case, and short names on Windows.
    return attempt(current, () => realpathSync.native(current)) ?? current;
  }

  #entryAt(path: string): { target?: string } | undefined {
    if (!this.#entries.has(path)) {
      const stats = lstatOf(path);
      this.#entries.set(
        path,
        stats && (stats.isSymbolicLink() ? { target: attempt(path, () => readlinkSync(path)) } : {}),
      );
    }
    return this.#entries.get(path);
  }
}

/** Makes a path absolute, but leaves `..` for `realPath`. Undefined if it depends on an unknown `cwd`, or is too long. */
export function absolute(cwd: string | undefined, path: string): string | undefined {
  if (path.length > MAX_PATH) return undefined;
  // Git Bash writes C:\ as /c/.
  if (isAbsolute(path)) return sep === "/" ? path : path.replace(/^\/([a-z])(\/|$)/i, "$1:/");
  return cwd === undefined ? undefined : cwd + sep + path;
}

/** A folder and all those above it, nearest first. */
export function ancestry(folder: string): string[] {
  return dirname(folder) === folder ? [folder] : [folder, ...ancestry(dirname(folder))];
}

/** Lists folders for one analysis, up to a bound that keeps it quick in a tree of any size. */
export class Listings {
  readonly #seen = new Map<string, Dirent[]>();
  #entriesLeft: number;

  constructor(maxEntries = MAX_ENTRIES) {
    this.#entriesLeft = maxEntries;
  }

  /** Undefined once the bound is reached. */
  of(folder: string): Dirent[] | undefined {
    if (this.#entriesLeft < 0) return undefined;
    const seen = this.#seen.get(folder);
    const entries = seen ?? attempt(folder, () => readdirSync(folder, { withFileTypes: true })) ?? [];
    this.#entriesLeft -= (entries.length + 1) * (seen ? REPEAT_COST : 1);
    this.#seen.set(folder, entries);
    return entries;
  }
}
