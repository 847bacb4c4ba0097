import { randomUUID } from "node:crypto";
import { chmodSync, existsSync, mkdirSync, renameSync, rmSync, symlinkSync, utimesSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { realPath } from "../../../base/disk.ts";
import { contains } from "../../../base/paths.ts";
import { isFolder } from "../../../base/project.ts";
import { lookAt, namesIn, unlessUnreadable, walk } from "../../workspace/disk.ts";
import { toText } from "../../workspace/patch/lines.ts";
import type { Launch } from "../launch.ts";
import type { ViewEntry } from "../view.ts";
import { GitFiles, Stamps, writeBytes } from "./files.ts";
import type { HiddenFiles } from "./hidden-files.ts";
import { hiddenBlobs, stateFolderOf, storeWithout } from "./history.ts";
import { formatIndex, IGNORE_FILE, type Index, newEntry, readIndex } from "./index-file.ts";
import { objectStoresOf } from "./objects.ts";
import { OPERATION_STATE } from "./operation-state.ts";
import { assertNoLinks, HostGit, type ObjectFormat, type Repository } from "./repository.ts";
import { repositoryConfig, type Setting, valueOf, withoutLogins, worktreeConfig } from "./settings.ts";

const SHARED = ["packed-refs", "shallow", "refs", "logs", "info", "reftable"];
/** Enough for git to know which branches other worktrees have checked out. */
const OF_EVERY_WORKTREE = ["HEAD", "commondir", "gitdir"];
const OF_OWN_WORKTREE = ["refs", "logs", "info", "reftable", ...OPERATION_STATE];

/** All that decides what a private folder holds, besides the repository's own files. */
export interface Inputs {
  repository: Repository;
  hidden: HiddenFiles;
  /** The settings outside any repository, and those of each worktree. */
  general: Setting[];
  settings: Setting[][];
  /** The git folders of submodules, which are mounted inside this one. */
  inner: string[];
}

/** What saving needs to know, also in another process. */
export interface Manifest {
  repository: Repository;
  format: ObjectFormat;
  hiddenBlobs: string[];
  /** The hidden files whose staged changes the command did not get. */
  unstaged: string[];
  signsCommits: boolean;
}

/**
 * A copy of a repository's git folder, which one command at a time sees in place of the real one. `git` is what the
 * command gets, and `base` is how that began. It is named after the process that owns it.
 */
export class PrivateFolder {
  readonly path: string;
  readonly #inputs: Inputs;
  readonly #mounts: ViewEntry[];
  readonly #realStamps: Stamps;
  readonly #ownStamps: Stamps;

  constructor(path: string, inputs: Inputs, mounts: ViewEntry[], realStamps: Stamps) {
    this.path = path;
    this.#inputs = inputs;
    this.#mounts = mounts;
    this.#realStamps = realStamps;
    const files = new GitFiles(join(path, "git"));
    const folders = files.folders(".").map((name) => files.path(name));
    // So that a change in the same clock tick still shows.
    for (const folder of folders) utimesSync(folder, 0, 0);
    const others = files.files(".").filter((name) => !/^(logs\/)?refs\//.test(name));
    this.#ownStamps = new Stamps([...folders, ...others.map((name) => files.path(name))]);
  }

  static async create(launch: Launch, inputs: Inputs): Promise<PrivateFolder> {
    assertNoLinks(inputs.repository.commonDir);
    const path = newFolderPath(launch, inputs.repository);
    mkdirSync(path, { recursive: true, mode: 0o700 });
    try {
      const stamps = stampRepository(inputs.repository);
      return new PrivateFolder(path, inputs, await fill(path, launch, inputs), stamps);
    } catch (error) {
      removePrivateFolder(path);
      throw error;
    }
  }

  mount({ view }: Launch): void {
    for (const { path, access, source } of this.#mounts) view.set(path, access, source);
  }

  isUpToDate({ repository, hidden, general, settings, inner }: Inputs): boolean {
    const own = this.#inputs;
    return (
      JSON.stringify([repository, inner]) === JSON.stringify([own.repository, own.inner]) &&
      hidden.key === own.hidden.key &&
      general === own.general &&
      settings.every((each, at) => each === own.settings[at]) &&
      this.#realStamps.areSettled &&
      this.#realStamps.areUnchanged() &&
      this.#mounts.every(({ path, source = path }) => existsSync(source))
    );
  }

  isUntouched(): boolean {
    return this.#ownStamps.areUnchanged();
  }
}

function parentOf(launch: Launch, { commonDir }: Repository): string {
  return join(stateFolderOf(launch, join(commonDir, "objects")), "commands");
}

function newFolderPath(launch: Launch, repository: Repository): string {
  return join(parentOf(launch, repository), `${launch.services.owners.self()}.${randomUUID()}`);
}

/** Takes over the folders of processes that ended before they had saved them. */
export function claimAbandoned(launch: Launch, repository: Repository): string[] {
  const parent = parentOf(launch, repository);
  return namesIn(parent).flatMap((name) => {
    if (launch.services.owners.isAlive(name.split(".")[0] ?? "")) return [];
    const claimed = newFolderPath(launch, repository);
    return unlessUnreadable(() => renameSync(join(parent, name), claimed)) === null ? [] : claimed;
  });
}

/** Leaves a folder for the next sandbox to save. */
export function abandon(path: string): void {
  renameSync(path, join(path, "..", `nobody.${randomUUID()}`));
}

/** A command may have closed some of its folders. */
export function openFolders(path: string): void {
  for (const entry of walk(path)) {
    if (entry.stats.isDirectory() && (entry.stats.mode & 0o700) !== 0o700) chmodSync(entry.path, 0o700);
  }
}

export function removePrivateFolder(path: string): void {
  // Without it, what is left of the folder is never taken for a command's work.
  rmSync(join(path, "manifest.json"), { force: true });
  openFolders(path);
  rmSync(path, { recursive: true, force: true });
}

export function formatOf(settings: Setting[]): ObjectFormat {
  return valueOf(settings, "extensions.objectformat") === "sha256" ? "sha256" : "sha1";
}

/** Why commands can only read the repository, if that is so. */
export function whyReadOnly({ rules }: Launch, { repository, settings }: Inputs): string | undefined {
  if (!repository.isOwn) return "it is outside the workspace";
  if (rules.covers("deny", "edit", repository.commonDir)) return "a rule denies editing it";
  return valueOf(settings.flat(), "extensions.refstorage") === "reftable" ? "its refs are in a reftable" : undefined;
}

export function gitDirsOf({ commonDir, worktrees }: Repository): string[] {
  return worktrees.map(({ gitDir }) => relative(commonDir, gitDir) || ".");
}

function copiedNames(repository: Repository, real: GitFiles): string[] {
  const within = (folders: string[], names: string[]): string[] =>
    folders.flatMap((folder) => names.map((name) => join(folder, name)));
  const all = [".", ...real.children("worktrees")];
  return [
    ...new Set([...SHARED, ...within(all, OF_EVERY_WORKTREE), ...within(gitDirsOf(repository), OF_OWN_WORKTREE)]),
  ];
}

/** Git replaces a file by renaming another, which changes the folder. */
function stampRepository(repository: Repository): Stamps {
  const real = new GitFiles(repository.commonDir);
  const folders = copiedNames(repository, real).flatMap((name) => (name.endsWith("logs") ? [] : real.folders(name)));
  const own = gitDirsOf(repository).flatMap((gitDir) => [gitDir, join(gitDir, "HEAD"), join(gitDir, "index")]);
  const names = [".", "worktrees", "objects/info/alternates", ...own, ...folders, ...real.files("info")];
  return new Stamps(names.map((name) => real.path(name)));
}

/** Returns what to mount. */
async function fill(path: string, launch: Launch, inputs: Inputs): Promise<ViewEntry[]> {
  const { repository, hidden, general, settings, inner } = inputs;
  const { commonDir, worktrees } = repository;
  const real = new GitFiles(commonDir);
  const format = formatOf(settings.flat());
  const put = (name: string, content: string | Buffer, time?: Date): void => {
    for (const file of ["base", "git"].map((side) => join(path, side, name))) {
      writeBytes(file, content);
      if (time) utimesSync(file, time, time);
    }
  };

  for (const name of copiedNames(repository, real).flatMap((each) => real.files(each))) {
    const content = name.endsWith(".lock") ? undefined : real.read(name);
    if (content !== undefined) put(name, /(^|\/)(logs\/|FETCH_HEAD)/.test(name) ? withoutLogins(content) : content);
  }
  // Git would prune those whose folders are hidden, and removing one would not be saved.
  for (const folder of real.children("worktrees")) put(join(folder, "locked"), "in the sandbox\n");
  put("info/exclude", `${real.read("info/exclude") ?? ""}\n${Buffer.from(hidden.ignorePatterns()).toString("latin1")}`);
  put("config", Buffer.from(repositoryConfig(launch, settings[0] ?? [], general, commonDir)));

  const indexes: Index[] = [];
  const unstaged: string[] = [];
  for (const [at, { gitDir }] of worktrees.entries()) {
    const nameOf = (file: string): string => relative(commonDir, join(gitDir, file));
    if (real.isFile(nameOf("config.worktree")))
      put(nameOf("config.worktree"), Buffer.from(worktreeConfig(settings[at] ?? [])));
    // Git distrusts the stamps of files that are no older than the index, so the copy needs the same time.
    const time = lookAt(join(gitDir, "index"))?.mtime;
    const index = await readIndex(real, nameOf("index"), { format, commonDir, env: launch.place.env, scratch: path });
    indexes.push(new Map(index));
    unstaged.push(...(await unstageHidden(launch, hidden, gitDir, index)));
    for (const [name, entries] of index) {
      if (hidden.has(toText(name))) for (const entry of entries) entry.flags |= IGNORE_FILE;
    }
    if (time) put(nameOf("index"), formatIndex(index, format), time);
  }

  const objects = await provideObjects(path, launch, inputs, indexes);
  put("objects/info/alternates", Buffer.from(objects.alternates.map((each) => `${each}\n`).join("")));

  const hooks = provideHooks(path, launch, inputs);
  const mountPoints = [...hooks.map((mount) => mount.path), ...inner].map((each) => relative(commonDir, each));
  const closed = ["worktrees", ...gitDirsOf(repository).map((gitDir) => join(gitDir, "modules"))];
  const folders = ["refs", "objects/pack", ...mountPoints, ...closed];
  for (const folder of folders) mkdirSync(join(path, "git", folder), { recursive: true });
  // A new worktree or submodule would not be saved, so git should fail before it writes files that refer to one.
  for (const folder of closed) chmodSync(join(path, "git", folder), 0o500);

  const signsCommits = /^(true|yes|on|1)$/i.test(valueOf(settings.flat(), "commit.gpgsign") ?? "");
  const manifest: Manifest = { repository, format, hiddenBlobs: objects.blobs, unstaged, signsCommits };
  writeBytes(join(path, "manifest.json"), Buffer.from(JSON.stringify(manifest)));
  const access = whyReadOnly(launch, inputs) ? "read" : "write";
  return [{ path: commonDir, access, source: join(path, "git") }, ...objects.mounts, ...hooks];
}

/**
 * Gives hidden files the entries of HEAD, so that no commit or stash records what the user has staged for them.
 * A merge that is under way needs its changes, though. Returns their names.
 */
async function unstageHidden(launch: Launch, hidden: HiddenFiles, gitDir: string, index: Index): Promise<string[]> {
  const isMerging = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD"].some((name) =>
    existsSync(join(gitDir, name)),
  );
  if (isMerging || hidden.onDisk.length === 0) return [];
  const git = new HostGit(gitDir, launch.place.env, launch.signal);
  const compareWith = (tree: string): Promise<Buffer> =>
    git.bytes([
      "diff-index",
      "--cached",
      "--raw",
      "-z",
      "--no-abbrev",
      "--no-renames",
      "--ignore-submodules",
      tree,
      "--",
    ]);
  // Before the first commit there is no HEAD.
  const output = await compareWith("HEAD").catch(async () =>
    compareWith((await git.text(["hash-object", "-t", "tree", "--stdin"])).trim()),
  );
  const names: string[] = [];
  for (const [, mode = "", id = "", path = ""] of output
    .toString("latin1")
    .matchAll(/:(\d+) \d+ (\w+) \w+ [ADMT]\0([^\0]*)\0/g)) {
    if (!hidden.isOnDisk(toText(path))) continue;
    names.push(toText(path));
    if (Number(mode) === 0) index.delete(path);
    else index.set(path, [newEntry(parseInt(mode, 8), id)]);
  }
  return names;
}

/** The real objects are read-only, in folders that the private one borrows from. */
async function provideObjects(
  path: string,
  launch: Launch,
  { repository, hidden, settings }: Inputs,
  indexes: Index[],
): Promise<{ mounts: ViewEntry[]; alternates: string[]; blobs: string[] }> {
  const git = new HostGit(repository.commonDir, launch.place.env, launch.signal);
  const context = { launch, git, format: formatOf(settings.flat()), hidden };
  const { provided, others } = objectStoresOf(repository, launch);
  const alternates = provided.map((store) => linkTo(launch, store));
  const blobs = await hiddenBlobs(context, provided, indexes);
  const mounts: ViewEntry[] = [];
  const mount = (at: string, source: string): void => void mounts.push({ path: at, access: "read", source });
  writeBytes(join(path, "empty"), "");
  for (const [at, store] of provided.entries()) {
    const target = alternates[at] ?? "";
    mount(target, blobs.length > 0 ? await storeWithout(context, store, blobs) : store);
    if (blobs.length > 0) continue;
    // It names the other folders by paths that lead nowhere in the sandbox.
    if (existsSync(join(store, "info", "alternates"))) mount(join(target, "info", "alternates"), join(path, "empty"));
    // Git LFS looks for its files beside each folder that git borrows from.
    if (new GitFiles(dirname(store)).isFolder("lfs")) mount(join(target, "..", "lfs"), join(store, "..", "lfs"));
  }
  return { mounts, alternates: [...alternates, ...others], blobs };
}

/**
 * Where commands find an object folder. Outside the sandbox that is a link to it, since a local clone that a command
 * makes goes on using the path.
 */
function linkTo(launch: Launch, store: string): string {
  const link = join(stateFolderOf(launch, store), "objects");
  mkdirSync(dirname(link), { recursive: true, mode: 0o700 });
  unlessUnreadable(() => symlinkSync(store, link));
  return link;
}

/** Removes what is kept about repositories that are gone, such as routines' clones, unless work waits to be saved. */
export function sweep({ place }: Launch): void {
  for (const folder of namesIn(join(place.stateRoot, "git")).map((name) => join(place.stateRoot, "git", name))) {
    const isGone = lookAt(join(folder, "objects")) && !existsSync(join(folder, "objects"));
    if (isGone && namesIn(join(folder, "commands")).length === 0) rmSync(folder, { recursive: true, force: true });
  }
}

/** The user's hooks run in the sandbox too, and cannot be changed there. */
function provideHooks(path: string, launch: Launch, { repository, settings }: Inputs): ViewEntry[] {
  const { commonDir, worktrees } = repository;
  const configured = resolve(worktrees[0].top, valueOf(settings.flat(), "core.hookspath") ?? "");
  const none = join(path, "no-hooks");
  mkdirSync(none);
  return [...new Set([join(commonDir, "hooks"), configured])]
    .filter(
      (folder) =>
        folder === join(commonDir, "hooks") || (dirname(folder) === commonDir && /hooks/.test(basename(folder))),
    )
    .map((folder) => ({ path: folder, access: "read", source: hooksSource(launch, commonDir, folder) ?? none }));
}

/** A link must not bring a hidden folder into view, nor a second view of one that has hidden files. */
function hooksSource({ view }: Launch, commonDir: string, folder: string): string | undefined {
  const real = realPath(folder);
  if (!isFolder(real)) return undefined;
  if (real === folder) return real;
  const hasMasks = view
    .entries()
    .some(({ path, access, source }) => contains(real, path) && (access === "hidden" || source));
  const holdsObjects = contains(real, commonDir) || /(^|\/)\.git(\/|$)/.test(real) || existsSync(join(real, ".git"));
  return view.accessAt(real) === "hidden" || hasMasks || holdsObjects ? undefined : real;
}
