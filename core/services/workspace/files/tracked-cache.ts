import type { Stats } from "node:fs";
import { join, resolve, sep } from "node:path";
import { statOf } from "../../../base/disk.ts";
import { IGNORE_FILES } from "../../../base/file-tree/ignore-rules.ts";
import { type Listing, listTree } from "../../../base/file-tree/list.ts";
import type { Tree } from "../../../base/file-tree/tree.ts";
import { queryGit } from "../../../base/processes/git.ts";
import { hasStamp, isSettled, stampOf } from "../disk.ts";

const MAX_TREES = 8;

interface Answer {
  files: string[];
  /** Everything that the answer depends on, with its stamp if it existed. */
  sources: { path: string; stamp: ReturnType<typeof stampOf> | undefined }[];
}

const answers = new Map<string, Answer>();

/**
 * The files that git tracks and that ripgrep's walk leaves out. Listing a tree for them adds a third to a search,
 * so the answer is kept until a folder, an ignore file or an index changes.
 */
export async function trackedButIgnored(tree: Tree): Promise<string[]> {
  const key = JSON.stringify([tree.folder, tree.rules]);
  const known = answers.get(key);
  if (known && isCurrent(known)) return known.files;

  const startedAt = Date.now();
  const listing = await listTree(tree, () => {});
  const sources = await sourcesOf(tree, listing);
  answers.delete(key);
  if (sources.every(({ stats }) => !stats || isSettled(stats, startedAt))) {
    const stamped = sources.map(({ path, stats }) => ({ path, stamp: stats && stampOf(stats) }));
    answers.set(key, { files: listing.trackedButIgnored, sources: stamped });
    for (const oldest of [...answers.keys()].slice(0, -MAX_TREES)) answers.delete(oldest);
  }
  return listing.trackedButIgnored;
}

function isCurrent({ sources }: Answer): boolean {
  return sources.every(({ path, stamp }) => {
    const { stats } = lookAt(path);
    return stats && stamp ? hasStamp(stats, stamp) : !stats && !stamp;
  });
}

async function sourcesOf(tree: Tree, listing: Listing): Promise<ReturnType<typeof lookAt>[]> {
  const gitFiles: string[] = [];
  for (const repository of listing.repositories) {
    const cwd = join(tree.folder, repository);
    const printed = await queryGit(["rev-parse", "--git-path", "index", "--git-path", "info/exclude"], {
      ...tree,
      cwd,
    });
    gitFiles.push(...(printed?.trimEnd().split("\n") ?? [".git"]).map((path) => resolve(cwd, path)));
  }
  const folders = [...listing.folders].map((folder) => tree.folder + sep + folder);
  // One that is missing cannot appear without changing its folder's stamp.
  const ignoreFiles = folders.flatMap((folder) => IGNORE_FILES.map((name) => lookAt(folder + name)));
  return [
    ...[...tree.rules.outerFiles, ...gitFiles, ...folders].map(lookAt),
    ...ignoreFiles.filter(({ stats }) => stats),
  ];
}

function lookAt(path: string): { path: string; stats?: Stats | undefined } {
  return { path, stats: statOf(path) };
}
