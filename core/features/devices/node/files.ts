import { chmodSync, readdirSync, readFileSync, type Stats } from "node:fs";
import { join, resolve } from "node:path";
import * as z from "zod";
import { PalyraError } from "../../../base/errors.ts";
import { isInside, realLocation, resolvePath } from "../../../base/paths.ts";
import { isFolder } from "../../../base/project.ts";
import { isLikelySecret } from "../../../base/secret-files.ts";
import { isText } from "../../../base/text.ts";
import { replaceFile } from "../../../base/whole-files.ts";
import type { Services } from "../../../platform/services.ts";
import { MIB } from "../../../schema/settings/workspace.ts";
import { assertChangeable, boundaryOf } from "../../../services/workspace/boundary.ts";
import { lstatIfThere } from "../../../services/workspace/disk.ts";
import { kindOf } from "../../../services/workspace/version.ts";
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

/** The folders that a node's owner lends, and where a path from the gateway may lead. All are real paths. */
export class LentFolders {
  /** The writable ones too. */
  readonly readable: string[];
  readonly writable: string[];
  readonly #services: Services;

  constructor(services: Services, readable: string[], writable: string[]) {
    this.writable = realFolders(writable);
    this.readable = realFolders([...readable, ...writable]);
    this.#services = services;
  }

  toRead(typed: string): string {
    return this.#locate(typed, this.readable, "read").path;
  }

  toWrite(typed: string): string {
    const { root, path } = this.#locate(typed, this.writable, "write");
    // A git hook would turn the right to write into the right to run.
    assertChangeable(boundaryOf({ root, services: this.#services }), path, path);
    return path;
  }

  #locate(typed: string, roots: string[], deed: string): { root: string; path: string } {
    // From one folder for every capability, so that a relative path always names the same file.
    const written = resolvePath(this.readable[0] ?? "", typed);
    const path = realLocation(written);
    const root = roots.find((folder) => isInside(folder, path));
    const denied = (why: string): PalyraError => new PalyraError("denied", `${written} ${why}.`);
    if (root === undefined) throw denied(`leads outside the folders that this node may ${deed}: ${roots.join(", ")}`);
    const { stateRoot, configFile } = this.#services.paths;
    if ([stateRoot, configFile].some((own) => isInside(realLocation(own), path))) {
      throw denied("is Palyra's own state or settings, which a node never lends");
    }
    if (isLikelySecret(written) || isLikelySecret(path)) throw denied("is likely a secret, which a node never lends");
    return { root, path };
  }
}

function realFolders(typed: string[]): string[] {
  const folders = typed.map((folder) => resolve(folder));
  const missing = folders.find((folder) => !isFolder(folder));
  if (missing) throw new PalyraError("invalid", `${missing} is not a folder, so it cannot be lent.`);
  return [...new Set(folders.map(realLocation))];
}
