import { join } from "node:path";
import { displayPath } from "../../../base/paths.ts";
import type { SavedGit } from "../../../schema/workspace/git-change.ts";
import type { Launch } from "../launch.ts";
import { GitFiles } from "./files.ts";
import type { HiddenFiles } from "./hidden-files.ts";
import { type FileVersion, parseChanges, placeholderFor, RAW_CHANGES, readWorkingFile, USERS_REFS } from "./history.ts";
import { type Index, type IndexEntry, readIndex } from "./index-file.ts";
import { objectId } from "./objects.ts";
import { gitDirsOf, type Manifest } from "./private-folder.ts";
import { HostGit } from "./repository.ts";

export const DELETED = "deleted";

/** The state of one save: a private folder before and after its command, and what the user's git knows already. */
export class Saving {
  readonly manifest: Manifest;
  readonly launch: Launch;
  readonly hidden: HiddenFiles;
  readonly folder: string;
  readonly commonDir: string;
  readonly gitDirs: string[];
  readonly base: GitFiles;
  readonly after: GitFiles;
  readonly git: HostGit;
  readonly placeholders: Set<string>;
  readonly baseIndexes = new Map<string, Index>();
  readonly unsavedRefs = new Set<string>();
  readonly notes: string[] = [];
  /** By git folder. */
  readonly saved: Map<string, SavedGit>;

  constructor(folder: string, manifest: Manifest, launch: Launch, hidden: HiddenFiles) {
    this.manifest = manifest;
    this.launch = launch;
    this.hidden = hidden;
    this.folder = folder;
    this.commonDir = manifest.repository.commonDir;
    this.gitDirs = gitDirsOf(manifest.repository);
    this.base = new GitFiles(join(folder, "base"));
    this.after = new GitFiles(join(folder, "git"));
    this.git = new HostGit(this.commonDir, launch.place.env);
    this.placeholders = new Set(manifest.hiddenBlobs.map((id) => objectId(manifest.format, placeholderFor(id))));
    this.saved = new Map(
      manifest.repository.worktrees.map(({ top, gitDir }) => [gitDir, { top, names: new Set(), moves: [] }]),
    );
    launch.savedGit.push(...this.saved.values());
  }

  /** For what all worktrees have in common. */
  recordShared(names: string[]): void {
    for (const saved of this.saved.values()) for (const name of names) saved.names.add(name);
  }

  /** The names of those that the user has never committed or staged. */
  async unknownVersions(versions: FileVersion[], more: string[] = []): Promise<string[]> {
    const known = await this.knownVersions(
      versions.map(({ name }) => name),
      more,
    );
    return [...new Set(versions.filter((version) => !known.has(versionKey(version))).map(({ name }) => name))];
  }

  /** Whether it puts a hidden blob under a readable name. If the file has that content, the command knew it already. */
  exposes({ name, id }: Pick<FileVersion, "name" | "id">): boolean {
    const { hiddenBlobs, repository, format } = this.manifest;
    if (!hiddenBlobs.includes(id) || this.hidden.has(name)) return false;
    const contents = repository.worktrees.flatMap(({ top }) => readWorkingFile(top, name) ?? []);
    return !contents.some((content) => objectId(format, content) === id);
  }

  /** A secret file that the command itself made was not hidden from it. */
  wasHidden(name: string): boolean {
    const path = Buffer.from(name).toString("latin1");
    const wasTracked = [...this.baseIndexes.values()].some((index) => index.has(path));
    return this.hidden.isOnDisk(name) || (wasTracked && this.hidden.has(name));
  }

  /** The versions that the user has committed or staged, which a rebase or a cherry-pick may repeat. */
  async knownVersions(names: string[], more: string[] = []): Promise<Set<string>> {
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
      await this.git.text([...log, ...RAW_CHANGES, ...USERS_REFS], [...more, "--", ...names]),
    );
    const staged = [...this.baseIndexes.values()].flatMap((index) =>
      names.flatMap((name) => keysOf(name, index.get(Buffer.from(name).toString("latin1")))),
    );
    return new Set([...committed.map(versionKey), ...staged]);
  }

  readIndex(files: GitFiles, gitDir: string): Promise<Index> {
    const context = {
      format: this.manifest.format,
      commonDir: this.commonDir,
      env: this.launch.place.env,
      scratch: this.folder,
    };
    return readIndex(files, join(gitDir, "index"), context);
  }

  display(path: string): string {
    return displayPath(this.launch.place.root, path);
  }
}

function versionKey({ name, id }: Pick<FileVersion, "name" | "id">): string {
  return `${/[^0]/.test(id) ? id : DELETED} ${name}`;
}

export function keysOf(name: string, entries: IndexEntry[] | undefined): string[] {
  return entries?.map(({ id }) => versionKey({ name, id })) ?? [`${DELETED} ${name}`];
}
