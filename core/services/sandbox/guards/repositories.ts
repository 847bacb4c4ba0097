import { createHash } from "node:crypto";
import { readdirSync, readFileSync, readlinkSync, type Stats } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { absolute, exists, realPath, statOf, textOf } from "../../../base/disk.ts";
import { startInertGit } from "../../../base/processes/git.ts";
import { timeoutSignal } from "../../../base/timeout.ts";
import { shown } from "../../shell/inspection.ts";
import { isSettled, lookAt, stampOf, unlessUnreadable, walk } from "../../workspace/disk.ts";
import { UNDECODABLE } from "./undecodable.ts";

const TIMEOUT_MS = 20_000;
const CONFIG_FILES = ["config", "config.worktree"];

/** What `git init`, `clone` and everyday use put in a repository's config. None of it can start a program. */
const INERT_SETTINGS = [
  /^core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks)=/,
  /^core\.(autocrlf|safecrlf|eol|quotepath|sharedrepository|sparsecheckout|sparsecheckoutcone|untrackedcache)=/,
  /^core\.(hookspath=\/dev\/null|fsmonitor=false)$/,
  /^extensions\.(objectformat|refstorage|worktreeconfig|relativeworktrees|partialclone)=/,
  /^((user|author|committer)\.(name|email)|(commit|tag)\.gpgsign|init\.defaultbranch|index\.sparse|gc\.auto)=/,
  /^(pull\.(rebase|ff)|push\.(default|autosetupremote)|fetch\.prune|merge\.(ff|conflictstyle)|submodule\.active)=/,
  /^(receive\.deny\w+|lfs\.repositoryformatversion|(advice|color)\.[\w.]+)=/,
  /^remote\.[^=]+\.(fetch|push|mirror|tagopt|prune|promisor|partialclonefilter)=/,
  /^(branch\.[^=]+\.(merge|rebase|description|vscode-merge-base)|submodule\.[^=]+\.(active|branch))=/,
  // `helper::address` names a program.
  /^(remote\.[^=]+\.(url|pushurl)|submodule\.[^=]+\.url|branch\.[^=]+\.(remote|pushremote))=(?![\w+.-]*::)/,
];

/** Where a repository's files are, as real paths. */
export interface Layout {
  /** The `.git` or, for a bare repository, the `HEAD` by which git finds it. */
  marker: string;
  isBare: boolean;
  gitDir: string;
  commonDir: string;
}

interface Setting {
  file: string;
  name: string;
  value: string;
}

/** Whether git takes the folder of this `.git` or `HEAD` for a repository. */
export function isMarker(path: string): boolean {
  const has = (name: string): boolean => exists(join(dirname(path), name));
  const name = basename(path).toLowerCase();
  return name === ".git" || (name === "head" && (has("commondir") || (has("objects") && has("refs"))));
}

export function layoutOf(marker: string): Layout {
  const isBare = basename(marker).toLowerCase() !== ".git";
  const pointer = /^gitdir: (.+?)[\r\n]*$/s.exec(textOf(marker))?.[1];
  const gitDir = follow(dirname(marker), isBare ? "." : (pointer ?? marker));
  return { marker, isBare, gitDir, commonDir: commonDirOf(gitDir) ?? gitDir };
}

function commonDirOf(gitDir: string): string | undefined {
  const named = textOf(join(gitDir, "commondir")).replace(/[\r\n]+$/, "");
  return named ? follow(gitDir, named) : undefined;
}

function follow(folder: string, named: string): string {
  return realPath(absolute(folder, named) ?? named);
}

/** What the guards must know of repositories. Git is asked again only once a file behind its answer has changed. */
export class Repositories {
  readonly #env: NodeJS.ProcessEnv;
  readonly #home: string;
  readonly #answers = new Map<string, { files: string[]; stamps?: string; value: unknown }>();

  constructor(env: NodeJS.ProcessEnv, home: string) {
    this.#env = env;
    this.#home = home;
  }

