import { createHash } from "node:crypto";
import { copyFileSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { PalyraError } from "../../../base/errors.ts";
import { type GitFiles, writeBytes } from "./files.ts";
import { HostGit, type ObjectFormat } from "./repository.ts";

/** See gitformat-index(5). The upper half of `flags` holds the extended flags. */
const STAT_BYTES = 40;
const MODE_OFFSET = 24;
const NAME_LENGTH = 0x0fff;
const STAGE = 0x3000;
const EXTENDED = 0x4000;
const ASSUME_UNCHANGED = 0x8000;
const SKIP_WORKTREE = 0x4000_0000;
/** With these, git does not look at the entry's file. */
export const IGNORE_FILE = ASSUME_UNCHANGED | SKIP_WORKTREE;

export interface IndexEntry {
  stat: Buffer;
  id: string;
  flags: number;
}

/** The entries of each path, of which a conflict has several. A path has one character for each byte. */
export type Index = Map<string, IndexEntry[]>;

export interface IndexContext {
  format: ObjectFormat;
  commonDir: string;
  env: NodeJS.ProcessEnv;
  /** For temporary files. */
  scratch: string;
}

export function modeOf({ stat }: IndexEntry): number {
  return stat.readUInt32BE(MODE_OFFSET);
}

/** What is staged, without the file's stamp and the flags that only say whether to look at it. */
export function contentOf(entries: IndexEntry[] = []): string {
  return entries.map((entry) => `${modeOf(entry)} ${entry.id} ${entry.flags & ~IGNORE_FILE}`).join();
}

/** Git itself turns a split or sparse index into a plain one, in a folder with no files to run filters on. */
export async function readIndex(files: GitFiles, name: string, context: IndexContext): Promise<Index> {
  if (!files.isFile(name)) return new Map();
  const plain = parseIndex(readFileSync(files.path(name)), context.format);
  if (plain) return plain;
  const folder = mkdtempSync(join(context.scratch, "index-"));
  try {
    const shared = files.children(dirname(name)).filter((each) => /sharedindex\.\w+$/.test(each) && files.isFile(each));
    for (const each of [name, ...shared]) copyFileSync(files.path(each), join(folder, basename(each)));
    writeBytes(join(folder, "HEAD"), "ref: refs/heads/none\n");
    writeBytes(join(folder, "commondir"), Buffer.from(context.commonDir));
    const settings = ["index.sparse", "core.splitIndex", "core.sparseCheckout"].flatMap((key) => [
      "-c",
      `${key}=false`,
    ]);
    const rewrite = ["update-index", "--no-split-index", "--force-write-index"];
    const empty = mkdtempSync(join(folder, "empty-"));
    await new HostGit(folder, context.env).text([`--work-tree=${empty}`, ...settings, ...rewrite]);
    return parseIndex(readFileSync(join(folder, "index")), context.format) ?? invalid();
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** Undefined if the entries cannot be understood without one of the file's extensions. */
function parseIndex(data: Buffer, format: ObjectFormat): Index | undefined {
  const idBytes = format === "sha1" ? 20 : 32;
  if (data.length < 12 + idBytes || data.toString("latin1", 0, 4) !== "DIRC") invalid();
  const isCompressed = data.readUInt32BE(4) === 4;
  const index: Index = new Map();
  let [at, path] = [12, ""];
  for (let left = data.readUInt32BE(8); left > 0; left--) {
    const start = at;
    const id = data.toString("hex", at + STAT_BYTES, (at += STAT_BYTES + idBytes));
    const basic = data.readUInt16BE(at);
    const extended = basic & EXTENDED ? data.readUInt16BE(at + 2) : 0;
    at += basic & EXTENDED ? 4 : 2;
    let dropped = isCompressed ? data.readUInt8(at) & 0x7f : path.length;
    if (isCompressed) while (data.readUInt8(at++) & 0x80) dropped = ((dropped + 1) << 7) | (data.readUInt8(at) & 0x7f);
    const end = data.indexOf(0, at);
    if (end < 0) invalid();
    path = path.slice(0, path.length - dropped) + data.toString("latin1", at, end);
    at = isCompressed ? end + 1 : start + paddedLength(end - start);
    const flags = (extended << 16) | (basic & (STAGE | ASSUME_UNCHANGED));
    index.set(path, [...(index.get(path) ?? []), { stat: data.subarray(start, start + STAT_BYTES), id, flags }]);
  }
  for (; at < data.length - idBytes; at += 8 + data.readUInt32BE(at + 4)) {
    if (!/[A-Z]/.test(data.toString("latin1", at, at + 1))) return undefined;
  }
  return index;
}

/** It leaves out all extensions. They are caches, which git builds again, and a command could have forged them. */
export function formatIndex(index: Index, format: ObjectFormat): Buffer {
  const paths = [...index.keys()].sort();
  const entries = paths.flatMap((path) => (index.get(path) ?? []).map((entry) => formatEntry(path, entry)));
  const header = Buffer.alloc(12, "DIRC");
  header.writeUInt32BE([...index.values()].flat().some(({ flags }) => flags >>> 16) ? 3 : 2, 4);
  header.writeUInt32BE(entries.length, 8);
  const body = Buffer.concat([header, ...entries]);
  return Buffer.concat([body, createHash(format).update(body).digest()]);
}

function formatEntry(path: string, { stat, id, flags }: IndexEntry): Buffer {
  const extended = flags >>> 16;
  const flagsAt = STAT_BYTES + id.length / 2;
  const pathAt = flagsAt + (extended ? 4 : 2);
  const entry = Buffer.allocUnsafe(paddedLength(pathAt + path.length)).fill(0);
  stat.copy(entry);
  entry.write(id, STAT_BYTES, "hex");
  entry.writeUInt16BE((flags & 0xffff) | (extended ? EXTENDED : 0) | Math.min(path.length, NAME_LENGTH), flagsAt);
  if (extended) entry.writeUInt16BE(extended, flagsAt + 2);
  entry.write(path, pathAt, "latin1");
  return entry;
}

/** An entry without a stamp, whose file git has to read to know whether it has changed. */
export function newEntry(mode: number, id: string, flags = 0): IndexEntry {
  const stat = Buffer.alloc(STAT_BYTES);
  stat.writeUInt32BE(mode, MODE_OFFSET);
  return { stat, id, flags };
}

function paddedLength(length: number): number {
  return (length + 8) & ~7;
}

function invalid(): never {
  throw new PalyraError("invalid", "the index is damaged");
}
