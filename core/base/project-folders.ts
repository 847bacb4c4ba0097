import { homedir } from "node:os";
import { basename, dirname, join, relative, resolve, sep } from "node:path";
import ignore, { type Ignore } from "ignore";
import { cloneAt } from "./clone-record.ts";
import { ancestry, exists, textOf } from "./disk.ts";
import { contains, realLocation } from "./paths.ts";
import { projectOf, repositoryOf } from "./project.ts";

/** Stands for any file in a folder. Only a rule that hides files whatever their name matches it. */
export const ANY_FILE = "any-name.any-ending";
const MAX_PARSED_FILES = 64;

/** A folder for which rules, trust and notes can be stored. Both names are canonical. */
export interface ProjectFolder {
  /** In the checkout that the user works in. */
  here: string;
  /** The same folder in the repository's main checkout. It differs only in a worktree. */
  main: string;
}

/**
 * A project is a git repository with all its worktrees. A folder is a project by itself where there is no repository,
 * or one that ignores it or holds the home folder.
 */
export interface Project {
  root: ProjectFolder;
  /** The working folder. For one of Palyra's clones, the folder that it is a copy of. */
  folder: ProjectFolder;
}

/** It is asked for at every decision, so it reads a few small files and starts no git. */
export function findProject(cwd: string): Project {
  const here = originalOf(cwd);
  const top = checkoutOf(here) ?? here;
  const main = mainCheckoutOf(top) ?? top;
  return { root: { here: top, main }, folder: { here, main: join(main, relative(top, here)) } };
}

/** The canonical name of the user's folder that `cwd` stands for. That is `cwd` itself, except in one of Palyra's clones. */
export function originalOf(cwd: string): string {
  const name = projectOf(cwd);
  const real = realLocation(cwd);
  const clone = cloneAt(real);
  return clone ? originalOf(join(clone.checkout, relative(clone.root, real))) : name;
}

/** The root, and then the working folder if that is another. */
export function foldersOf({ root, folder }: Project): ProjectFolder[] {
  return root.here === folder.here ? [root] : [root, folder];
}

/** Every name under which something that holds in these folders can be stored. */
export function namesOf(folders: ProjectFolder[]): string[] {
  return [...new Set(folders.flatMap(({ here, main }) => [main, here]))];
}

/**
 * The folders whose denials alone hold in a project: those of the repositories around it. A submodule may be a
 * stranger's code, so it inherits no permission. But `git init` in a subfolder must not lift a denial.
 */
export function outerFoldersOf({ root, folder }: Project): ProjectFolder[] {
  // A worktree that lies inside its own repository is not part of that checkout.
  const top = root.here === root.main ? checkoutOf(root.here, dirname(root.here)) : undefined;
  if (top === undefined || top === root.here) return [];
  const outer = { here: top, main: mainCheckoutOf(top) ?? top };
  return [...outerFoldersOf({ root: outer, folder }), outer];
}

/** The top of the nearest checkout at or above `start`, unless it does not count for `folder`. */
function checkoutOf(folder: string, start = folder): string | undefined {
  const top = repositoryOf(start);
  if (top === undefined || top === folder) return top;
  return holdsHome(top) || ignores(top, folder) ? undefined : top;
}

/**
 * Anyone can write a `.git` file that names a repository, so it counts only if that repository lists this worktree.
 * The file `commondir` is never read, for the same reason.
 */
function mainCheckoutOf(top: string): string | undefined {
  const gitDir = linkedGitDirOf(top);
  if (gitDir === undefined || basename(dirname(gitDir)) !== "worktrees") return undefined;
  const listed = textOf(join(gitDir, "gitdir")).trim();
  if (!listed || projectOf(dirname(resolve(gitDir, listed))) !== top) return undefined;
  const commonDir = dirname(dirname(gitDir));
  // Files that are checked out in a repository must not pass for its list of worktrees.
  if (!exists(join(commonDir, "HEAD")) || exists(join(commonDir, ".git"))) return undefined;
  // A bare repository has no main checkout, so its own folder names the project.
  const main = projectOf(basename(commonDir) === ".git" ? dirname(commonDir) : commonDir);
  return holdsHome(main) ? undefined : main;
}

function linkedGitDirOf(top: string): string | undefined {
  const named = /^gitdir: (.+)/.exec(textOf(join(top, ".git")))?.[1];
  return named && realLocation(resolve(top, named));
}

function holdsHome(folder: string): boolean {
  return contains(folder, projectOf(resolve(homedir())));
}

/** Only the files above `folder` count, since a run there could write any other. The nearest that has a say decides. */
function ignores(top: string, folder: string): boolean {
  const above = ancestry(dirname(folder)).filter((base) => contains(top, base));
  const linked = linkedGitDirOf(top);
  const commonDir = linked && mainCheckoutOf(top) ? dirname(dirname(linked)) : (linked ?? join(top, ".git"));
  const files = [
    ...above.map((base) => ({ base, text: textOf(join(base, ".gitignore")) })),
    { base: top, text: textOf(join(commonDir, "info", "exclude")) },
  ];
  for (const { base, text } of files.filter((file) => file.text)) {
    const path = `${relative(base, folder).replaceAll(sep, "/")}/`;
    if (parsed(text).ignores(path + ANY_FILE)) return true;
    if (parsed(text).test(path).unignored) return false;
  }
  return false;
}

const parsedFiles = new Map<string, Ignore>();

function parsed(text: string): Ignore {
  if (parsedFiles.size > MAX_PARSED_FILES) parsedFiles.clear();
  const ignorecase = process.platform === "win32";
  const rules = parsedFiles.get(text) ?? ignore({ ignorecase, allowRelativePaths: true }).add(text);
  parsedFiles.set(text, rules);
  return rules;
}
