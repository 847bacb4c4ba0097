import { closeSync, openSync, readlinkSync, unlinkSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { ancestry, exists, statOf } from "../../base/disk.ts";
import { PalyraError } from "../../base/errors.ts";
import { contains } from "../../base/paths.ts";
import { FIRST_DESCRIPTOR } from "../../base/processes/child.ts";
import { lookAt } from "../workspace/disk.ts";
import type { View, ViewEntry } from "./view.ts";

/** Bubblewrap takes 9,000 arguments, and each mount is slower than the one before it. */
const MAX_MOUNTS = 2000;
/** Opens a path without reading it. Node has no name for this flag. */
const O_PATH = 0o10000000;

/** Many programs ignore $TMPDIR, so these lead to a folder of the session's. */
export const TEMPORARY_FOLDERS = ["/tmp", "/var/tmp"];

/** A view as bubblewrap's arguments. They refer to `descriptors`, which `close` gives back once it has started. */
export class Mounts {
  readonly args = ["--dev", "/dev", "--proc", "/proc"];
  readonly descriptors: number[] = [];
  readonly #view: View;
  readonly #canBindDescriptors: boolean;

  constructor(view: View, canBindDescriptors: boolean) {
    this.#view = view;
    this.#canBindDescriptors = canBindDescriptors;
    const entries = view.entries().filter(({ path }) => path !== "/dev" && !contains("/proc", path));
    const pins = this.#pinsFor(entries);
    assertFewEnough(entries.length + [...pins.values()].reduce((sum, { size }) => sum + size, 0));
    for (const { path } of entries) this.#clearWayTo(path);
    try {
      const emptyFolders = entries.flatMap((entry) => this.#mount(entry, pins.get(entry.path)));
      this.#link(entries);
      for (const folder of [...emptyFolders, "/"]) this.args.push("--remount-ro", folder);
    } catch (error) {
      this.close();
      throw error;
    }
  }

  close(): void {
    for (const descriptor of this.descriptors.splice(0)) closeSync(descriptor);
  }

  /**
   * By writable folder, those between it and the entries inside it. Renaming one would take a hidden or locked path
   * away from the name that protects it.
   */
  #pinsFor(entries: ViewEntry[]): Map<string, Set<string>> {
    const mounted = new Map(entries.map((entry) => [entry.path, entry]));
    const pins = new Map<string, Set<string>>();
    for (const { path } of entries) {
      const above = ancestry(dirname(path));
      const steps = above.findIndex((folder) => mounted.has(folder));
      const holder = mounted.get(above[steps] ?? "");
      if (holder?.access !== "write" || steps === 0) continue;
      const folders = pins.get(holder.path) ?? new Set();
      for (const folder of above.slice(0, steps)) folders.add(folder);
      pins.set(holder.path, folders);
    }
    return pins;
  }

  /**
   * Mount points below /tmp are made in a folder that earlier commands could write to. A link there would stop
   * bubblewrap, or lead an older one to the host's files.
   */
  #clearWayTo(path: string): void {
    const above = this.#view.entryAbove(path);
    if (above?.access !== "write" || above.source === undefined || !TEMPORARY_FOLDERS.includes(above.path)) return;
    const point = join(above.source, relative(above.path, path));
    for (const step of ancestry(point).toReversed()) {
      const stats = step !== above.source && contains(above.source, step) && lookAt(step);
      const isFileOnFile = stats && stats.isFile() && step === point && !statOf(path)?.isDirectory();
      if (stats && !stats.isDirectory() && !isFileOnFile) unlinkSync(step);
    }
  }

  /** Returns the folder to make read-only at the end, if it has mounted an empty one. */
  #mount(entry: ViewEntry, pins: Set<string> | undefined): string[] {
    const { path, access } = entry;
    if (access === "hidden") {
      const stats = statOf(path);
      if (stats?.isDirectory()) this.args.push("--tmpfs", path);
      // It cannot be opened there, and tools that load a `.env` pass over what is not a regular file.
      else if (stats) this.args.push("--ro-bind", "/dev/null", path);
      return stats?.isDirectory() ? [path] : [];
    }
    if (pins) {
      // A mount point cannot be renamed. The second bind covers these, so files still move in and out of them.
      this.#bind(entry);
      for (const folder of [...pins].sort((a, b) => b.length - a.length)) this.args.push("--tmpfs", folder);
    }
    this.#bind(entry);
    return [];
  }

  #bind({ path, access, source }: ViewEntry): void {
    const option = access === "write" ? "--bind" : "--ro-bind";
    // A background command could put a link in its place, and so have a hidden folder mounted.
    const isReplaceable = !source && this.#view.entryAbove(path)?.access === "write";
    if (!isReplaceable || !this.#canBindDescriptors) return void this.args.push(option, source ?? path, path);
    const descriptor = openSync(path, O_PATH);
    this.descriptors.push(descriptor);
    if (readlinkSync(`/proc/self/fd/${descriptor}`) !== path) {
      throw new PalyraError("precondition", `${path} was replaced while the sandbox was starting. Run it again.`);
    }
    this.args.push(`${option}-fd`, String(FIRST_DESCRIPTOR + this.descriptors.length - 1), path);
  }

  /** A link that is in a visible folder of the host's is there already. */
  #link(entries: ViewEntry[]): void {
    const taken = entries.map(({ path }) => path);
    const made: string[] = [];
    for (const [named, real] of [...this.#view.links].sort(([a], [b]) => a.length - b.length)) {
      const above = this.#view.entryAt(named);
      const isThere = above?.source
        ? exists(join(above.source, relative(above.path, named)))
        : (above?.access ?? "hidden") !== "hidden";
      const isInTheWay = taken.some((path) => contains(named, path)) || made.some((link) => contains(link, named));
      if (isThere || isInTheWay) continue;
      this.args.push("--symlink", real, named);
      made.push(named);
    }
  }
}

function assertFewEnough(mounts: number): void {
  if (mounts <= MAX_MOUNTS) return;
  const wayOut = "Deny whole folders instead of their files, or allow a folder of test keys with a secret rule.";
  throw new PalyraError("precondition", `The sandbox can protect ${MAX_MOUNTS} paths, not ${mounts}. ${wayOut}`);
}
