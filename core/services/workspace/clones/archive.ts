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
  const pace = pacer(signal);
  const output = new BufferedFile(archive);
  try {
    for (const { root, entries, linkText } of parts) {
      for (const { path, stats } of entries.filter((entry) => !index.has(entry.path))) {
        if (pace.isDue()) await pace.pause();
        const [start, full] = [output.size, `${root}/${path}`];
        if (stats.isSymbolicLink()) output.addText(linkText?.(path) ?? readlinkSync(full));
        const input = stats.isFile() ? unlessUnreadable(() => openSync(full, "r")) : undefined;
        if (input === null) unreadable.push(path);
        if (input === null) continue;
        if (input !== undefined) output.addFile(input, stats.size);
        index.set(path, { path, mode: stats.mode, modifiedAt: stats.mtimeMs / 1000, start, size: output.size - start });
      }
    }
  } finally {
    output.close();
  }
  writeFileSync(indexFileOf(archive), JSON.stringify([...index.values()]));
  return unreadable;
}

/** A new file, which is written a megabyte at a time. */
class BufferedFile {
  size = 0;
  readonly #descriptor: number;
  readonly #buffer = Buffer.allocUnsafe(MIB);
  #used = 0;

  constructor(path: string) {
    this.#descriptor = openSync(path, "wx", 0o600);
  }

  addText(text: string): void {
    this.#flush();
    writeFileSync(this.#descriptor, text);
    this.size += Buffer.byteLength(text);
  }

  /** Reads `input` to its end, and closes it. */
  addFile(input: number, expectedSize: number): void {
    const expectedEnd = this.size + expectedSize;
    try {
      for (;;) {
        if (this.#used === MIB) this.#flush();
        const length = readSync(input, this.#buffer, this.#used, MIB - this.#used, null);
        this.#used += length;
        this.size += length;
        if (length === 0 || (this.size === expectedEnd && this.#used < MIB)) return;
      }
    } finally {
      closeSync(input);
    }
  }

  close(): void {
    try {
      this.#flush();
    } finally {
      closeSync(this.#descriptor);
    }
  }

  #flush(): void {
    writeFileSync(this.#descriptor, this.#buffer.subarray(0, this.#used));
    this.#used = 0;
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
