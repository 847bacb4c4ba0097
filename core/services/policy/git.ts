import { dirname, join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { exists, Listings } from "../../base/disk.ts";
import { startChild } from "../../base/processes/child.ts";
import { startInertGit } from "../../base/processes/git.ts";
import { repositoryOf } from "../../base/project.ts";
import { timeoutSignal } from "../../base/timeout.ts";
import type { Place } from "./place.ts";

const TIMEOUT_MS = 10_000;
const SUBMODULE_MODE = "160000";

/** Settings, as `name=value`, by which a query such as `git status` or `git diff` starts a program. */
const RUNS_A_PROGRAM = [
  /^core\.fsmonitor=(?!(true|false|yes|no|on|off|1|0|)$)/,
  /^diff\.(external|.+\.(command|textconv))=/s,
  /^filter\..+\.(clean|smudge|process)=(?!git-lfs (clean -- %f|smudge (--skip )?-- %f|filter-process( --skip)?)$)/s,
  /^(gpg\.(.+\.)?program|hook\..+\.command)=/s,
  // These bring in merge drivers, and the diff drivers of submodules that need not even be checked out.
  /^(log\.diffmerges=r|diff\.submodule=diff)/,
];
/** A partial clone fetches what a query finds missing, so there the way it fetches counts too. */
const IS_PARTIAL = /^(extensions\.partialclone|remote\..+\.(promisor|partialclonefilter))=/s;
const FETCHES_BY_A_PROGRAM =
  /^(core\.(sshcommand|gitproxy|askpass)|remote\..+\.uploadpack|credential\.(.+\.)?helper|protocol\.(.+\.)?allow)=/s;

/** What the queries about one command share. */
export interface GitContext {
  env: NodeJS.ProcessEnv;
  signal: AbortSignal;
}

export interface IndexEntry {
  mode: string;
  id: string;
  /** From the repository's root. */
  path: string;
}

interface Setting {
  name: string;
  value: string;
  /** Whether it is the repository's, and not the user's or the system's. */
  isOwn: boolean;
}

export class GitFailure extends Error {}

/** Where the repository around `folder` has its hooks, which `core.hooksPath` may have moved. */
export async function hooksFolder(
  folder: string,
  { env }: Place,
): Promise<{ path: string; files: string[] } | undefined> {
  const printed = await askGit(folder, ["rev-parse", "--git-path", "hooks"], {
    env,
    signal: timeoutSignal(TIMEOUT_MS),
  });
  if (!printed) return undefined;
  const path = resolve(folder, printed.replace(/\r?\n$/, ""));
  return { path, files: (new Listings().of(path) ?? []).map(({ name }) => join(path, name)) };
}

/** The files that git's settings include in `folder`. They need not exist. */
export async function includedSettings(folder: string, { env, home }: Place): Promise<string[]> {
  const args = ["config", "--null", "--show-origin", "--get-regexp", String.raw`^include(if\..+)?\.path$`];
  // Git names the files from the top of the repository.
  const top = repositoryOf(folder);
  const listed = top ? await askGit(top, args, { env, signal: timeoutSignal(TIMEOUT_MS) }) : "";
  return Array.from(listed.matchAll(/file:([^\0]+)\0[^\0\n]+\n([^\0]+)\0/g), ([, file = "", path = ""]) =>
    path.startsWith("~/") ? join(home, path.slice(2)) : resolve(top ?? folder, dirname(file), path),
  );
}

/** A repository as it is while one command is judged. Asking it writes nothing, and runs no program that it names. */
export class Repository {
  readonly root: string;
  readonly gitDir: string;
  readonly #hooks: string;
  readonly #settings: Setting[];
  readonly #context: GitContext;
  #index?: Promise<IndexEntry[]>;

  /** The repository around `folder`, if there is one. `options` go before git's subcommand. */
  static async open(folder: string, context: GitContext, options: string[] = []): Promise<Repository | undefined> {
    const [paths, listed] = await Promise.all([
      askGit(
        folder,
        [...options, "rev-parse", "--absolute-git-dir", "--git-path", "hooks", "--show-toplevel"],
        context,
      ),
      askGit(folder, [...options, "config", "--list", "--show-scope", "--null"], context),
    ]);
    context.signal.throwIfAborted();
    const [gitDir, hooks, root] = paths.split(/\r?\n/).flatMap((line) => (line ? resolve(folder, line) : []));
    if (!gitDir || !hooks) return undefined;
    // Inside `.git`, git names no working tree.
    return new Repository({ gitDir, hooks, root: root ?? dirname(gitDir) }, parseSettings(listed), context);
  }

  private constructor(paths: Record<"root" | "gitDir" | "hooks", string>, settings: Setting[], context: GitContext) {
    this.root = paths.root;
    this.gitDir = paths.gitDir;
    this.#hooks = paths.hooks;
    this.#settings = settings;
    this.#context = context;
  }

  setting(name: string): string | undefined {
    return this.#settings.findLast((each) => each.name === name)?.value;
  }

  /** The setting or hook by which it makes git's queries run a program of its choice. */
  program(): string | undefined {
    if (exists(join(this.#hooks, "post-index-change"))) return "the hook `post-index-change`";
    const settings = this.#settings.flatMap((each) => (each.isOwn ? `${each.name}=${each.value}` : []));
    const isPartial = settings.some((setting) => IS_PARTIAL.test(setting));
    const signs = isPartial ? [...RUNS_A_PROGRAM, FETCHES_BY_A_PROGRAM] : RUNS_A_PROGRAM;
    const found = settings.find((setting) => signs.some((sign) => sign.test(setting)));
    return found && `the setting \`${found.split("=")[0]}\``;
  }

  index(): Promise<IndexEntry[]> {
    return (this.#index ??= this.query(["ls-files", "-z", "--stage"]).then(parseIndex));
  }

  /**
   * Its submodules at any depth, as far as they are checked out. An embedded repository is one as soon as it is added,
   * so `untracked` includes those that are not yet.
   */
  async submodules({ untracked = false } = {}): Promise<Repository[]> {
    const found = new Map<string, Repository>([[this.gitDir, this]]);
    for (const parent of found.values()) {
      const linked = (await parent.index()).flatMap(({ mode, path }) => (mode === SUBMODULE_MODE ? path : []));
      const others = untracked ? await parent.query(["ls-files", "-z", "--others", "--exclude-standard"]) : "";
      for (const path of [...linked, ...others.split("\0").filter((name) => name.endsWith("/"))]) {
        const folder = join(parent.root, path);
        if (!exists(join(folder, ".git"))) continue;
        // Git enters a submodule in this way, which skips its check of the folder's owner.
        const submodule = await Repository.open(folder, this.#context, ["--git-dir=.git"]);
        if (submodule && !found.has(submodule.gitDir)) found.set(submodule.gitDir, submodule);
      }
    }
    return [...found.values()].slice(1);
  }

  /** What git prints. A query that compares files must turn off diff drivers itself, and stay out of submodules. */
  async query(args: string[], { cwd = this.root, input = "" } = {}): Promise<string> {
    const { env, signal } = this.#context;
    const settings = ["diff.autoRefreshIndex=false", "diff.relative=false", ...this.#withoutFilters()];
    const options = [
      `--git-dir=${this.gitDir}`,
      `--work-tree=${this.root}`,
      ...settings.flatMap((each) => ["-c", each]),
    ];
    // Callers tell git's errors apart by their wording.
    const git = startInertGit([...options, ...args], { cwd, env: { ...env, LANGUAGE: "en" }, signal, stdin: true });
    git.stdin?.on("error", () => {}).end(input);
    const [output, complaint, { code }] = await Promise.all([text(git.stdout), text(git.stderr), git.ended]);
    signal.throwIfAborted();
    // `git grep` exits with 1 when nothing matches.
    if (code === 0 || (code === 1 && args[0] === "grep")) return output;
    throw new GitFailure(complaint);
  }

  /** The user's filters too: these queries run outside the sandbox, and a filter may load the project's code. */
  #withoutFilters(): string[] {
    const filters = new Set(
      this.#settings.flatMap((each) => /^filter\..+?(?=\.(clean|process)$)/s.exec(each.name)?.[0] ?? []),
    );
    if ([...filters].some((name) => name.includes("="))) throw new Error("A filter cannot be turned off.");
    return [...filters].flatMap((name) => [`${name}.clean=`, `${name}.process=`, `${name}.required=false`]);
  }
}

function parseSettings(listed: string): Setting[] {
  const entries = listed.matchAll(/([^\0]*)\0([^\0\n]*)(?:\n([^\0]*))?\0/g);
  return Array.from(entries, ([, scope, name = "", value = "true"]) => ({
    name,
    value,
    isOwn: scope === "local" || scope === "worktree",
  }));
}

function parseIndex(listed: string): IndexEntry[] {
  const entries = listed.matchAll(/(\d+) (\w+) \d\t([^\0]+)\0/g);
  return Array.from(entries, ([, mode = "", id = "", path = ""]) => ({ mode, id, path }));
}

/** Empty where there is no git or no repository. It is for queries that only read settings, and must see them as they are. */
async function askGit(cwd: string, args: string[], { env, signal }: GitContext): Promise<string> {
  const git = startChild("git", args, { cwd, env, signal, isContained: true });
  git.stderr.resume();
  const [output] = await Promise.all([text(git.stdout), git.ended]).catch(() => [""]);
  return output ?? "";
}
