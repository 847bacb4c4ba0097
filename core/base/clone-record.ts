import { createHmac, randomBytes } from "node:crypto";
import { existsSync, linkSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { ancestry, textOf } from "./disk.ts";
import { codeCacheFolder } from "./state-paths.ts";

/** Installed packages, such as `node_modules`, that a clone shows without having copied them. */
export interface Dependency {
  /** From the clone's root. */
  path: string;
  /** The folder that has the files. It is only ever read. */
  from: string;
  /** The checkout that they were installed in, which their scripts and links may name. */
  installedIn: string;
}

/** What Palyra knows of a private copy of a project. It is stored beside the clone, where no run can write. */
export interface CloneRecord {
  /** The clone's top folder. */
  root: string;
  /** The user's folder that the clone was made for. */
  source: string;
  /** The user's folder that `root` stands for: the repository around `source`, or else `source`. */
  checkout: string;
  /** From `root`, the repositories that borrow the objects of the user's own. */
  repositories: string[];
  /** From `root`, the folders that it was given as dependencies. */
  installed: string[];
  /** Those of them that are not copied yet. */
  dependencies: Dependency[];
  /** The base's file that holds what the clone started with, if that is kept. */
  archive?: string;
}

const ENDING = ".palyra-clone";

export function saveCloneRecord(record: CloneRecord): void {
  const text = JSON.stringify(record);
  const file = record.root + ENDING;
  writeFileSync(`${file}.new`, `${signatureOf(text)}\n${text}`);
  renameSync(`${file}.new`, file);
}

/** The clone that holds the real path `path`, if one does. */
export function cloneAt(path: string): CloneRecord | undefined {
  for (const root of ancestry(path).filter((folder) => existsSync(folder + ENDING))) {
    const [signature, text = ""] = textOf(root + ENDING).split("\n");
    const record = signature === signatureOf(text) ? (JSON.parse(text) as CloneRecord) : undefined;
    if (record?.root === root) return record;
  }
  return undefined;
}

/** Without it, a repository could bring a record of its own, and so claim another project's rules and files. */
function signatureOf(text: string): string {
  const file = join(dirname(codeCacheFolder()), "clones.key");
  if (!existsSync(file)) createKey(file);
  return createHmac("sha256", readFileSync(file)).update(text).digest("hex");
}

/** Of several processes that do this at once, the first wins. */
function createKey(file: string): void {
  const draft = `${file}.${process.pid}`;
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  writeFileSync(draft, randomBytes(32), { mode: 0o600 });
  try {
    linkSync(draft, file);
  } catch {
    if (!existsSync(file)) renameSync(draft, file);
  }
  rmSync(draft, { force: true });
}
