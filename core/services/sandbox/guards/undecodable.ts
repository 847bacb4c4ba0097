import { type Dirent, readdirSync } from "node:fs";
import { basename, dirname } from "node:path";
import { unlessUnreadable } from "../../workspace/disk.ts";
import type { Survey } from "../survey.ts";

// Git enters a folder whose name is not UTF-8. No string can name it, so the survey cannot.

/** What Node puts in a name for bytes that are not UTF-8. */
export const UNDECODABLE = "\uFFFD";

/** The folders of that kind below `root` that hold one of these names at any depth, or cannot be read. */
export function undecodableHolding(root: string, survey: Survey, isWanted: (name: string) => boolean): string[] {
  const holds = (folder: Buffer): boolean => {
    const entries = unlessUnreadable(() => readdirSync(folder, { encoding: "buffer", withFileTypes: true }));
    const counts = (entry: Dirent<Buffer>): boolean =>
      isWanted(entry.name.toString()) || (entry.isDirectory() && holds(below(folder, entry.name)));
    return entries?.some(counts) ?? true;
  };
  return survey.find(root, isUndecodableFolder).matches.filter((path) => spellingsOf(path).some(holds));
}

/** The paths that Node decodes as `path`, of which only the last part may be undecodable. */
export function spellingsOf(path: string): Buffer[] {
  if (!basename(path).includes(UNDECODABLE)) return [Buffer.from(path)];
  const names = unlessUnreadable(() => readdirSync(dirname(path), "buffer")) ?? [];
  const fitting = names.filter((name) => name.toString() === basename(path));
  return fitting.map((name) => below(Buffer.from(dirname(path)), name));
}

function isUndecodableFolder(_: string, entry: Dirent): boolean {
  return entry.name.includes(UNDECODABLE) && entry.isDirectory();
}

function below(folder: Buffer, name: Buffer): Buffer {
  return Buffer.concat([folder, Buffer.from("/"), name]);
}
