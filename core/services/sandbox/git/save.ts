import { closeSync, constants, mkdirSync, openSync, readFileSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { ancestry } from "../../../base/disk.ts";
import { toFailure } from "../../../base/errors.ts";
import { contains, displayPath } from "../../../base/paths.ts";
import { someOf } from "../../../base/text.ts";
import { PREFIXES, type SavedGit } from "../../../schema/workspace/git-change.ts";
import { isGitPath } from "../../workspace/boundary.ts";
import { lookAt } from "../../workspace/disk.ts";
import type { Launch } from "../launch.ts";
import { GitFiles, updateLocked } from "./files.ts";
import type { HiddenFiles } from "./hidden-files.ts";
import {
  filesOf,
  type FileVersion,
  objectsOfType,
  parseChanges,
  placeholderFor,
  RAW_CHANGES,
  readWorkingFile,
  USERS_REFS,
} from "./history.ts";
import {
  contentOf,
  decodePath,
  formatIndex,
  IGNORE_FILE,
  type Index,
  type IndexEntry,
  modeOf,
  newEntry,
  readIndex,
} from "./index-file.ts";
import { objectId, saveObjects } from "./objects.ts";
import { OPERATION_STATE, saveOperationState } from "./operation-state.ts";
import { gitDirsOf, type Manifest, openFolders } from "./private-folder.ts";
import {
  idIn,
  isValid,
  keepCommit,
  messageIn,
  OBJECT_ID,
  readRefs,
  type RefChange,
  refChanges,
  saveRef,
  saveStash,
  STASH,
  targetOf,
  tipsOf,
} from "./refs.ts";
import { assertNoLinks, HostGit, type Worktree } from "./repository.ts";
import { listSettings, saveBranchSettings } from "./settings.ts";

/** Git never removes these. */
const PERMANENT = ["config", "packed-refs", "objects/info/alternates"];
/** What is saved by a step of its own, and what git can do without. */
const ACCOUNTED_FOR = new RegExp(
  `^(objects|refs|logs|lfs|rr-cache|reftable)/|^(config|packed-refs|info/refs|gc\\.\\w+)$|(\\.lock|_EDITMSG|EDIT_DESCRIPTION)$`,
);
const OF_A_WORKTREE = new RegExp(`^(HEAD|index.*|sharedindex.*|MERGE_RR|refs|logs|${OPERATION_STATE.join("|")})(/|$)`);
const GITLINK = 0o160000;
const MODES = new Set([0o100644, 0o100755, 0o120000, GITLINK]);
const DELETED = "deleted";

/** Copies what a command did in a private folder to the real repository, as far as it is safe. Returns notes on the rest. */
export async function saveWork(folder: string, launch: Launch, hidden: HiddenFiles): Promise<string[]> {
  const manifest = new GitFiles(folder).isFile("manifest.json") && readFileSync(join(folder, "manifest.json"), "utf8");
  if (!manifest) return [];
  openFolders(folder);
  return new Saving(folder, JSON.parse(manifest) as Manifest, launch, hidden).run();
}

class Saving {
  readonly #manifest: Manifest;
  readonly #launch: Launch;
  readonly #hidden: HiddenFiles;
  readonly #folder: string;
  readonly #commonDir: string;
  readonly #gitDirs: string[];
  readonly #base: GitFiles;
  readonly #after: GitFiles;
  readonly #git: HostGit;
  readonly #placeholders: Set<string>;
  readonly #baseIndexes = new Map<string, Index>();
  readonly #unsavedRefs = new Set<string>();
  readonly #notes: string[] = [];
  /** By git folder. */
  readonly #saved: Map<string, SavedGit>;

  constructor(folder: string, manifest: Manifest, launch: Launch, hidden: HiddenFiles) {
    this.#manifest = manifest;
    this.#launch = launch;
    this.#hidden = hidden;
    this.#folder = folder;
    this.#commonDir = manifest.repository.commonDir;
    this.#gitDirs = gitDirsOf(manifest.repository);
    this.#base = new GitFiles(join(folder, "base"));
    this.#after = new GitFiles(join(folder, "git"));
    this.#git = new HostGit(this.#commonDir, launch.place.env);
    this.#placeholders = new Set(manifest.hiddenBlobs.map((id) => objectId(manifest.format, placeholderFor(id))));
    this.#saved = new Map(
      manifest.repository.worktrees.map(({ top, gitDir }) => [gitDir, { top, names: new Set(), moves: [] }]),
    );
    launch.savedGit.push(...this.#saved.values());
  }

  async run(): Promise<string[]> {
    const { repository, format } = this.#manifest;
    assertNoLinks(this.#commonDir);
    await saveObjects(this.#after, this.#commonDir, this.#git, format);
    if (this.#isDamaged()) {
      return [
        `The command removed git's own files in ${this.#display(this.#commonDir)}. The repository was left as it was before the command.`,
      ];
    }
    for (const gitDir of this.#gitDirs) this.#baseIndexes.set(gitDir, await this.#readIndex(this.#base, gitDir));
    await this.#saveRefs();
    for (const worktree of repository.worktrees) await this.#attempt("The index", () => this.#saveWorktree(worktree));
    await this.#attempt("The change to git's settings", () => this.#saveSettings());
    this.#noteOtherFiles();
    return this.#notes;
  }

  #isDamaged(): boolean {
    const own = this.#gitDirs.flatMap((gitDir) => [join(gitDir, "HEAD"), join(gitDir, "logs/HEAD")]);
    const isLost = (name: string): boolean => this.#base.isFile(name) && !this.#after.isFile(name);
    return !this.#after.isFolder("refs") || [...PERMANENT, ...own].some(isLost);
  }

  async #attempt(what: string, save: () => Promise<void>): Promise<void> {
    await save().catch((error: unknown) => this.#notes.push(`${what} was not saved: ${toFailure(error).message}.`));
  }

  async #saveRefs(): Promise<void> {
    const changes = refChanges(this.#base, this.#after, this.#gitDirs);
    const fetched = changes
      .filter((change) => change.name.startsWith("refs/remotes/") && isValid(change))
      .flatMap(tipsOf);
    // One check covers the usual case, in which all is well.
    const areAllSound = changes.every(isValid) && !(await this.#objection(changes.flatMap(tipsOf), fetched));
    for (const change of changes.toSorted((a, b) => Number(isHead(a)) - Number(isHead(b)))) {
      const objection = areAllSound ? undefined : await this.#objectionTo(change, fetched);
      try {
        if (objection) throw new Error(objection);
        await this.#saveRef(change);
      } catch (error) {
        if (change.from !== change.to) await this.#noteUnsaved(change, toFailure(error).message);
      }
    }
    const hasCommitted = changes.some(({ log }) =>
      log.some((entry) => /\t(commit|merge|rebase|cherry-pick|revert)/.test(entry)),
    );
    const { unstaged } = this.#manifest;
    if (hasCommitted && unstaged.length > 0) {
      this.#notes.push(`The staged change to ${someOf(unstaged)} was not committed, because the sandbox hides it.`);
    }
    if (hasCommitted && this.#manifest.signsCommits) {
      this.#notes.push(
        "The new commits are not signed, because the sandbox hides the signing keys. Tell the user, who can sign them with `git rebase --force-rebase --gpg-sign BASE`.",
      );
    }
  }

  async #saveRef(change: RefChange): Promise<void> {
    const { name, from, to, log } = change;
    if (name === STASH) {
      const commits = await saveStash(this.#commonDir, this.#git, this.#base, this.#after, change);
      return this.#recordShared(commits.map((commit) => PREFIXES.stash + commit));
    }
    // HEAD's reflog would end at a commit that the worktree is not on.
    if (from === to && this.#unsavedRefs.has(targetOf(to) ?? "")) return;
    await saveRef(this.#commonDir, this.#git, change);
    if (!isHead(change)) return this.#recordShared(from === to ? [] : [name]);
    const saved = this.#saved.get(join(this.#commonDir, dirname(name)));
    saved?.names.add("HEAD");
    saved?.moves.push(...log.map((entry) => ({ commit: idIn(entry), message: messageIn(entry) })));
  }

  /** For what all worktrees have in common. */
  #recordShared(names: string[]): void {
    for (const saved of this.#saved.values()) for (const name of names) saved.names.add(name);
  }

  async #objectionTo(change: RefChange, fetched: string[]): Promise<string | undefined> {
    if (!isValid(change)) return "a sandboxed command cannot make such a ref";
    const objection = await this.#objection(tipsOf(change), fetched);
    if (!objection || change.name === STASH) return objection;
    // The fault may be in a commit that the ref has since moved on from.
    change.log = [];
    return this.#objection(tipsOf(change), fetched);
  }

  /** Why refs may not point to `tips`, if they may not. */
  async #objection(tips: string[], fetched: string[]): Promise<string | undefined> {
    if (tips.length === 0) return undefined;
    const listNew = ["rev-list", "--stdin", "--not", ...USERS_REFS];
    const isComplete = await this.#git.succeeds([...listNew, "--objects", "--quiet", "--missing=allow-promisor"], tips);
    if (!isComplete) return "some of its objects are missing or damaged";
    if (this.#hidden.onDisk.length === 0 && this.#placeholders.size === 0) return undefined;

    const changesIn = async (revisions: string[]): Promise<FileVersion[]> => {
      const commits = (await this.#git.text([...listNew, "--ignore-missing"], revisions)).split("\n").filter(Boolean);
      return parseChanges(await this.#git.text(["diff-tree", "--stdin", "--no-commit-id", ...RAW_CHANGES], commits));
    };
    const all = await changesIn(tips);
    // Other people may change a hidden file.
    const own = fetched.length > 0 ? await changesIn([...tips, ...fetched.map((tip) => `^${tip}`)]) : all;
    const changed = own.filter(({ name, id }) => this.#wasHidden(name) || this.#placeholders.has(id));
    const invented = await this.#unknown(changed, fetched);
    if (invented.length > 0) return `it records a change to ${someOf(invented)}, which the sandbox hides`;
    const exposed = await this.#unknown(all.filter((version) => this.#exposes(version)));
    return exposed.length > 0 ? `it gives ${someOf(exposed)} the content of a hidden file` : undefined;
  }

  /** The names of those that the user has never committed or staged. */
  async #unknown(versions: FileVersion[], more: string[] = []): Promise<string[]> {
    const known = await this.#knownVersions(
      versions.map(({ name }) => name),
      more,
    );
    return [...new Set(versions.filter((version) => !known.has(versionKey(version))).map(({ name }) => name))];
  }

  /** Whether it puts a hidden blob under a readable name. If the file has that content, the command knew it already. */
  #exposes({ name, id }: Pick<FileVersion, "name" | "id">): boolean {
    const { hiddenBlobs, repository, format } = this.#manifest;
    if (!hiddenBlobs.includes(id) || this.#hidden.has(name)) return false;
    const contents = repository.worktrees.flatMap(({ top }) => readWorkingFile(top, name) ?? []);
    return !contents.some((content) => objectId(format, content) === id);
  }

  /** A secret file that the command itself made was not hidden from it. */
  #wasHidden(name: string): boolean {
    const path = Buffer.from(name).toString("latin1");
    const wasTracked = [...this.#baseIndexes.values()].some((index) => index.has(path));
    return this.#hidden.isOnDisk(name) || (wasTracked && this.#hidden.has(name));
  }

  /** The versions that the user has committed or staged, which a rebase or a cherry-pick may repeat. */
  async #knownVersions(names: string[], more: string[] = []): Promise<Set<string>> {
    if (names.length === 0) return new Set();
    const log = [
      "--literal-pathspecs",
      "log",
      "--stdin",
      "--ignore-missing",
      "--format=",
      "--full-history",
      "--no-follow",
    ];
    const committed = parseChanges(
      await this.#git.text([...log, ...RAW_CHANGES, ...USERS_REFS], [...more, "--", ...names]),
    );
    const staged = [...this.#baseIndexes.values()].flatMap((index) =>
      names.flatMap((name) => keysOf(name, index.get(Buffer.from(name).toString("latin1")))),
    );
    return new Set([...committed.map(versionKey), ...staged]);
  }

  async #noteUnsaved(change: RefChange, reason: string): Promise<void> {
    const { name, to = "" } = change;
    this.#unsavedRefs.add(name);
    const names: string[] = [];
    for (const id of new Set(name === STASH ? change.log.map(idIn) : [to])) {
      const check = ["rev-list", "--objects", "--quiet", "--missing=allow-promisor", id, "--not", "--all"];
      if (OBJECT_ID.test(id) && (await this.#git.succeeds(check))) names.push(await keepCommit(this.#commonDir, id));
    }
    const kept = names.length > 0 ? ` The command's version is kept as ${names.join(", ")}.` : "";
    this.#notes.push(`The change to ${name} in ${this.#display(this.#commonDir)} was not saved: ${reason}.${kept}`);
  }

  async #saveWorktree(worktree: Worktree): Promise<void> {
    const gitDir = relative(this.#commonDir, worktree.gitDir) || ".";
    const head = join(gitDir, "HEAD");
    // They would describe a commit that the worktree is not on.
    if (
      [head, targetOf(readRefs(this.#after, [gitDir]).get(head)) ?? head].some((name) => this.#unsavedRefs.has(name))
    ) {
      return void this.#notes.push(
        "So the index was left as it was too. The working files have the command's changes.",
      );
    }
    const incomplete = await saveOperationState(this.#commonDir, gitDir, this.#base, this.#after);
    if (incomplete.length > 0) {
      this.#notes.push(
        `What could make git start a program, such as an \`exec\` line, was left out of ${someOf(incomplete)}.`,
      );
    }
    const name = join(gitDir, "index");
    if (this.#after.isFile(name) && this.#after.read(name) !== this.#base.read(name))
      await this.#saveIndex(worktree, gitDir);
  }

  /** Entry by entry, so that the user keeps their flags, and what they have staged meanwhile. */
  async #saveIndex(worktree: Worktree, gitDir: string): Promise<void> {
    const base = this.#baseIndexes.get(gitDir) ?? new Map<string, IndexEntry[]>();
    const after = await this.#readIndex(this.#after, gitDir);
    const paths = [...new Set([...base.keys(), ...after.keys()])];
    const changed = new Set(paths.filter((path) => contentOf(base.get(path)) !== contentOf(after.get(path))));
    const refused = await this.#refusedEntries(worktree, [...changed], after);
    const file = join(worktree.gitDir, "index");
    let time = lookAt(this.#after.path(join(gitDir, "index")))?.mtimeMs ?? 0;
    await updateLocked(file, async () => {
      const index = await this.#readIndex(new GitFiles(this.#commonDir), gitDir);
      for (const path of paths) {
        const [before, current, now] = [base.get(path), index.get(path), after.get(path)];
        if (contentOf(current) !== contentOf(before)) {
          // The older time makes git check the user's newer entries against their files.
          time = Math.min(time, lookAt(file)?.mtimeMs ?? time);
          if (changed.has(path) && contentOf(current) !== contentOf(now)) refused.add(path);
        } else if (refused.has(path)) continue;
        else if (now) index.set(path, this.#merged(path, before, current, now));
        else index.delete(path);
      }
      return formatIndex(index, this.#manifest.format);
    });
    utimesSync(file, new Date(time), new Date(time));
    if (refused.size > 0)
      this.#notes.push(`The index keeps what the user had for ${someOf([...refused].map(decodePath))}.`);
    const saved = [...changed].filter((path) => !refused.has(path));
    const flagged = paths.filter((path) => flagsOf(base.get(path)) !== flagsOf(after.get(path)));
    for (const path of [...saved, ...flagged]) this.#saved.get(worktree.gitDir)?.names.add(PREFIXES.index + path);
    await this.#updateWorkingFiles(worktree, gitDir, saved, base, after);
  }

  #merged(path: string, before: IndexEntry[] = [], current: IndexEntry[] = [], now: IndexEntry[]): IndexEntry[] {
    const isMarked = flagsOf(before) === IGNORE_FILE && this.#hidden.has(decodePath(path));
    // The stamp of a hidden blob's file is that of its placeholder.
    if (!isMarked && !now.some(({ id }) => this.#manifest.hiddenBlobs.includes(id)))
      return flagsOf(now) === flagsOf(before) ? now.map((entry) => withFlags(entry, flagsOf(current))) : now;
    if (contentOf(now) === contentOf(before)) return current;
    return now.map((entry) => withFlags(newEntry(modeOf(entry), entry.id, entry.flags), flagsOf(current)));
  }

  /** Those that name a file of git's own or a missing object, and those that invent or expose a hidden version. */
  async #refusedEntries(worktree: Worktree, changed: string[], after: Index): Promise<Set<string>> {
    const entriesOf = (path: string): IndexEntry[] => after.get(path) ?? [];
    const ids = changed.flatMap(entriesOf).map(({ id }) => id);
    const blobs = new Set(await objectsOfType(this.#git, "blob", ids));
    // A partial clone has no blobs for the files that a sparse checkout leaves out.
    const isPresent = (entry: IndexEntry): boolean =>
      modeOf(entry) === GITLINK || blobs.has(entry.id) || (entry.flags & IGNORE_FILE) !== 0;
    const isSound = (entry: IndexEntry): boolean =>
      MODES.has(modeOf(entry)) && isPresent(entry) && !this.#placeholders.has(entry.id);
    const isInside = (name: string): boolean => !isGitPath(name) && !/(^|\/)\.{0,2}(\/|$)/.test(name);
    const refused = changed.filter(
      (path) => after.has(path) && !(isInside(decodePath(path)) && entriesOf(path).every(isSound)),
    );

    const isSuspect = (name: string, entries: IndexEntry[]): boolean =>
      isInside(name) && (this.#wasHidden(name) || entries.some(({ id }) => this.#exposes({ name, id })));
    const hidden = changed.filter((path) => isSuspect(decodePath(path), entriesOf(path)));
    const names = hidden.map(decodePath);
    const known = await this.#knownVersions(names);
    const inHead =
      names.length > 0
        ? await filesOf(new HostGit(worktree.gitDir, this.#launch.place.env), "HEAD", names).catch(() => [])
        : [];
    for (const name of names) if (!inHead.some((file) => file.name === name)) known.add(`${DELETED} ${name}`);
    const invented = hidden.filter((path) => !keysOf(decodePath(path), after.get(path)).every((key) => known.has(key)));
    return new Set([...refused, ...invented]);
  }

  /**
   * Git could not update the hidden and read-only files, so they would look changed to the user. A hidden one that
   * had no changes of the user's gets the version that git would have given it.
   */
  async #updateWorkingFiles(
    { top }: Worktree,
    gitDir: string,
    paths: string[],
    base: Index,
    after: Index,
  ): Promise<void> {
    const { view, rules, roots } = this.#launch;
    const log = join(gitDir, "logs/HEAD");
    const moves = (this.#after.read(log) ?? "").slice(this.#base.read(log)?.length);
    // A reset may be meant to leave the files alone.
    const isCheckout = /\t(?!reset:|commit)/.test(moves) && !/\treset: moving to (?!HEAD$)/m.test(moves);
    const stale: string[] = [];
    for (const path of paths) {
      const [name, entry] = [decodePath(path), after.get(path)?.[0]];
      const file = join(top, name);
      const isHidden = this.#hidden.mayHave(name) || this.#manifest.hiddenBlobs.includes(entry?.id ?? "");
      if (!isHidden && view.accessAt(file) === "write") continue;
      const content = readWorkingFile(top, name);
      const id = content && objectId(this.#manifest.format, content);
      if (id === entry?.id || (entry && modeOf(entry) >> 12 !== 0o10)) continue;
      const isPlaceholder = this.#placeholders.has(id ?? "");
      if (!isPlaceholder && !this.#wasHidden(name) && view.accessAt(file) === "write") continue;
      const isClean = id === base.get(path)?.[0]?.id && (id !== undefined || !lookAt(file));
      const isUnlocked = this.#hidden.mayHave(name) || view.accessAt(file) === "write";
      const mayWrite = isUnlocked && roots.some((root) => contains(root, file)) && !rules.covers("deny", "edit", file);
      if (mayWrite && (isPlaceholder || (isClean && isCheckout)) && hasNoLinks(top, file))
        await this.#checkOut(file, entry);
      else if (isPlaceholder || isClean) stale.push(name);
    }
    if (stale.length === 0) return;
    this.#notes.push(
      `Git could not update ${someOf(stale)}, which the sandbox hides or locks, so the user's git shows a change there. \`git restore\` outside the sandbox updates a file.`,
    );
  }

  async #checkOut(file: string, entry: IndexEntry | undefined): Promise<void> {
    if (!entry) return rmSync(file, { force: true });
    const content = await this.#git.bytes(["cat-file", "blob", entry.id]);
    mkdirSync(dirname(file), { recursive: true });
    // In place, since a new file would not be hidden from the commands that are running.
    const flag =
      constants.O_WRONLY | constants.O_CREAT | constants.O_TRUNC | constants.O_NOFOLLOW | constants.O_NONBLOCK;
    const descriptor = openSync(file, flag, modeOf(entry) & 0o777);
    try {
      writeFileSync(descriptor, content);
    } finally {
      closeSync(descriptor);
    }
  }

  async #saveSettings(): Promise<void> {
    if (this.#after.read("config") === this.#base.read("config")) return;
    const [before = [], after = []] = await Promise.all(
      [this.#base, this.#after].map((side) =>
        listSettings(this.#git, ["--no-includes", "--file", side.path("config")]),
      ),
    );
    const { saved, refused } = await saveBranchSettings(this.#git, before, after);
    this.#recordShared(saved.map((key) => PREFIXES.upstream + key));
    if (refused.length > 0)
      this.#notes.push(
        `The change to ${someOf(refused)} was not saved, because git's settings are locked in the sandbox. It needs outside_sandbox.`,
      );
  }

  #noteOtherFiles(): void {
    const isAccountedFor = (name: string): boolean =>
      ACCOUNTED_FOR.test(name) || this.#gitDirs.some((gitDir) => OF_A_WORKTREE.test(relative(gitDir, name)));
    const changed = this.#after
      .files(".")
      .filter((name) => !isAccountedFor(name) && this.#after.read(name) !== this.#base.read(name));
    const names = new Set(changed.map((name) => this.#display(join(this.#commonDir, ...name.split("/", 2)))));
    if (names.size === 0) return;
    this.#notes.push(
      `What the command wrote to ${someOf([...names])} was not saved. The sandbox saves only commits, refs, the index and an unfinished merge or rebase. The rest needs outside_sandbox.`,
    );
  }

  #readIndex(files: GitFiles, gitDir: string): Promise<Index> {
    const context = {
      format: this.#manifest.format,
      commonDir: this.#commonDir,
      env: this.#launch.place.env,
      scratch: this.#folder,
    };
    return readIndex(files, join(gitDir, "index"), context);
  }

  #display(path: string): string {
    return displayPath(this.#launch.place.root, path);
  }
}

function isHead({ name }: RefChange): boolean {
  return /^(worktrees\/[^/]+\/)?HEAD$/.test(name);
}

function flagsOf(entries: IndexEntry[] = []): number {
  return (entries[0]?.flags ?? 0) & IGNORE_FILE;
}

function withFlags(entry: IndexEntry, flags: number): IndexEntry {
  return { ...entry, flags: (entry.flags & ~IGNORE_FILE) | flags };
}

function versionKey({ name, id }: Pick<FileVersion, "name" | "id">): string {
  return `${/[^0]/.test(id) ? id : DELETED} ${name}`;
}

function keysOf(name: string, entries: IndexEntry[] | undefined): string[] {
  return entries?.map(({ id }) => versionKey({ name, id })) ?? [`${DELETED} ${name}`];
}

function hasNoLinks(top: string, file: string): boolean {
  return ancestry(file).every((path) => !contains(top, path) || !lookAt(path)?.isSymbolicLink());
}
