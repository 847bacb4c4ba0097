import { join, relative } from "node:path";
import { statOf } from "../../../base/disk.ts";
import { contains } from "../../../base/paths.ts";
import { isToolSettings } from "../../../base/secret-files.ts";
import type { Launch } from "../launch.ts";
import type { PathRules } from "../path-rules.ts";
import type { ViewEntry } from "../view.ts";
import type { Repository } from "./repository.ts";

/** Which of a repository's files one command may not read. Names are relative to the top of a worktree. */
export class HiddenFiles {
  /** The files and folders that the command's view hides or replaces. */
  readonly onDisk: { top: string; name: string }[];
  /** The same for as long as the same files are hidden. */
  readonly key: string;
  readonly #names: Set<string>;
  readonly #tops: string[];
  readonly #rules: PathRules;

  constructor({ rules }: Launch, { worktrees }: Repository, entries: ViewEntry[]) {
    this.#rules = rules;
    this.#tops = worktrees.map(({ top }) => top);
    this.onDisk = this.#tops.flatMap((top) =>
      entries
        .filter(({ path }) => path !== top && contains(top, path) && !contains(join(top, ".git"), path))
        .filter(({ access, source }) => access === "hidden" || (source !== undefined && statOf(source)?.isFile()))
        .map(({ path }) => ({ top, name: relative(top, path) })),
    );
    this.#names = new Set(this.onDisk.map(({ name }) => name));
    this.key = JSON.stringify([rules.key, this.onDisk]);
  }

  isOnDisk(name: string): boolean {
    const slash = name.lastIndexOf("/");
    return this.#names.has(name) || (slash > 0 && this.isOnDisk(name.slice(0, slash)));
  }

  isDenied(name: string): boolean {
    return this.#tops.some((top) => this.#rules.covers("deny", "read", `${top}/${name}`));
  }

  /** Whether it is hidden, or would be if it were on disk. */
  has(name: string): boolean {
    return this.isOnDisk(name) || this.isDenied(name) || (this.#isSecret(name) && !isToolSettings(name));
  }

  /** Whether some of its versions may be hidden. A tool's settings are only if they hold a credential. */
  mayHave(name: string): boolean {
    return this.isOnDisk(name) || this.isDenied(name) || this.#isSecret(name) || this.#mayHoldToken(name);
  }

  /** Lines for `info/exclude`, which keep `add` and `clean` away from those that are not tracked. */
  ignorePatterns(): string {
    return [...this.#names].map((name) => `/${name.replace(/[\\*?[ ]/g, "\\$&").replaceAll("\n", "?")}\n`).join("");
  }

  #mayHoldToken(name: string): boolean {
    return isToolSettings(name) && this.#tops.some((top) => !this.#rules.covers("allow", "secret", `${top}/${name}`));
  }

  #isSecret(name: string): boolean {
    return this.#tops.some((top) => this.#rules.isSecret(`${top}/${name}`));
  }
}
