import { randomUUID } from "node:crypto";
import { existsSync, readdirSync, type Stats } from "node:fs";
import { tmpdir } from "node:os";
import { join, posix } from "node:path";
import { statOf } from "../../../base/disk.ts";
import { PalyraError } from "../../../base/errors.ts";
import { gitFolderOf } from "../boundary.ts";
import { lookAt, unlessUnreadable } from "../disk.ts";
import { kindOf } from "../version.ts";
import { ownFoldersOf, removeFolder } from "./folders.ts";
import { git, type GitContext } from "./git.ts";

/** These hold installed packages, whether or not an ignore file says so. */
const ALWAYS_INSTALLED = /(^|\/)(node_modules|bower_components|__pypackages__)$/;
/** These do where they are ignored. */
const INSTALLED_IF_IGNORED = /(^|\/)(vendor(\/[^/]+)?|\.yarn(\/[^/]+)?|\.pnp\.[\w.]+|Pods|deps)$/;
const ENVIRONMENT_MARKS = ["pyvenv.cfg", "conda-meta"];

export interface Listed {
  /** From the root, with `/`. */
  path: string;
  stats: Stats;
}

/** What a project's folder holds, apart from what git ignores. Paths are from its root, with `/`. */
export interface Listing {
  /** Files, links and folders. A folder comes before what is in it. */
  entries: Listed[];
  /** Folders of installed packages. They are not among the entries. */
  dependencies: string[];
  /** The root, if it is a repository, and the submodules and other repositories below it. */
  repositories: string[];
  unreadable: string[];
}

/** Lists `root` and the repositories in it. It reads no file's content, and so runs none of git's filters. */
export async function listProject(context: GitContext, root: string): Promise<Listing> {
  const listing: Listing = { entries: [], dependencies: [], repositories: [], unreadable: [] };
  const ownFolders = ownFoldersOf(context.services);
  const tops = [""];
  for (const top of tops) {
    const isRepository = hasRepository(join(root, top));
    if (isRepository) listing.repositories.push(top);
    const known = await askWhatCounts(context, join(root, top), isRepository);
    const folders = [top];
    for (const folder of folders) {
      const names = unlessUnreadable(() => readdirSync(join(root, folder)));
      if (!names) listing.unreadable.push(folder);
      for (const name of names ?? []) {
        const path = folder ? `${folder}/${name}` : name;
        const full = `${root}/${path}`;
        if (name === ".git" || ownFolders.includes(full)) continue;
        const standing = known ? known.get(path.slice(top ? top.length + 1 : 0).normalize()) : "untracked";
        const stats = lookAt(full);
        const isInstalled = standing !== "tracked" && !!stats && holdsPackages(full, path, stats, !standing);
        if (isInstalled && statOf(full)?.isDirectory()) listing.dependencies.push(path);
        else if (!stats) listing.unreadable.push(...(standing ? [path] : []));
        else if (kindOf(stats) !== "special" && (standing || isInstalled || isEmptyFolder(full, stats))) {
          listing.entries.push({ path, stats });
          if (stats.isDirectory()) (hasRepository(full) ? tops : folders).push(path);
        }
      }
    }
  }
  return listing;
}

function holdsPackages(full: string, path: string, stats: Stats, isIgnored: boolean): boolean {
  if (ALWAYS_INSTALLED.test(path) || (isIgnored && INSTALLED_IF_IGNORED.test(path))) return true;
  return !stats.isFile() && ENVIRONMENT_MARKS.some((mark) => existsSync(join(full, mark)));
}

/** Git lists none, but a project may count on one, such as `tmp`. */
function isEmptyFolder(path: string, stats: Stats): boolean {
  return stats.isDirectory() && unlessUnreadable(() => readdirSync(path))?.length === 0;
}

/** A `.git` that leads nowhere is left behind when a submodule or a worktree is copied. */
function hasRepository(folder: string): boolean {
  return existsSync(join(gitFolderOf(folder), "HEAD"));
}

type Standing = "tracked" | "untracked";

/** The paths in `top` that are not ignored, with their folders. Undefined if there is no git to ask. */
async function askWhatCounts(
  context: GitContext,
  top: string,
  isRepository: boolean,
): Promise<Map<string, Standing> | undefined> {
  const args = ["ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard", "--exclude=node_modules/"];
  const printed = await (isRepository ? git(context, top, args) : askWithoutRepository(context, top, args));
  if (printed === undefined) return undefined;
  const known = new Map<string, Standing>();
  for (const line of printed.split("\0").filter(Boolean)) {
    const standing = line.startsWith("?") ? "untracked" : "tracked";
    let path = line.slice(2).replace(/\/$/, "").normalize();
    for (; path !== "." && known.get(path) !== "tracked" && known.get(path) !== standing; path = posix.dirname(path)) {
      known.set(path, standing);
    }
  }
  return known;
}

/** A `.gitignore` says what is private or generated even where there is no repository. */
async function askWithoutRepository(context: GitContext, top: string, args: string[]): Promise<string | undefined> {
  const scratch = join(tmpdir(), `palyra-${randomUUID()}.git`);
  try {
    await git(context, top, ["init", "--quiet", "--bare", "--template=", scratch]);
    return await git(context, top, args, { GIT_DIR: scratch, GIT_WORK_TREE: top });
  } catch (error) {
    if (error instanceof PalyraError && error.kind === "unsupported") return undefined;
    throw error;
  } finally {
    await removeFolder(scratch);
  }
}
