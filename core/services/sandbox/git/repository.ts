import { type Dirent, readdirSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { buffer, text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { realPath, statOf, textOf } from "../../../base/disk.ts";
import { PalyraError } from "../../../base/errors.ts";
import { contains, overlap } from "../../../base/paths.ts";
import { startInertGit } from "../../../base/processes/git.ts";
import { repositoryOf } from "../../../base/project.ts";
import { gitFolderOf } from "../../workspace/boundary.ts";
import type { Launch } from "../launch.ts";

const TIMEOUT_MS = 10 * 60 * 1000;
const NEVER_WRITTEN = /^(worktrees\/[^/]+\/)?(hooks|info|modules|annex)$/;

export interface Worktree {
  top: string;
  /** Holds its HEAD and its index. For a repository's main worktree, this is the common folder. */
  gitDir: string;
}

export interface Repository {
  /** Holds the objects, refs and settings. */
  commonDir: string;
  /** Those that the workspace has a part in. */
  worktrees: [Worktree, ...Worktree[]];
  /** Whether it is around or inside the workspace. Commands can only read the others. */
  isOwn: boolean;
}

export type ObjectFormat = "sha1" | "sha256";

/** The repositories around and inside the workspace's roots, and then the others that a command can read. */
export function findRepositories(launch: Launch): Repository[] {
  const { roots, survey, view, rules, place } = launch;
  const around = roots.flatMap((root) => repositoryOf(root) ?? []);
  const folders = [...roots, ...around, ...rules.find("allow", "read", survey, [place.home])];
  const visible = [...new Set(folders)].filter((folder) => view.accessAt(folder) !== "hidden");
  const inside = visible.flatMap((folder) => survey.find(folder, isDotGit).matches).map((path) => dirname(path));
  const repositories = new Map<string, Repository>();
  for (const top of new Set([...around, ...inside])) {
    if (view.accessAt(join(top, ".git")) === "hidden") continue;
    const worktree = { top, gitDir: gitFolderOf(top) };
    const commonDir = commonDirOf(worktree.gitDir);
    const isGitFolder = statOf(join(worktree.gitDir, "HEAD")) && statOf(join(commonDir, "objects"));
    if (!isGitFolder || rules.covers("deny", "read", commonDir) || !mayUse(launch, worktree, commonDir)) continue;
    const isOwn = roots.some((root) => overlap(root, top));
    const known = repositories.get(commonDir);
    if (!known) repositories.set(commonDir, { commonDir, worktrees: [worktree], isOwn });
    else if (isOwn && known.worktrees.every(({ gitDir }) => gitDir !== worktree.gitDir)) known.worktrees.push(worktree);
  }
  return [...repositories.values()];
}

function isDotGit(_: string, { name }: Dirent): boolean {
  return name === ".git";
}

export function commonDirOf(gitDir: string): string {
  const named = textOf(join(gitDir, "commondir")).trim();
  return named ? realPath(resolve(gitDir, named)) : gitDir;
}

/**
 * A command can write a `.git` file that names any repository. So one outside the workspace counts only if it names
 * the worktree too.
 */
function mayUse({ roots, view }: Launch, { top, gitDir }: Worktree, commonDir: string): boolean {
  const isLinked = gitDir !== commonDir;
  if (isLinked && dirname(gitDir) !== join(commonDir, "worktrees")) return false;
  if (gitDir === join(top, ".git") && !isLinked) return true;
  if (roots.some((root) => contains(root, commonDir)) && view.accessAt(commonDir) !== "hidden") return true;
  const named = isLinked
    ? dirname(textOf(join(gitDir, "gitdir")).trim())
    : /^\s*worktree = "?([^"\n]+)/m.exec(textOf(join(gitDir, "config")))?.[1];
  return named !== undefined && realPath(resolve(gitDir, named)) === top;
}

/**
 * A repository that a command made can hold anything. Palyra and git would follow a link out of it, and wait for
 * ever at a pipe.
 */
export function assertNoLinks(commonDir: string): void {
  const folders = [""];
  for (const folder of folders) {
    for (const entry of readdirSync(join(commonDir, folder), { withFileTypes: true })) {
      const name = join(folder, entry.name);
      if (NEVER_WRITTEN.test(name)) continue;
      if (entry.isSymbolicLink() || entry.isFIFO())
        throw new PalyraError("precondition", `${name} is a link or a pipe`);
      if (entry.isDirectory()) folders.push(name);
    }
  }
}

/** Runs git's plumbing outside the sandbox. Saving gives it no `signal`, since a cancelled command's work is saved too. */
export class HostGit {
  readonly #gitDir: string;
  readonly #env: NodeJS.ProcessEnv;
  readonly #signal: AbortSignal | undefined;

  constructor(gitDir: string, env: NodeJS.ProcessEnv, signal?: AbortSignal) {
    this.#signal = signal;
    this.#gitDir = gitDir;
    this.#env = env;
  }

  async bytes(args: string[], input: Iterable<string> | AsyncIterable<Buffer> = []): Promise<Buffer> {
    const signal = this.#signal ?? AbortSignal.timeout(TIMEOUT_MS);
    const options = { cwd: "/", env: this.#env, signal, stdin: true };
    const git = startInertGit([`--git-dir=${this.#gitDir}`, "--no-replace-objects", ...args], options);
    // If git stops reading, its exit code says why.
    const written = git.stdin && pipeline(input, git.stdin).catch(() => {});
    const [output, complaint, { code }] = await Promise.all([buffer(git.stdout), text(git.stderr), git.ended, written]);
    if (code !== 0) throw new PalyraError("precondition", `git failed: ${complaint.trim().split("\n")[0]}`);
    return output;
  }

  async text(args: string[], lines: string[] = []): Promise<string> {
    return (await this.bytes(args, [lines.map((line) => `${line}\n`).join("")])).toString();
  }

  succeeds(args: string[], lines: string[] = []): Promise<boolean> {
    return this.text(args, lines).then(
      () => true,
      () => false,
    );
  }
}
