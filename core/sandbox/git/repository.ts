import type { Dirent } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { buffer, text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { realPath, statOf, textOf } from "../../approvals/shell/disk.ts";
import { startInertGit } from "../../children/git.ts";
import { PalyraError } from "../../errors.ts";
import { contains, gitFolderOf } from "../../workspace/boundary.ts";
import { repositoryOf } from "../../workspace/project.ts";
import type { Launch } from "../launch.ts";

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
}

export type ObjectFormat = "sha1" | "sha256";

/** The repositories around and inside the workspace's roots. */
export function findRepositories({ roots, survey, view, rules }: Launch): Repository[] {
  const nested = roots.flatMap((root) => survey.find(root, isDotGit).matches).map((path) => dirname(path));
  const repositories = new Map<string, Repository>();
  for (const top of new Set([...roots.flatMap((root) => repositoryOf(root) ?? []), ...nested])) {
    if (view.accessAt(join(top, ".git")) === "hidden") continue;
    const worktree = { top, gitDir: gitFolderOf(top) };
    const commonDir = commonDirOf(worktree.gitDir);
    if (!statOf(join(worktree.gitDir, "HEAD")) || rules.covers("deny", "read", commonDir)) continue;
    const isInWorkspace = [worktree.gitDir, commonDir].every(
      (path) => roots.some((root) => contains(root, path)) && view.accessAt(path) !== "hidden",
    );
    if (!isInWorkspace && !belongsTo(worktree, commonDir)) continue;
    const known = repositories.get(commonDir);
    if (known) known.worktrees.push(worktree);
    else repositories.set(commonDir, { commonDir, worktrees: [worktree] });
  }
  return [...repositories.values()].filter(({ commonDir, worktrees }) =>
    worktrees.every(({ gitDir }) => contains(commonDir, gitDir)),
  );
}

function isDotGit(_: string, { name }: Dirent): boolean {
  return name === ".git";
}

export function commonDirOf(gitDir: string): string {
  const named = textOf(join(gitDir, "commondir")).trim();
  return named ? realPath(resolve(gitDir, named)) : gitDir;
}

/** A command can write a `.git` file that names any repository, so that repository must name the worktree too. */
function belongsTo({ top, gitDir }: Worktree, commonDir: string): boolean {
  const leadsTo = (named: string | undefined, path: string): boolean =>
    named !== undefined && realPath(resolve(gitDir, named.trim())) === path;
  if (gitDir !== commonDir) {
    return (
      dirname(gitDir) === join(commonDir, "worktrees") && leadsTo(textOf(join(gitDir, "gitdir")), join(top, ".git"))
    );
  }
  return (
    gitDir === join(top, ".git") ||
    leadsTo(/^\s*worktree = "?([^"\n]+)/m.exec(textOf(join(gitDir, "config")))?.[1], top)
  );
}

/** Runs git's plumbing outside the sandbox. It cannot be cancelled, since a cancelled command's work is saved too. */
export class HostGit {
  readonly #gitDir: string;
  readonly #env: NodeJS.ProcessEnv;

  constructor(gitDir: string, env: NodeJS.ProcessEnv) {
    this.#gitDir = gitDir;
    this.#env = env;
  }

  async bytes(args: string[], input: Iterable<string> | AsyncIterable<Buffer> = []): Promise<Buffer> {
    const options = { cwd: "/", env: this.#env, signal: new AbortController().signal, stdin: true };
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
