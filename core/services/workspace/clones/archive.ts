import {
  closeSync,
  fchmodSync,
  futimesSync,
  mkdirSync,
  openSync,
  readFileSync,
  readlinkSync,
  readSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { MIB } from "../../../schema/settings/workspace.ts";
import { unlessUnreadable } from "../disk.ts";
import { kindOf, type Version, versionOf } from "../version.ts";
import { pacer } from "./copy.ts";
import type { Listed } from "./listing.ts";

// A base keeps all its files in one, since creating a file costs several times as much as reading it.
// An index beside that says where each one is, so that a single file can be read back.

interface Entry {
  path: string;
  mode: number;
  /** In seconds. Build tools and git's index go by it. */
  modifiedAt: number;
  /** Where a file's content, or a link's target, is. */
  start: number;
  size: number;
}

/** Some of the files below `root`. */
export interface Part {
  root: string;
  entries: Listed[];
  /** What a link is to say in the archive. */
  linkText?: (path: string) => string;
}

/** Where two parts have the same path, the first counts. Returns the paths that could not be read. */
export async function writeArchive(archive: string, parts: Part[], signal: AbortSignal): Promise<string[]> {
  const index = new Map<string, Entry>();
  const unreadable: string[] = [];
  const [pace, buffer] = [pacer(signal), Buffer.allocUnsafe(MIB)];
  const output = openSync(archive, "wx", 0o600);
  let end = 0;
  const append = (bytes: Buffer): void => {
    writeFileSync(output, bytes);
    end += bytes.length;
  };
  try {
    for (const { root, entries, linkText } of parts) {
      for (const { path, stats } of entries.filter((entry) => !index.has(entry.path))) {
        if (pace.isDue()) await pace.pause();
        const [start, full] = [end, `${root}/${path}`];
        if (stats.isSymbolicLink()) append(Buffer.from(linkText?.(path) ?? readlinkSync(full)));
        const input = stats.isFile() ? unlessUnreadable(() => openSync(full, "r")) : undefined;
        if (input === null) unreadable.push(path);
        if (input === null) continue;
        if (input !== undefined) readToEnd(input, buffer, append);
        index.set(path, { path, mode: stats.mode, modifiedAt: stats.mtimeMs / 1000, start, size: end - start });
      }
    }
  } finally {
    closeSync(output);
  }
  writeFileSync(indexFileOf(archive), JSON.stringify([...index.values()]));
  return unreadable;
}

function readToEnd(input: number, buffer: Buffer, take: (bytes: Buffer) => void): void {
  try {
    for (let size; (size = readSync(input, buffer)) > 0;) take(buffer.subarray(0, size));
  } finally {
    closeSync(input);
  }
}

/** Creates `root`, with the archive's files. */
export async function extractArchive(archive: string, root: string, signal: AbortSignal): Promise<void> {
  const entries = readIndex(archive);
  const [pace, buffer] = [pacer(signal), Buffer.allocUnsafe(MIB)];
  const umask = process.umask();
  const input = openSync(archive, "r");
  try {
    mkdirSync(root);
    // Links come last, so that nothing is written through one.
    for (const entry of entries.filter((each) => kindOf(each) !== "link")) {
      if (pace.isDue()) await pace.pause();
      const { path, mode, modifiedAt, start, size } = entry;
      if (kindOf(entry) === "folder") {
        mkdirSync(`${root}/${path}`, { mode: mode | 0o700 });
        continue;
      }
      const output = openSync(`${root}/${path}`, "wx", mode & 0o777);
      try {
        for (let done = 0; done < size; done += MIB) {
          const length = readSync(input, buffer, 0, Math.min(MIB, size - done), start + done);
          writeFileSync(output, buffer.subarray(0, length));
        }
        if (mode & umask) fchmodSync(output, mode & 0o777);
        futimesSync(output, modifiedAt, modifiedAt);
      } finally {
        closeSync(output);
      }
    }
    for (const link of entries.filter((each) => kindOf(each) === "link")) {
      symlinkSync(contentOf(input, link), `${root}/${link.path}`);
    }
  } finally {
    closeSync(input);
  }
}

/** The archive's version of each of these files and links that it has. */
export function readFromArchive(archive: string, paths: string[]): Map<string, Version> {
  const wanted = new Set(paths);
  const entries = readIndex(archive).filter((entry) => wanted.has(entry.path) && kindOf(entry) !== "folder");
  const input = openSync(archive, "r");
  try {
    return new Map(entries.map((entry) => [entry.path, versionOf(entry.mode, contentOf(input, entry))]));
  } finally {
    closeSync(input);
  }
}

function contentOf(input: number, { start, size }: Entry): Buffer {
  const content = Buffer.alloc(size);
  readSync(input, content, 0, size, start);
  return content;
}

function readIndex(archive: string): Entry[] {
  return JSON.parse(readFileSync(indexFileOf(archive), "utf8")) as Entry[];
}

function indexFileOf(archive: string): string {
  return `${archive}.json`;
}
