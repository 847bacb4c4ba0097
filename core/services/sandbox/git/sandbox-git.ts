import { existsSync } from "node:fs";
import { join } from "node:path";
import { toFailure } from "../../../base/errors.ts";
import { Mutex } from "../../../base/mutex.ts";
import { contains, displayPath } from "../../../base/paths.ts";
import { someOf } from "../../../base/text.ts";
import type { AfterCommand, Launch } from "../launch.ts";
import { GitFiles } from "./files.ts";
import { HiddenFiles } from "./hidden-files.ts";
import { hiddenBlobs } from "./history.ts";
import { readIndex } from "./index-file.ts";
import { objectStoresOf } from "./objects.ts";
import {
  abandon,
  claimAbandoned,
  formatOf,
  type Inputs,
  PrivateFolder,
  removePrivateFolder,
  sweep,
  whyReadOnly,
} from "./private-folder.ts";
import { assertNoLinks, findRepositories, HostGit, type Repository } from "./repository.ts";
import { saveWork } from "./save.ts";
import { GitSettings, hasCredentials, inScope, showNamedFiles } from "./settings.ts";

/** A rule may show a folder full of repositories, and each one slows every command. The rest are hidden. */
const MAX_OTHER_REPOSITORIES = 8;

/** The names of files in two of git's errors. */
const WOULD_BE_OVERWRITTEN = /(?<=^\t)(?<=would be overwritten by \w+:\n(\t.*\n)*\t).+/gm;
const CANNOT_BE_ADDED = /(?<=^error: ).+(?=: can only add regular files)/gm;

/**
 * Lets git work in the sandbox. A command never sees a real git folder: it gets a private copy, from which only checked
 * data is saved afterwards. macOS cannot mount a copy, so git can only read there.
 */
export class SandboxGit {
  readonly #canMount: boolean;
  readonly #settings = new GitSettings();
  /** By common folder, a copy that no command is using or has changed. */
  readonly #idle = new Map<string, PrivateFolder>();
  /** Even `git status` rewrites the index, and commands that end together would compete for its lock. */
  readonly #saving = new Mutex();
  readonly #seen = new Set<string>();
  readonly #told = new Set<string>();
  /** Of each repository, at the last command. */
  #hidden: HiddenFiles[] = [];

  constructor(platform = process.platform) {
    this.#canMount = platform !== "darwin";
  }

