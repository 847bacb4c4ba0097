import { readlinkSync } from "node:fs";
import { dirname, isAbsolute, join, parse, sep } from "node:path";
import { PalyraError } from "../../../base/errors.ts";
import { resolvePath } from "../../../base/paths.ts";
import { MIB } from "../../../schema/settings/workspace.ts";
import { assertChangeable, type Boundary } from "../boundary.ts";
import { viewForChange } from "../buffers/view.ts";
import { Disk } from "../disk.ts";
import { type Change, kindOf, sameState, type Version } from "../version.ts";
import type { Workspace } from "../workspace.ts";

const MAX_LINKS_FOLLOWED = 40;

/** The workspace as the edits so far would leave it. Nothing is written. */
export class Draft {
  readonly disk: Disk;
  /** The files of which the editor shows an older version than the disk has. */
  readonly staleBuffers: string[] = [];
  readonly #workspace: Workspace;
  readonly #boundary: Boundary;
  readonly #maxFileMib: number;
  readonly #files = new Map<string, Change>();

  constructor(workspace: Workspace, boundary: Boundary, maxFileMib: number) {
    this.disk = new Disk(boundary.root);
    this.#workspace = workspace;
    this.#boundary = boundary;
    this.#maxFileMib = maxFileMib;
  }

  /** The file that `written` names. Set its `after` to change it. With `follow`, a symlink stands for its target. */
  async open(written: string, follow: boolean): Promise<Change> {
    if (written.includes("\0")) throw new PalyraError("invalid", "A path cannot have a NUL character in it.");
    if (written.endsWith("/") || written.endsWith(sep)) {
      throw new PalyraError("invalid", `${written} names a folder. Give the path of a file.`);
    }
    const path = this.#locate(resolvePath(this.#boundary.root, written), follow, written);
    assertChangeable(this.#boundary, path, written);
    const opened = this.#files.get(path);
    if (opened) return opened;

    const stats = this.disk.stats(path);
    if (kindOf(stats) === "special") throw new PalyraError("invalid", `${written} is not a regular file.`);
    if (stats?.isFile()) this.assertSize(stats.size, `${written} is`);
    const { version, buffer } = await viewForChange(this.#workspace, this.disk, path);
    if (buffer?.standing === "stale") this.staleBuffers.push(path);
    const file = { path, before: version, after: version };
    this.#files.set(path, file);
    return file;
  }

  assertSize(bytes: number, subject: string): void {
    if (bytes <= this.#maxFileMib * MIB) return;
    const message = `${subject} over the limit of ${this.#maxFileMib} MiB for a file (the setting patches.max_file_mib).`;
    throw new PalyraError("invalid", message);
  }

  changes(): Change[] {
    return [...this.#files.values()].filter(({ before, after }) => !sameState(before, after));
  }

  /** Resolves links one part at a time, so that those that dangle, or that the patch itself makes, count too. */
  #locate(absolute: string, followLast: boolean, written: string): string {
    const isDirect = this.#isPlainFolder(dirname(absolute));
    let path = isDirect ? dirname(absolute) : parse(absolute).root;
    const ahead = partsOf(absolute.slice(path.length));
    let followed = 0;
    for (let part = ahead.shift(); part !== undefined; part = ahead.shift()) {
      const next = this.#spelling(join(path, part), ahead.length === 0);
      const target = ahead.length > 0 || followLast ? this.#linkTarget(next) : undefined;
      if (target === undefined) {
        path = next;
        continue;
      }
      if (++followed > MAX_LINKS_FOLLOWED)
        throw new PalyraError("invalid", `${written} leads into a loop of symlinks.`);
      const start = isAbsolute(target) ? parse(target).root : "";
      if (start) path = start;
      ahead.unshift(...partsOf(target.slice(start.length)));
    }
    return path;
  }

  /** Whether `folder` is real, and stays so. That spares most paths the walk from the top. */
  #isPlainFolder(folder: string): boolean {
    if (folder === this.#boundary.root) return true;
    const isFolder = !this.#files.has(folder) && this.disk.stats(folder)?.isDirectory() === true;
    return isFolder && dirname(folder) !== folder && this.#isPlainFolder(dirname(folder));
  }

  /** A name that has just been vacated may be taken in another letter case. */
  #spelling(path: string, isLast: boolean): string {
    const spelled = this.disk.spelling(path);
    return isLast && this.#files.get(spelled)?.after === null ? path : spelled;
  }

  #linkTarget(path: string): string | undefined {
    const drafted: Version | null | undefined = this.#files.get(path)?.after;
    if (drafted !== undefined) return kindOf(drafted) === "link" ? drafted?.content.toString() : undefined;
    return this.disk.stats(path)?.isSymbolicLink() ? readlinkSync(path) : undefined;
  }
}

function partsOf(path: string): string[] {
  return path.replaceAll("/", sep).split(sep).filter(Boolean);
}
