import { sep } from "node:path";
import { PalyraError } from "../../../base/errors.ts";
import { contains, nameIn } from "../../../base/paths.ts";
import { isLikelySecret } from "../../../base/secret-files.ts";
import { timeoutSignal } from "../../../base/timeout.ts";
import { MIB } from "../../../schema/settings/workspace.ts";
import { walk } from "../disk.ts";
import { ripgrep } from "../files/ripgrep.ts";
import { readGit } from "../git.ts";
import type { WorkContext } from "../workspace.ts";

const LISTING_SECONDS = 10;
const MOST_NAMED_FILES = 1000;
const MOST_NAMED_BYTES = 32 * MIB;

export class TooLarge extends PalyraError {
  constructor(message: string) {
    super("precondition", message);
  }
}

/** The paths, from `root` and with `/`, of the regular files that no ignore file excludes, of `more`, and of their folders. */
export async function listUnignored(context: WorkContext, root: string, more: string[] = []): Promise<Set<string>> {
  const { max_files } = context.settings.checkpoints;
  const listed = new Set<string>();
  let files = 0;
  const add = (file: string): void => {
    for (let path = file; path && !listed.has(path); path = path.slice(0, Math.max(0, path.lastIndexOf("/")))) {
      listed.add(path);
    }
  };
  const onLine = (file: string): boolean => {
    add(file);
    return ++files <= max_files;
  };

  const timeout = timeoutSignal(LISTING_SECONDS * 1000);
  const signal = AbortSignal.any([context.signal, timeout]);
  await ripgrep({ path: root, flags: ["--files"], onLine }, { ...context, signal }).catch((error: unknown) => {
    throw timeout.aborted ? new TooLarge(`listing the workspace takes over ${LISTING_SECONDS} s`) : error;
  });
  for (const file of more) add(file);
  if (files <= max_files) return listed;
  throw new TooLarge(`the workspace has over ${max_files} files (the setting checkpoints.max_files)`);
}

export async function listTracked(context: WorkContext, root: string): Promise<Set<string>> {
  return new Set((await readGit(context, root, ["ls-files", "-z", "--recurse-submodules"]))?.split("\0"));
}

/**
 * The paths that a command names, and what is in those that are folders, to be kept even if they are ignored. It leaves
 * out likely secrets, which the user would not expect to be copied, and a folder such as `node_modules`, for its size.
 */
export function listNamed(root: string, paths: string[]): string[] {
  const room = { files: MOST_NAMED_FILES, bytes: MOST_NAMED_BYTES };
  const contentsOf = (top: string): string[] => {
    const found = [];
    let bytes = 0;
    for (const { path, stats } of walk(top)) {
      bytes += stats.size;
      if (found.push(path) > room.files || bytes > room.bytes) return [];
    }
    room.files -= found.length;
    room.bytes -= bytes;
    // What is yet to be made is listed for the sake of the folders above it.
    return found.length > 0 ? found : [top];
  };
  return [...new Set(paths)]
    .filter((path) => path !== root && contains(root, path))
    .flatMap(contentsOf)
    .filter((path) => !isLikelySecret(path))
    .map((path) => nameIn(root, path).replaceAll(sep, "/"));
}
