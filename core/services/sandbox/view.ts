import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { ancestry } from "../../base/disk.ts";
import { contains, realLocation } from "../../base/paths.ts";

export type Access = "hidden" | "read" | "write";

export interface ViewEntry {
  path: string;
  access: Access;
  /** Another file or folder, which is shown at `path`. Only Linux can do that. */
  source?: string;
}

/** What one command sees of the disk. Paths have their links resolved, and the deepest entry above a path decides. */
export class View {
  /** The real path of each one that was added under another name. */
  readonly links = new Map<string, string>();
  readonly #entries = new Map<string, ViewEntry>();

  /** Deeper entries still hold. */
  set(path: string, access: Access, source?: string): void {
    this.#entries.set(path, { path, access, source });
  }

  /** Makes a path readable, unless it is visible already. */
  show(path: string): void {
    if (this.accessAt(path) === "hidden") this.set(path, "read");
  }

  /**
   * Adds a path as the user spells it, if it exists. One that leads through a writable folder is left out, since a
   * command could have put a link there.
   */
  add(named: string, access: "read" | "write"): void {
    if (!existsSync(named)) return;
    const real = realLocation(named);
    const isWritable = (folder: string): boolean => this.accessAt(realLocation(folder)) === "write";
    if (real !== named && ancestry(dirname(named)).some(isWritable)) return;
    if (access === "read") this.show(real);
    else this.set(real, access);
    if (real !== named) this.links.set(named, real);
  }

  /** Hides a path with all that is in it. */
  hide(path: string): void {
    for (const entry of this.#within(path)) this.#entries.delete(entry.path);
    if (this.accessAt(path) !== "hidden") this.set(path, "hidden");
  }

  /** Makes a path read-only with all that is in it. It reveals nothing. */
  lock(path: string): void {
    for (const entry of this.#within(path)) if (entry.access === "write") entry.access = "read";
    if (this.accessAt(path) === "write") this.set(path, "read");
  }

  accessAt(path: string): Access {
    return this.entryAt(path)?.access ?? "hidden";
  }

  /** The entry that decides for `path`. */
  entryAt(path: string): ViewEntry | undefined {
    return this.#entries.get(path) ?? this.entryAbove(path);
  }

  entryAbove(path: string): ViewEntry | undefined {
    return dirname(path) === path ? undefined : this.entryAt(dirname(path));
  }

  /** Those that make a difference, each after the ones above it. */
  entries(): ViewEntry[] {
    const needed = [...this.#entries.values()].filter(({ path, access, source }) => {
      const above = this.entryAbove(path);
      const replaces = source !== undefined || (above?.source !== undefined && access !== "hidden");
      return replaces || access !== (above?.access ?? "hidden");
    });
    return needed.sort((a, b) => a.path.length - b.path.length);
  }

  #within(folder: string): ViewEntry[] {
    return [...this.#entries.values()].filter(({ path }) => contains(folder, path));
  }
}
