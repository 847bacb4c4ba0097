import { chmodSync, readdirSync, readFileSync, type Stats } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { PalyraError } from "../../../base/errors.ts";
import { replaceFile } from "../../../base/replace-file.ts";
import { isText } from "../../../base/text.ts";
import { MIB } from "../../../schema/settings/workspace.ts";
import { lstatIfThere } from "../../../services/workspace/disk.ts";
import { kindOf } from "../../../services/workspace/version.ts";
import type { LentFolders } from "./folders.ts";
import { type Offer, offer } from "./offer.ts";

const MAX_FILE_MIB = 1;
const MAX_ENTRIES = 2000;

const Path = z
  .string()
  .min(1)
  .max(4096)
  .refine((path) => !path.includes("\0"), "expected no NUL character");

export function fileOffers(folders: LentFolders): Offer[] {
  if (folders.readable.length === 0) return [];
  return [list(folders), read(folders), ...(folders.writable.length > 0 ? [write(folders)] : [])];
}

function list(folders: LentFolders): Offer {
  return offer({
    name: "files.list",
    description: `Lists a folder ${within(folders, folders.readable)}`,
    input: z.strictObject({ path: Path.default(".") }),
    run({ path: typed }) {
      const path = folders.toRead(typed);
      if (!existing(path).isDirectory()) throw new PalyraError("invalid", `${path} is not a folder. Use files.read.`);
      const names = readdirSync(path).sort();
      const entries = names.slice(0, MAX_ENTRIES).flatMap((name) => {
        const stats = lstatIfThere(join(path, name));
        return stats ? { name, type: kindOf(stats), ...(stats.isFile() && { bytes: stats.size }) } : [];
      });
      return { path, entries, truncated: names.length > MAX_ENTRIES };
    },
  });
}

function read(folders: LentFolders): Offer {
  return offer({
    name: "files.read",
    description: `Reads a UTF-8 text file of up to ${MAX_FILE_MIB} MiB ${within(folders, folders.readable)}`,
    input: z.strictObject({ path: Path }),
    run({ path: typed }) {
      const path = folders.toRead(typed);
      const stats = existing(path);
      assertFile(path, stats);
      assertFits(path, stats.size);
      const content = readFileSync(path);
      if (!isText(content)) throw new PalyraError("invalid", `${path} is binary or UTF-16, not UTF-8 text.`);
      return { path, content: content.toString() };
    },
  });
}

function write(folders: LentFolders): Offer {
  return offer({
    name: "files.write",
    description: `Creates or replaces a text file of up to ${MAX_FILE_MIB} MiB ${within(folders, folders.writable)}`,
    input: z.strictObject({ path: Path, content: z.string() }),
    run({ path: typed, content }) {
      const path = folders.toWrite(typed);
      const [stats, bytes] = [lstatIfThere(path), Buffer.byteLength(content)];
      if (stats) assertFile(path, stats);
      assertFits(path, bytes);
      replaceFile(path, content, stats ? stats.mode & 0o777 : 0o666);
      // The umask has narrowed it, which would lock a group out of a file that it shares.
      if (stats) chmodSync(path, stats.mode & 0o777);
      return { path, bytes, created: !stats };
    },
  });
}

function within({ readable }: LentFolders, roots: string[]): string {
  return `in ${roots.join(", ")}. A relative path starts at ${readable[0]}.`;
}

function existing(path: string): Stats {
  const stats = lstatIfThere(path);
  if (!stats) throw new PalyraError("not_found", `${path} does not exist.`);
  return stats;
}

/** Reading a pipe would hang the node, and a link that is still there after resolving leads nowhere. */
function assertFile(path: string, stats: Stats): void {
  if (!stats.isFile()) throw new PalyraError("invalid", `${path} is not a regular file.`);
}

function assertFits(path: string, bytes: number): void {
  if (bytes <= MAX_FILE_MIB * MIB) return;
  throw new PalyraError("invalid", `${path}: a node reads and writes at most ${MAX_FILE_MIB} MiB of one file.`);
}
