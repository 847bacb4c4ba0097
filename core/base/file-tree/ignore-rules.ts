import { existsSync, readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, relative, sep } from "node:path";
import { isInside } from "../paths.ts";
import { ANY_FILE } from "../project-folders.ts";
import { repositoryOf } from "../project.ts";

/** In ripgrep's order: a later one overrides an earlier one. */
export const IGNORE_FILES = [".gitignore", ".ignore", ".rgignore"];

/** How to have ripgrep obey the right ignore files in a folder. */
export interface IgnoreRules {
  /** Where to start ripgrep: the folder, or one above it. */
  cwd: string;
  flags: string[];
  /** The ignore files outside the folder that bear on it, also those that do not exist. */
  outerFiles: string[];
}

interface IgnoreFile {
  path: string;
  /** The folder that its patterns start from. */
  base: string;
}

/**
 * Ignore files above the project count, as a monorepo's must, unless they would hide all of it, as the `*` of a
 * repository in the home folder does. `root` and `folder` are real paths.
 */
export async function ignoreRules(root: string, folder: string, env: NodeJS.ProcessEnv): Promise<IgnoreRules> {
  const project = isInside(root, folder) ? root : folder;
  const repository = repositoryOf(folder);
  const files = ignoreFilesAbove(folder, repository);
  const own = files.filter(({ base }) => isInside(project, base));
  const foreign = files.filter((file) => !own.includes(file));
  const global = { path: globalExcludesFile(env), base: project };
  const outerFiles = [global, ...files].map(({ path }) => path);

  // Ignore files count outside git too. Inside it, that flag would let in the rules of folders above the repository.
  const flags = repository ? [] : ["--no-require-git"];
  if (await hidesProject([global], project)) flags.push("--no-ignore-global");
  if (!(await hidesProject(foreign, project))) return { cwd: folder, flags, outerFiles };

  // ripgrep can only drop every file above the folder. The project's own are named again, and start from its cwd.
  const named = own.filter(({ path }) => existsSync(path)).map(({ path }) => `--ignore-file=${path}`);
  return { cwd: project, flags: [...flags, "--no-ignore-parent", ...named], outerFiles };
}

function ignoreFilesAbove(folder: string, repository: string | undefined): IgnoreFile[] {
  const parents: string[] = [];
  for (let path = folder; dirname(path) !== path; path = dirname(path)) parents.unshift(dirname(path));
  const files = IGNORE_FILES.flatMap((name) =>
    parents
      .filter((base) => name !== ".gitignore" || !repository || isInside(repository, base))
      .map((base) => ({ path: join(base, name), base })),
  );
  if (!repository || repository === folder) return files;
  return [{ path: join(repository, ".git/info/exclude"), base: repository }, ...files];
}

/** Found as ripgrep finds it, which does not ask git either. */
function globalExcludesFile(env: NodeJS.ProcessEnv): string {
  const home = env.HOME || homedir();
  const folder = join(env.XDG_CONFIG_HOME || join(home, ".config"), "git");
  const config = `${textOf(join(home, ".gitconfig"))}\n${textOf(join(folder, "config"))}`;
  const named = /^\s*excludesfile\s*=\s*"?(\S+?)"?\s*$/im.exec(config)?.[1];
  return named?.replace(/^~/, () => home) ?? join(folder, "ignore");
}

async function hidesProject(files: IgnoreFile[], project: string): Promise<boolean> {
  for (const { path, base } of files) {
    const patterns = textOf(path);
    if (!patterns) continue;
    const { default: ignore } = await import("ignore");
    const anyFile = relative(base, join(project, ANY_FILE)).replaceAll(sep, "/");
    if (ignore({ ignorecase: false, allowRelativePaths: true }).add(patterns).ignores(anyFile)) return true;
  }
  return false;
}

/** Empty unless it is a regular file that can be read. */
function textOf(path: string): string {
  try {
    return statSync(path, { throwIfNoEntry: false })?.isFile() ? readFileSync(path, "utf8") : "";
  } catch {
    return "";
  }
}
