import { type Dirent, existsSync, readdirSync, realpathSync } from "node:fs";
import { join, sep } from "node:path";
import { queryGit } from "../processes/git.ts";
import { repositoryOf } from "../project.ts";
import { runRipgrep, type Tree } from "./tree.ts";

/** Paths are from the tree's folder, with `/`. A folder's ends in `/`, and the tree's own is empty. */
export interface Listing {
  /** The files that git tracks and that ripgrep's walk left out. */
  trackedButIgnored: string[];
  /** The folders that were looked at. */
  folders: Set<string>;
  /** The folders in which git was asked. */
  repositories: string[];
  complaint: string;
}

/**
 * Reports a project's regular files: those that no ignore file excludes, and then the rest of those that git tracks,
 * also in submodules and nested repositories. The rest is found by subtraction, so it holds whatever rule hid a file.
 */
export async function listTree(tree: Tree, onFile: (file: string) => void): Promise<Listing> {
  const folders = new Set([""]);
  const repositories: string[] = [];
  const unlisted = new Set<string>();
  const isRepository = (folder: string): boolean => existsSync(join(tree.folder, folder, ".git"));
  const addTracked = async (folder: string): Promise<void> => {
    repositories.push(folder);
    const tracked = await queryGit(["ls-files", "-z"], { ...tree, cwd: join(tree.folder, folder) });
    for (const file of tracked?.split("\0").slice(0, -1) ?? []) unlisted.add(folder + file);
  };

  const ownRepository = repositoryOf(tree.folder) ? addTracked("") : Promise.resolve();
  const onRecords = async (files: string[]): Promise<void> => {
    const nested = addFolders(folders, files).filter(isRepository);
    await Promise.all([ownRepository, ...nested.map(addTracked)]);
    for (const file of files) {
      unlisted.delete(file);
      onFile(file);
    }
  };
  const walk = runRipgrep(tree, { flags: ["--files", "--null"], terminator: "\0", onRecords });
  const [complaint] = await Promise.all([walk, ownRepository]);

  const entryAt = entryFinder(tree.folder);
  const trackedButIgnored: string[] = [];
  // This loop also reaches the files that it adds.
  for (const path of unlisted) {
    const entry = entryAt(path);
    if (entry?.isFile()) trackedButIgnored.push(path);
    if (!entry?.isDirectory() || folders.has(`${path}/`)) continue;
    // Git tracks a folder only as a submodule.
    addFolders(folders, [`${path}/`]);
    if (isRepository(path)) await addTracked(`${path}/`);
  }
  addFolders(folders, unlisted);
  for (const file of trackedButIgnored) onFile(file);
  return { trackedButIgnored, folders, repositories, complaint };
}

/** Adds the folders that lead to `paths`, and returns those that are new. */
function addFolders(known: Set<string>, paths: Iterable<string>): string[] {
  const added: string[] = [];
  for (const path of paths) {
    for (let folder = folderOf(path); !known.has(folder); folder = folderOf(folder.slice(0, -1))) {
      known.add(folder);
      added.push(folder);
    }
  }
  return added;
}

function folderOf(path: string): string {
  return path.slice(0, path.lastIndexOf("/") + 1);
}

/** Finds what a walk from `top` could reach. The index may be out of date, and any command can write anything into it. */
function entryFinder(top: string): (path: string) => Dirent | undefined {
  const read = new Map<string, Map<string, Dirent>>();
  return (path) => {
    if (/(^|\/)\.git(\/|$)/i.test(path)) return undefined;
    const folder = folderOf(path);
    if (!read.has(folder)) read.set(folder, entriesOf(join(top, sep) + folder.replaceAll("/", sep)));
    return read.get(folder)?.get(path.slice(folder.length));
  };
}

/** None unless `folder`, which ends in a separator, is a real path: one with no link and no `..` in it. */
function entriesOf(folder: string): Map<string, Dirent> {
  try {
    if (join(realpathSync.native(folder), sep) !== folder) return new Map();
    return new Map(readdirSync(folder, { withFileTypes: true }).map((entry) => [entry.name, entry]));
  } catch {
    return new Map();
  }
}
