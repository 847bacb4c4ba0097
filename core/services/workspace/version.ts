import { constants, type Stats } from "node:fs";
import { sha256 } from "../../base/sha256.ts";

const { S_IFMT, S_IFREG, S_IFLNK, S_IFDIR } = constants;

/** What is at a path: a file, a symlink or a folder. `mode` is that of `stat`, so it holds the kind too. */
export interface State {
  mode: number;
  /** Of a file's bytes or a symlink's target. Empty for a folder. */
  sha256: string;
}

export interface Version extends State {
  content: Buffer;
  /** Set when it was read from the disk. */
  stats?: Stats;
  /** Any change since it was read shows in its stamp. */
  settled?: boolean;
}

/** What happens at one real, absolute path. Null is nothing there. A move is a removal and a creation. */
export interface Change<Side extends State = Version> {
  path: string;
  before: Side | null;
  after: Side | null;
  movedFrom?: string;
}

export const NO_CONTENT = Buffer.alloc(0);
export const EMPTY_SHA256 = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";
export const LINK_MODE = S_IFLNK | 0o777;

export function versionOf(mode: number, content: Buffer): Version {
  return { mode, content, sha256: sha256(content) };
}

export function isVersion(state: State | null): state is Version {
  return state !== null && "content" in state;
}

export function newFileMode(): number {
  return S_IFREG | (0o666 & ~process.umask());
}

export function newFolder(): Version {
  return { mode: S_IFDIR | (0o777 & ~process.umask()), content: NO_CONTENT, sha256: "" };
}

export function kindOf(state: { mode: number } | null | undefined): "file" | "link" | "folder" | "special" | "none" {
  if (!state) return "none";
  const type = state.mode & S_IFMT;
  if (type === S_IFREG) return "file";
  if (type === S_IFDIR) return "folder";
  return type === S_IFLNK ? "link" : "special";
}

export function permissions({ mode }: State): number {
  return mode & 0o7777;
}

export function isReadOnly(state: State | null): boolean {
  return state !== null && kindOf(state) === "file" && (state.mode & 0o222) === 0;
}

export function sameContent(a: State | null, b: State | null): boolean {
  return kindOf(a) === kindOf(b) && a?.sha256 === b?.sha256;
}

/** Only a file's mode counts: a symlink's means nothing, and a folder's is never changed. */
export function sameState(a: State | null, b: State | null): boolean {
  return sameContent(a, b) && (kindOf(a) !== "file" || a?.mode === b?.mode);
}
