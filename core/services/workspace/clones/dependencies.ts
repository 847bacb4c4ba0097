import {
  constants,
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  renameSync,
  rmSync,
  type Stats,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { delimiter, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { cloneAt, type CloneRecord, type Dependency, saveCloneRecord } from "../../../base/clone-record.ts";
import { realPath, statOf } from "../../../base/disk.ts";
import { Mutex } from "../../../base/mutex.ts";
import { contains, overlap, realLocation } from "../../../base/paths.ts";
import { MIB } from "../../../schema/settings/workspace.ts";
import { lookAt, unlessUnreadable, walk } from "../disk.ts";
import { pacer } from "./copy.ts";
import { prepareForUse } from "./first-use.ts";
import { removeFolder } from "./folders.ts";
import { canOverlay, withOverlay } from "./overlay.ts";

/** Up to here, a copy costs less than a mount for each command. */
const SMALL = { entries: 300, bytes: 8 * MIB };
const PROGRESS_MS = 2000;

/** Where package managers write the project's own path: scripts, editable installs and their records. */
const NAMES_PROJECT =
  /^(\.?bin\/[^/]+|Scripts\/[^/]+|pyvenv\.cfg|\.[\w-]+\.(yaml|json)|.*\/site-packages\/([^/]+\.(pth|egg-link)|_[^/]*editable[^/]*\.py|[^/]+\/direct_url\.json))$/;
/** The folders that hold those files, and the links to a workspace's packages. */
const HOLDS_SUCH = /^(\.?bin|Scripts|@[^/]+|[Ll]ib(\/(python|pypy)[^/]*)?(\/site-packages)?)$/;
const PACKAGE_FOLDER = /(^|\/)node_modules\/(@[^/]+\/)?[^/.][^/]*$/;
/** Variables that choose which program or module is found. */
const SEARCH_PATHS = /^(PATH|VIRTUAL_ENV|CONDA_PREFIX|PYTHONPATH|NODE_PATH|UV_PROJECT_ENVIRONMENT|PWD)$/i;

interface CopyContext {
  signal: AbortSignal;
  notify?: (text: string) => void;
}

const copying = new Map<string, Mutex>();

/** Makes `dependencies` usable in the clone at `root`. Returns those that are left to overlays: the rest are copied. */
export async function provideDependencies(
  context: CopyContext,
  root: string,
  dependencies: Dependency[],
): Promise<Dependency[]> {
  const overlaid: Dependency[] = [];
  const devices = new Map<number | undefined, boolean>();
  for (const dependency of dependencies) {
    const device = statOf(dependency.from)?.dev;
    if (device === undefined) {
      context.notify?.(`${dependency.from} is gone, so the clone has no ${dependency.path}.`);
      continue;
    }
    mkdirSync(join(root, dependency.path), { recursive: true });
    const isLarge = !isSmall(dependency.from);
    if (isLarge && !devices.has(device)) devices.set(device, await canOverlay(root, dependency, context.signal));
    const copy = new DependencyCopy(context, root, dependency, dependency.from);
    const isOverlaid = isLarge && devices.get(device);
    await (isOverlaid ? copy.whatNamesProject() : copy.all());
    if (isOverlaid) overlaid.push(dependency);
  }
  return overlaid;
}

/** For dependencies that have come from another machine, whose scripts and links still name `installedIn`. */
export async function adoptDependency(
  context: CopyContext,
  root: string,
  path: string,
  installedIn: string,
): Promise<void> {
  const from = `${root}.installed`;
  renameSync(join(root, path), from);
  mkdirSync(join(root, path));
  await new DependencyCopy(context, root, { path, from, installedIn }, from).all().finally(() => removeFolder(from));
}

/**
 * Only the sandbox mounts overlays. So before anything else runs in `cwd`, this gives its clone a real copy of the
 * dependencies, with what commands have changed in them. It does nothing outside a clone.
 */
export function copyDependencies(
  context: CopyContext,
  cwd: string,
  isWanted: (dependency: Dependency) => boolean = () => true,
): Promise<void> {
  return withRecord(cwd, async (record) => {
    for (const dependency of mountable(record).filter(isWanted)) {
      await withOverlay(record.root, dependency, context.signal, (view) =>
        new DependencyCopy(context, record.root, dependency, view).all(),
      );
      record.dependencies = record.dependencies.filter((each) => each !== dependency);
      saveCloneRecord(record);
    }
  });
}

/** Whether a program's words name a file of the dependency, or one of its commands, as `npx NAME` does. */
export function isNamedIn(words: string[], { path, from }: Dependency): boolean {
  const isCommand = (word: string): boolean => ["bin", ".bin"].some((bin) => statOf(join(from, bin, word))?.isFile());
  return words.some((word) => word.includes(`${path}/`) || isCommand(word));
}

/** Copies just `path`, if it is in a dependency of the clone around `cwd`, so that a file tool finds it there. */
export function copyDependencyPath(context: CopyContext, cwd: string, path: string): Promise<void> {
  return withRecord(cwd, async (record) => {
    // Each round may bring a link that leads further.
    for (const seen = new Set<string>(); !seen.has(realPath(path));) {
      const real = realPath(path);
      seen.add(real);
      const dependency = mountable(record).find((each) => contains(join(record.root, each.path), real));
      if (!dependency) return;
      const inner = relative(join(record.root, dependency.path), real).replaceAll(sep, "/");
      await withOverlay(record.root, dependency, context.signal, (view) =>
        new DependencyCopy(context, record.root, dependency, view).only(inner),
      );
    }
  });
}

/** A command may have moved a dependency's folder away, or put a link in the place of one above it. */
export function mountable({ root, dependencies }: CloneRecord): Dependency[] {
  return dependencies.filter(({ path, from }) => {
    const place = join(root, path);
    return statOf(from)?.isDirectory() && statOf(place)?.isDirectory() && realLocation(place) === place;
  });
}

/** `env` for a command in `cwd`. An activated `.venv` of the user's would otherwise run the user's code in a clone. */
export function withClonePaths(env: NodeJS.ProcessEnv, cwd: string): NodeJS.ProcessEnv {
  const record = cloneAt(realLocation(cwd));
  if (!record) return env;
  const moved = (path: string): string => {
    const inside = isAbsolute(path) && [path, realLocation(path)].find((each) => contains(record.checkout, each));
    const twin = inside && join(record.root, relative(record.checkout, inside));
    return twin && existsSync(twin) ? twin : path;
  };
  const movedIn = (name: string, value?: string): string | undefined =>
    SEARCH_PATHS.test(name) ? value?.split(delimiter).map(moved).join(delimiter) : value;
  return Object.fromEntries(Object.entries(env).map(([name, value]) => [name, movedIn(name, value)]));
}

async function withRecord(cwd: string, work: (record: CloneRecord) => Promise<void>): Promise<void> {
  await prepareForUse(cwd);
  const { root, dependencies = [] } = cloneAt(realLocation(cwd)) ?? {};
  if (root === undefined || dependencies.length === 0) return;
  const mutex = copying.get(root) ?? new Mutex();
  copying.set(root, mutex);
  await mutex.run(async () => {
    const record = cloneAt(root);
    if (record) await work(record);
  });
}

function isSmall(folder: string): boolean {
  let [entries, bytes] = [0, 0];
  for (const { stats } of walk(folder)) {
    if (++entries > SMALL.entries || (bytes += stats.size) > SMALL.bytes) return false;
  }
  return true;
}

/**
 * Copies from a dependency into its place in a clone, and keeps what is there already. Links and scripts that name the
 * checkout are made to name the clone. Paths are from the dependency's folder, with `/`.
 */
class DependencyCopy {
  readonly #context: CopyContext;
  readonly #root: string;
  readonly #dependency: Dependency;
  readonly #source: string;
  readonly #target: string;
  readonly #pace: ReturnType<typeof pacer>;
  #bytes = 0;
  #reportAt = performance.now() + PROGRESS_MS;
  #hasReported = false;

  constructor(context: CopyContext, root: string, dependency: Dependency, source: string) {
    this.#context = context;
    this.#root = root;
    this.#dependency = dependency;
    this.#source = source;
    this.#target = join(root, dependency.path);
    this.#pace = pacer(context.signal);
  }

  async all(): Promise<void> {
    await this.#folder(this.#source, "");
    // These are the overlay's marks for what a command has deleted.
    if (this.#source !== this.#dependency.from) {
      for (const { path, stats } of walk(this.#target)) if (stats.isCharacterDevice()) rmSync(path);
    }
    if (this.#hasReported) this.#report("done");
  }

  async only(path: string): Promise<void> {
    const steps = path.split("/").map((_, index, names) => names.slice(0, index + 1).join("/"));
    for (const step of path ? steps : []) if (!(await this.#entry(join(this.#source, step), step))) return;
    await this.#folder(join(this.#source, path), path);
  }

  /** What has to differ from the user's copy, and the programs, which Palyra looks for from outside the sandbox. */
  async whatNamesProject(folder = ""): Promise<void> {
    const entries = unlessUnreadable(() => readdirSync(join(this.#source, folder), { withFileTypes: true })) ?? [];
    for (const entry of entries) {
      const path = folder ? `${folder}/${entry.name}` : entry.name;
      const holdsSuch = entry.isDirectory() && HOLDS_SUCH.test(path);
      if (!holdsSuch && !entry.isSymbolicLink() && !NAMES_PROJECT.test(path)) continue;
      const source = join(this.#source, path);
      const isLargeFile = entry.isFile() && (lookAt(source)?.size ?? 0) > MIB;
      if (!isLargeFile && (await this.#entry(source, path)) && holdsSuch) await this.whatNamesProject(path);
    }
  }

  async #folder(source: string, folder: string): Promise<void> {
    for (const name of unlessUnreadable(() => readdirSync(source)) ?? []) {
      const path = folder ? `${folder}/${name}` : name;
      if (name !== ".git" && (await this.#entry(join(source, name), path)))
        await this.#folder(join(source, name), path);
    }
  }

  /** Returns whether it is a folder on both sides. */
  async #entry(source: string, path: string): Promise<boolean> {
    if (this.#pace.isDue()) await this.#pace.pause();
    if (performance.now() > this.#reportAt) this.#report("so far");
    const target = join(this.#target, path);
    const [stats, there] = [lookAt(source), lookAt(target)];
    if (!stats || there) return !!stats?.isDirectory() && !!there?.isDirectory();
    if (stats.isDirectory()) mkdirSync(target, { mode: stats.mode | 0o700 });
    else if (stats.isSymbolicLink()) await this.#link(source, path);
    else if (stats.isFile()) this.#file(source, path, stats);
    return stats.isDirectory();
  }

  #file(source: string, path: string, stats: Stats): void {
    const target = join(this.#target, path);
    this.#bytes += stats.size;
    const text = stats.size <= MIB && NAMES_PROJECT.test(path) ? readFileSync(source, "latin1") : "\0";
    const moved = text.includes("\0") ? text : relocated(text, this.#moves());
    if (moved !== text) return writeFileSync(target, moved, { encoding: "latin1", mode: stats.mode });
    copyFileSync(source, target, constants.COPYFILE_FICLONE);
    // Python compiles a module anew if its time has changed.
    if (path.endsWith(".py")) utimesSync(target, stats.atime, stats.mtime);
  }

  async #link(source: string, path: string): Promise<void> {
    const { from, installedIn, path: place } = this.#dependency;
    const target = join(this.#target, path);
    const text = readlinkSync(source);
    // The dependency may have been moved since it was installed, or be reached through a link.
    const named = [join(installedIn, place), from].map((folder) => resolve(folder, dirname(path), text));
    for (const end of [...named, ...named.map(realLocation)]) {
      const [before, after] = this.#moves().find(([folder]) => contains(folder, end)) ?? [];
      if (before === undefined || after === undefined) continue;
      return symlinkSync(relative(dirname(target), join(after, relative(before, end))) || ".", target);
    }
    const end = named.map(realLocation).find((each) => statOf(each)?.isDirectory());
    const isLinkedPackage = PACKAGE_FOLDER.test(`${place}/${path}`) && path.split("/").length <= 2;
    if (!end || !isLinkedPackage || overlap(end, this.#root) || overlap(end, installedIn)) {
      return symlinkSync(text, target);
    }
    // As after `npm link`. The sandbox would hide it, and a command outside could change it.
    mkdirSync(target);
    await new DependencyCopy(
      this.#context,
      this.#root,
      { installedIn, from: end, path: `${place}/${path}` },
      end,
    ).all();
  }

  /** Each folder of the user's, with the one that stands for it in the clone. */
  #moves(): [string, string][] {
    const { from, installedIn } = this.#dependency;
    return [
      [from, this.#target],
      [installedIn, this.#root],
    ];
  }

  #report(state: string): void {
    this.#context.notify?.(`Copying ${this.#dependency.path}: ${Math.round(this.#bytes / MIB)} MiB ${state}.`);
    this.#reportAt = performance.now() + PROGRESS_MS;
    this.#hasReported = true;
  }
}

/** `text` is in latin1, so that every byte stays as it is. */
function relocated(text: string, moves: [string, string][]): string {
  const bytesOf = (path: string): string => Buffer.from(path).toString("latin1");
  const replacements = new Map(moves.map(([before, after]) => [bytesOf(before), bytesOf(after)]));
  const anyOf = [...replacements.keys()].map((path) => path.replace(/[^\w/]/g, "\\$&")).join("|");
  const wholePath = new RegExp(String.raw`(?<![\w.-])(${anyOf})(?![\w.-])`, "g");
  const moved = text.replace(wholePath, (path) => replacements.get(path) ?? path);
  if (!/^#!\S+\n/.test(text)) return moved;
  // The system ends an interpreter's path at a space. This is how pip gets round that.
  return moved.replace(/^#!(.* .*\/python[\d.]*)$/m, `#!/bin/sh\n'''exec' "$1" "$$0" "$$@"\n' '''`);
}
