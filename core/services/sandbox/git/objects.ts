import { createHash, randomUUID } from "node:crypto";
import { createReadStream, existsSync, mkdirSync, renameSync, rmSync } from "node:fs";
import { chmod, copyFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import { createInflate } from "node:zlib";
import type { CloneRecord } from "../../../base/clone-record.ts";
import { realPath, textOf } from "../../../base/disk.ts";
import { isFolder } from "../../../base/project.ts";
import { gitFolderOf } from "../../workspace/boundary.ts";
import type { Launch } from "../launch.ts";
import type { GitFiles } from "./files.ts";
import { commonDirOf, type HostGit, type ObjectFormat, type Repository } from "./repository.ts";

const LOOSE_OBJECT = /^objects\/([\da-f]{2})\/([\da-f]{38}|[\da-f]{62})$/;
const LFS_OBJECT = /^lfs\/objects\/[\da-f]{2}\/[\da-f]{2}\/([\da-f]{64})$/;

/**
 * A repository's object folder, and those that it borrows from. A command can make a repository that names any folder
 * there. So Palyra provides only its own and, for a clone, the project's. Git finds the `others` only if
 * the command can read them anyway.
 */
export function objectStoresOf(
  { commonDir, worktrees }: Repository,
  { clone }: Launch,
): { provided: string[]; others: string[] } {
  const own = join(commonDir, "objects");
  const trusted = [own, ...(clone ? storesBehind(clone, worktrees[0].top) : [])];
  const stores = withAlternates(own);
  return {
    provided: stores.filter((store) => trusted.includes(store)),
    others: stores.filter((store) => !trusted.includes(store)),
  };
}

/** The object folders of the user's repository or submodule that `top` is a copy of. */
function storesBehind({ root, checkout, repositories }: CloneRecord, top: string): string[] {
  const path = repositories.find((each) => join(root, each) === top);
  return path === undefined ? [] : withAlternates(join(commonDirOf(gitFolderOf(join(checkout, path))), "objects"));
}

function withAlternates(first: string): string[] {
  const stores = new Set([realPath(first)]);
  for (const store of stores) {
    const lines = textOf(join(store, "info", "alternates")).split("\n");
    for (const line of lines.filter((each) => /^[^#]/.test(each))) stores.add(realPath(resolve(store, line)));
  }
  return [...stores].filter(isFolder);
}

export function objectId(format: ObjectFormat, blob: Buffer): string {
  return createHash(format).update(`blob ${blob.length}\0`).update(blob).digest("hex");
}

/** Adds a command's objects to the repository. It replaces none, and takes none whose content is not what its name says. */
export async function saveObjects(
  from: GitFiles,
  commonDir: string,
  git: HostGit,
  format: ObjectFormat,
): Promise<void> {
  for (const name of [...from.files("objects"), ...from.files("lfs/objects")]) {
    const [source, target] = [from.path(name), join(commonDir, name)];
    const looseId = LOOSE_OBJECT.exec(name)?.slice(1).join("");
    const lfsId = LFS_OBJECT.exec(name)?.[1];
    if (existsSync(target)) continue;
    if (looseId && looseId === (await hashOf(source, format, true))) await addFile(source, target);
    if (lfsId && lfsId === (await hashOf(source, "sha256", false))) await addFile(source, target);
    if (/^objects\/pack\/pack-\w+\.pack$/.test(name)) {
      const promisor = from.isFile(name.replace(/pack$/, "promisor")) ? ["--promisor"] : [];
      // The refs that need a damaged pack are refused later.
      await git.bytes(["index-pack", "--stdin", ...promisor], createReadStream(source)).catch(() => {});
    }
  }
}

async function hashOf(path: string, algorithm: string, isCompressed: boolean): Promise<string | undefined> {
  const hash = createHash(algorithm);
  try {
    await pipeline([createReadStream(path), ...(isCompressed ? [createInflate()] : []), hash]);
    return (hash.read() as Buffer).toString("hex");
  } catch {
    return undefined;
  }
}

async function addFile(source: string, target: string): Promise<void> {
  const draft = join(dirname(target), `tmp_obj_${randomUUID()}`);
  mkdirSync(dirname(target), { recursive: true });
  try {
    await copyFile(source, draft);
    await chmod(draft, 0o444);
    renameSync(draft, target);
  } finally {
    rmSync(draft, { force: true });
  }
}