  /** The files that its settings come from, and the folders that they name for hooks. They need not exist. */
  async namedPaths(layout: Layout): Promise<{ configs: string[]; hooks: string[] }> {
    const top = dirname(layout.marker);
    const userFolder = this.#env.XDG_CONFIG_HOME || join(this.#home, ".config");
    const usual = [
      ...CONFIG_FILES.flatMap((name) => [join(layout.gitDir, name), join(layout.commonDir, name)]),
      join(this.#home, ".gitconfig"),
      join(userFolder, "git", "config"),
    ];
    const ask = async (): Promise<{ configs: string[]; hooks: string[] }> => {
      const settings = (await this.#settings(top, [`--git-dir=${layout.gitDir}`, "config"])) ?? [];
      const pathsIn = (names: RegExp, base: (setting: Setting) => string): string[] =>
        settings
          .filter(({ name, value }) => names.test(name) && value !== "")
          .map((each) =>
            resolve(
              base(each),
              each.value.replace(/^~(?=\/)/, () => this.#home),
            ),
          );
      const included = pathsIn(/^include(if\..+)?\.path$/s, ({ file }) => dirname(file));
      return {
        configs: [...new Set([...usual, ...settings.map(({ file }) => file), ...included])],
        hooks: pathsIn(/^core\.hookspath$/, () => top),
      };
    };
    return this.#cached(["paths", layout], ask, ({ configs }) => configs);
  }

  /** The `.git` of each submodule that its index names. These need not exist either. */
  submodules({ marker, gitDir }: Layout): Promise<string[]> {
    const [top, index] = [dirname(marker), join(gitDir, "index")];
    const ask = async (): Promise<string[]> => {
      const listed = exists(index) ? await this.#git(top, [`--git-dir=${gitDir}`, "ls-files", "-z", "--stage"]) : "";
      const links = (listed ?? "").matchAll(/(?:^|\0)160000 \w+ \d\t([^\0]+)/g);
      return Array.from(links, ([, path = ""]) => join(top, path, ".git"));
    };
    return this.#cached(["submodules", marker, gitDir], ask, () => [index]);
  }

  /** The commits that its refs lead to now. */
  async tips({ marker, gitDir }: Layout): Promise<string[]> {
    const args = [`--git-dir=${gitDir}`, "rev-list", "--no-walk", "--ignore-missing", "--all", "HEAD"];
    return (await this.#git(dirname(marker), args))?.split("\n").filter(Boolean) ?? [];
  }

  /** What could make git start a program there, if anything. `isUsers` tells the git folders that need no check. */
  async program(layout: Layout, isUsers: (gitDir: string) => boolean): Promise<string | undefined> {
    // Some tools mark a folder with an empty `.git` file.
    if (statOf(layout.gitDir)?.isFile() && statOf(layout.gitDir)?.size === 0) return undefined;
    const folders = new Set([layout.gitDir]);
    for (const folder of folders) {
      if (isUsers(folder)) continue;
      if (!isCheckable(folder)) return "files that cannot be checked";
      const hook = namesIn(join(folder, "hooks"))?.find((name) => !name.endsWith(".sample"));
      if (hook) return `the hook ${shown(hook)}`;
      if (exists(join(folder, "rebase-merge"))) return "an unfinished rebase";
      for (const file of CONFIG_FILES.map((name) => join(folder, name)).filter(exists)) {
        const ask = (): Promise<string | undefined> => this.#programIn(file);
        const setting = await this.#cached(["program", file], ask, () => [file]);
        if (setting) return setting;
      }
      const inner = ["modules", "worktrees"].flatMap((name) => gitDirsIn(join(folder, name)));
      for (const other of [commonDirOf(folder) ?? folder, ...inner]) folders.add(other);
    }
    return undefined;
  }

  /**
   * Whether every file at or below `path` has content that it had in a commit that `tips` lead to. Without `tips`,
   * any commit counts.
   */
  async isCommitted(path: string, { marker, gitDir }: Layout, tips: string[] | undefined): Promise<boolean> {
    const top = dirname(marker);
    // The files of one folder share a search of the history.
    const searched = dirname(path) === top || statOf(path)?.isDirectory() ? path : dirname(path);
    const ask = async (): Promise<Set<string>> => {
      const log = "log --raw -z -m --root --format= --no-abbrev --no-renames --full-history --stdin".split(" ");
      const args = [`--git-dir=${gitDir}`, "--no-replace-objects", ...log, ...(tips ? [] : ["--all"])];
      const pathspec = `:(top,literal)${relative(top, searched)}`;
      const printed = tips?.length === 0 ? "" : await this.#git(top, [...args, "--", pathspec], tips);
      const versions = (printed ?? "").matchAll(/:\d+ \d+ \w+ (\w+) \w\0([^\0]+)\0/g);
      return new Set(Array.from(versions, ([, id, name = ""]) => `${id} ${join(top, name)}`));
    };
    const versions = await this.#cached(["history", gitDir, searched, tips?.length], ask, () =>
      tips ? [] : [searched],
    );
    for (const { path: file, stats } of walk(path)) {
      if (stats.isDirectory() && namesIn(file)) continue;
      if (versions.size === 0 || hasOtherName(stats) || !(stats.isFile() || stats.isSymbolicLink())) return false;
      const content = unlessUnreadable(() => (stats.isFile() ? readFileSync(file) : readlinkSync(file, "buffer")));
      if (!content || !blobIds(content).some((id) => versions.has(`${id} ${file}`))) return false;
    }
    return true;
  }

  async #programIn(file: string): Promise<string | undefined> {
    const settings = statOf(file)?.isFile() ? await this.#settings("/", ["config", `--file=${file}`]) : undefined;
    if (!settings) return "settings that cannot be read";
    // A submodule's folder lies beside its `.git`. Anywhere else, a checkout would write there.
    const isOwnWorktree = ({ name, value }: Setting): boolean =>
      name === "core.worktree" && layoutOf(resolve(dirname(file), value, ".git")).gitDir === dirname(file);
    const isInert = ({ name, value }: Setting): boolean =>
      !name.includes("=") && INERT_SETTINGS.some((inert) => inert.test(`${name}=${value}`));
    const found = settings.find((setting) => !isInert(setting) && !isOwnWorktree(setting));
    return found && `the setting ${shown(found.name)}`;
  }

  async #settings(cwd: string, args: string[]): Promise<Setting[] | undefined> {
    const listed = await this.#git(cwd, [...args, "--list", "--null", "--show-origin"]);
    if (listed === undefined) return undefined;
    return [...listed.matchAll(/([^\0]*)\0([^\0\n]*)(?:\n([^\0]*))?\0/g)].flatMap(
      ([, origin = "", name = "", value = ""]) =>
        origin.startsWith("file:") ? { file: resolve(cwd, origin.slice("file:".length)), name, value } : [],
    );
  }

  /** Undefined if git fails. A cancelled command is checked too, so only a timeout stops it. */
  async #git(cwd: string, args: string[], lines: string[] = []): Promise<string | undefined> {
    const git = startInertGit(args, { cwd, env: this.#env, signal: timeoutSignal(TIMEOUT_MS), stdin: true });
    git.stdin?.on("error", () => {}).end(lines.map((line) => `${line}\n`).join(""));
    git.stderr.resume();
    const [output, exit] = await Promise.all([text(git.stdout), git.ended]).catch(() => []);
    return exit?.code === 0 ? output : undefined;
  }

  async #cached<Value>(
    question: unknown[],
    ask: () => Promise<Value>,
    filesOf: (value: Value) => string[],
  ): Promise<Value> {
    const key = JSON.stringify(question);
    const askedAt = Date.now();
    const known = this.#answers.get(key);
    if (known?.stamps !== undefined && known.stamps === stampsOf(known.files, askedAt)) return known.value as Value;
    const value = await ask();
    const files = filesOf(value);
    this.#answers.set(key, { files, stamps: stampsOf(files, askedAt), value });
    return value;
  }
}

/** Undefined if one of them changed too recently for its stamp to prove anything. */
function stampsOf(files: string[], readAt: number): string | undefined {
  const all = files.map(statOf);
  if (all.some((stats) => stats && !isSettled(stats, readAt))) return undefined;
  return JSON.stringify(all.map((stats) => stats && stampOf(stats)));
}

/** Whether Palyra sees in a git folder what git would. A path through /proc leads elsewhere for each process. */
function isCheckable(folder: string): boolean {
  const parts = ["hooks", "commondir", ...CONFIG_FILES].filter((name) => exists(join(folder, name)));
  if (/^\/(proc|dev\/fd)\//.test(folder) || folder.includes(UNDECODABLE) || !namesIn(folder)) return false;
  const isLinked = (stats?: Stats | null): boolean => !!stats && (stats.isSymbolicLink() || hasOtherName(stats));
  if (parts.some((name) => isLinked(lookAt(join(folder, name))))) return false;
  if (parts.includes("commondir") && !commonDirOf(folder)) return false;
  return !parts.includes("hooks") || namesIn(join(folder, "hooks")) !== null;
}

/** A later command could write to it by that name, which no mount locks. */
function hasOtherName(stats: Stats): boolean {
  return stats.isFile() && stats.nlink > 1;
}

function namesIn(folder: string): string[] | null {
  return unlessUnreadable(() => readdirSync(folder));
}

/** A submodule's name may have slashes. A folder that cannot be read counts too. */
function gitDirsIn(folder: string): string[] {
  if (folder.includes(UNDECODABLE)) return [folder];
  if (!statOf(folder)?.isDirectory()) return [];
  const names = namesIn(folder);
  if (!names || names.includes("HEAD") || realPath(folder) !== folder) return [realPath(folder)];
  return names.flatMap((name) => gitDirsIn(join(folder, name)));
}

/** In both of git's hashes. A checkout may have given the file CRLF line endings. */
function blobIds(content: Buffer): string[] {
  const withLf = Buffer.from(content.toString("latin1").replaceAll("\r\n", "\n"), "latin1");
  return [content, withLf].flatMap((bytes) =>
    ["sha1", "sha256"].map((hash) => createHash(hash).update(`blob ${bytes.length}\0`).update(bytes).digest("hex")),
  );
}