  async prepare(launch: Launch): Promise<AfterCommand> {
    const found = findRepositories(launch);
    if (this.#seen.size === 0) sweep(launch);
    const entries = launch.view.entries();
    const afterwards: AfterCommand[] = [];
    const tooMany = found.filter(({ isOwn }) => !isOwn).slice(MAX_OTHER_REPOSITORIES);
    for (const { commonDir } of tooMany) launch.view.hide(commonDir);
    const repositories = found.filter((repository) => !tooMany.includes(repository));
    this.#hidden = [];
    for (const repository of repositories) {
      const { commonDir } = repository;
      const hidden = new HiddenFiles(launch, repository, entries);
      this.#hidden.push(hidden);
      const inner = repositories
        .map((each) => each.commonDir)
        .filter((path) => path !== commonDir && contains(commonDir, path));
      try {
        afterwards.push(await this.#provide(launch, repository, hidden, inner));
      } catch (error) {
        // Nothing is known of what its objects and settings hold.
        launch.view.hide(commonDir);
        const reason = toFailure(error).message;
        afterwards.push(async () =>
          this.#once(launch, `The sandbox hides ${nameOf(launch, repository)}, because it cannot use it: ${reason}.`),
        );
      }
    }
    await this.#settings
      .showGlobal(launch, join(launch.privateFolder, "git"), this.#canMount)
      .catch((error: unknown) => {
        const note = `Git has none of the user's settings in the sandbox: ${toFailure(error).message}.`;
        afterwards.push(async () => this.#once(launch, note));
      });
    return async () => {
      const notes: string[] = [];
      for (const after of afterwards) notes.push(...(await after()));
      return notes;
    };
  }

  /** Git blames other things for what it cannot do to a hidden file. This gives the true cause. */
  explainFailure(output: string): string[] {
    const hiddenAmong = (names: string[]): string[] =>
      [...new Set(names)].filter((name) => this.#hidden.some((hidden) => hidden.isOnDisk(name)));
    const overwritten = hiddenAmong(output.match(WOULD_BE_OVERWRITTEN) ?? []);
    const unadded = hiddenAmong(output.match(CANNOT_BE_ADDED) ?? []);
    const notes: string[] = [];
    if (overwritten.length > 0) {
      notes.push(
        `Git cannot replace ${someOf(overwritten)}, which the sandbox hides, whether or not it has local changes. A commit or a stash will not help: this needs outside_sandbox.`,
      );
    }
    if (unadded.length > 0) {
      notes.push(
        `Git cannot add ${someOf(unadded)}, which the sandbox hides. \`git add\` has staged the other files, so a commit can follow.`,
      );
    }
    return notes;
  }

  close(): void {
    for (const { path } of this.#idle.values()) removePrivateFolder(path);
    this.#idle.clear();
  }

  async #provide(launch: Launch, repository: Repository, hidden: HiddenFiles, inner: string[]): Promise<AfterCommand> {
    const { commonDir, worktrees } = repository;
    const isFirst = !this.#seen.has(commonDir);
    this.#seen.add(commonDir);
    const notes: string[] = [];
    // That work is not this command's.
    for (const path of isFirst ? claimAbandoned(launch, repository) : [])
      notes.push(...(await save(path, { ...launch, savedGit: [] }, hidden)));

    const [general, ...settings] = await Promise.all([
      this.#settings.read(launch),
      ...worktrees.map(({ gitDir }) => this.#settings.read(launch, gitDir, commonDir)),
    ]);
    const inputs = { repository, hidden, general, settings, inner };
    showNamedFiles(launch, settings.flat());
    if (!this.#canMount) {
      notes.push(...(await showReadOnly(launch, inputs)));
      return async () => (isFirst ? notes : []);
    }
    const reason = whyReadOnly(launch, inputs);
    if (isFirst && reason && repository.isOwn)
      notes.push(`Git can only read ${nameOf(launch, repository)} in the sandbox, because ${reason}.`);

    const folder = this.#takeIdle(inputs) ?? (await PrivateFolder.create(launch, inputs));
    folder.mount(launch);
    return async () => {
      if (!folder.isUntouched())
        return [...notes, ...(await this.#saving.run(() => save(folder.path, launch, hidden)))];
      if (this.#idle.has(commonDir)) removePrivateFolder(folder.path);
      else this.#idle.set(commonDir, folder);
      return notes;
    };
  }

  #once({ signal }: Launch, note: string): string[] {
    if (signal.aborted || this.#told.has(note)) return [];
    this.#told.add(note);
    return [note];
  }

  #takeIdle(inputs: Inputs): PrivateFolder | undefined {
    const folder = this.#idle.get(inputs.repository.commonDir);
    this.#idle.delete(inputs.repository.commonDir);
    if (!folder || folder.isUpToDate(inputs)) return folder;
    removePrivateFolder(folder.path);
    return undefined;
  }
}

async function save(folder: string, launch: Launch, hidden: HiddenFiles): Promise<string[]> {
  try {
    const notes = await saveWork(folder, launch, hidden);
    removePrivateFolder(folder);
    return notes;
  } catch (error) {
    if (existsSync(folder)) abandon(folder);
    return [
      `What the command did with git could not be saved: ${toFailure(error).message}. The next session tries again.`,
    ];
  }
}

/** Shows the real folder, without the parts that hold something hidden. */
async function showReadOnly(launch: Launch, { repository, hidden, settings }: Inputs): Promise<string[]> {
  const { view, place, privateFolder } = launch;
  const { commonDir, worktrees } = repository;
  assertNoLinks(commonDir);
  const format = formatOf(settings.flat());
  const context = { format, commonDir, env: place.env, scratch: privateFolder };
  const indexes = await Promise.all(worktrees.map(({ gitDir }) => readIndex(new GitFiles(gitDir), "index", context)));
  const stores = objectStoresOf(repository, launch).provided;
  const blobs = await hiddenBlobs({ launch, git: new HostGit(commonDir, place.env), format, hidden }, stores, indexes);
  const own = ["local", "worktree"].flatMap((scope) => inScope(settings.flat(), scope));
  const withCredentials = own.filter((setting) => hasCredentials([setting])).map(({ file }) => file);
  for (const path of [commonDir, ...stores]) view.show(path);
  view.lock(commonDir);
  const unreadable = [...(blobs.length > 0 ? [...stores, join(commonDir, "lfs")] : []), ...withCredentials];
  for (const path of unreadable) view.hide(path);
  if (unreadable.length === 0) return [];
  const reason = blobs.length > 0 ? "its history has hidden files" : "its settings hold a credential";
  return [
    `Git cannot read ${nameOf(launch, repository)} in the sandbox, because ${reason}. Git commands need outside_sandbox.`,
  ];
}

function nameOf({ place }: Launch, { commonDir }: Repository): string {
  return displayPath(place.root, commonDir);
}
