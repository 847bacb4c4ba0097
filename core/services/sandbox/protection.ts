import { basename } from "node:path";
import { lookAt } from "../workspace/disk.ts";
import type { Launch } from "./launch.ts";
import type { PathRules } from "./path-rules.ts";
import { View, type ViewEntry } from "./view.ts";

const OPENNESS = { hidden: 0, read: 1, write: 2 };

/** What a command was kept from when it started. Its mounts cannot be changed later, but the disk and the rules can. */
export class Protection {
  readonly #view = new View();
  readonly #rules: PathRules;
  /** The file that each mount was put on. A mount falls off when its file is replaced, as many editors do to save. */
  readonly #identities = new Map<string, string | undefined>();

  constructor({ view, rules }: Launch) {
    this.#rules = rules;
    for (const { path, access, source } of view.entries()) {
      this.#view.set(path, access, source);
      this.#identities.set(path, identityOf(path));
    }
  }

  /** A path that `later` hides or locks, and that this command can still read or write. */
  gapUnder({ view, rules }: Launch): string | undefined {
    const wasAllowed = (path: string): boolean =>
      this.#rules.covers("allow", "secret", path) && rules.isSecret(path) && !rules.covers("deny", "read", path);
    const gaps = view.entries().filter((entry) => opennessOf(entry) < this.#opennessAt(entry.path));
    // The guards check a new repository for as long as the command runs.
    return gaps.find(({ path }) => basename(path) !== ".git" && !wasAllowed(path))?.path;
  }

  #opennessAt(path: string): number {
    let entry = this.#view.entryAt(path);
    while (entry && identityOf(entry.path) !== this.#identities.get(entry.path)) {
      entry = this.#view.entryAbove(entry.path);
    }
    return entry ? opennessOf(entry) : OPENNESS.hidden;
  }
}

/** A file that is replaced by a copy is as good as hidden. */
function opennessOf({ access, source }: ViewEntry): number {
  return OPENNESS[source === undefined ? access : "hidden"];
}

/** An inode's number alone is soon used again. */
function identityOf(path: string): string | undefined {
  const stats = lookAt(path);
  return stats ? `${stats.ino} ${stats.birthtimeMs}` : undefined;
}
