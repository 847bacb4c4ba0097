import { count, someOf } from "../../base/text.ts";
import type { TouchedGit, TouchedRef } from "./result.ts";

/**
 * A change to one part of a repository's state. Null means that the part is absent.
 *
 * | Name | Value |
 * |---|---|
 * | `HEAD` | A `Head`. It is recorded with every change to the index, which makes sense only at that commit |
 * | `refs/heads/NAME`, `refs/tags/NAME` | An object id |
 * | `stash:ID` | How many entries are below it, and its message |
 * | `config:branch.NAME.remote`, `config:branch.NAME.merge` | The branch's upstream |
 * | `index:PATH`, with one character for each byte | Mode, object id, stage and flags, with a line for each stage |
 */
export interface GitChange {
  name: string;
  before: string | null;
  after: string | null;
  /** It is known to be this patch's work. */
  attributed?: boolean;
}

/** What the sandbox saved of a command's work in one worktree. The command can have changed nothing else there. */
export interface SavedGit {
  top: string;
  /** As in a `GitChange`. */
  names: Set<string>;
  /** The commit and the message of each entry that it added to HEAD's reflog. */
  moves: { commit: string; message: string }[];
}

export interface Head {
  /** Empty if HEAD is detached. */
  ref: string;
  /** Empty on a branch that has no commit yet. */
  commit: string;
  /** Such as `merge`, while one is unfinished. Otherwise empty. */
  operation: string;
}

export const PREFIXES = {
  branch: "refs/heads/",
  tag: "refs/tags/",
  stash: "stash:",
  upstream: "config:",
  index: "index:",
};
export type GitKind = keyof typeof PREFIXES | "head";
const KINDS = Object.keys(PREFIXES) as (keyof typeof PREFIXES)[];

export function gitKindOf({ name }: Pick<GitChange, "name">): GitKind {
  return KINDS.find((kind) => name.startsWith(PREFIXES[kind])) ?? "head";
}

export function ofKind(changes: GitChange[], ...kinds: GitKind[]): GitChange[] {
  return changes.filter((change) => kinds.includes(gitKindOf(change)));
}

export function withoutPrefix({ name }: Pick<GitChange, "name">): string {
  const kind = gitKindOf({ name });
  return kind === "head" ? name : name.slice(PREFIXES[kind].length);
}

export function formatHead({ ref, commit, operation }: Head): string {
  return [ref, commit, operation].join(" ");
}

export function parseHead(value: string | null | undefined): Head {
  const [ref = "", commit = "", operation = ""] = value?.split(" ") ?? [];
  return { ref, commit, operation };
}

/** A commit that is in the stash twice has a `+` after its second name. */
export function parseStash(name: string, value: string | null): { commit: string; depth: number; message: string } {
  const [, depth = "0", message = ""] = /^(\d+) (.*)/s.exec(value ?? "") ?? [];
  return { commit: withoutPrefix({ name }).replaceAll("+", ""), depth: Number(depth), message };
}

/** Relative to the repository's root. */
export function indexPath(change: Pick<GitChange, "name">): string {
  return Buffer.from(withoutPrefix(change), "latin1").toString();
}

/** The ref of the branch whose upstream this is. */
export function branchOfUpstream(change: GitChange): string {
  return PREFIXES.branch + withoutPrefix(change).replace(/^branch\.|\.\w+$/g, "");
}

/** A stash entry stays the same when others come or go below it. */
export function sameValue(name: string, a: string | null | undefined, b: string | null | undefined): boolean {
  return name.startsWith(PREFIXES.stash) ? !a === !b : (a ?? null) === (b ?? null);
}

export function toTouchedGit(changes: GitChange[]): TouchedGit {
  return { refs_touched: changes.flatMap(toTouchedRef), index_touched: ofKind(changes, "index").map(indexPath) };
}

function toTouchedRef(change: GitChange): TouchedRef[] {
  const { name, before, after } = change;
  switch (gitKindOf(change)) {
    case "head": {
      // A commit on a branch moves the branch, and HEAD still names it.
      const [from, to] = [parseHead(before), parseHead(after)].map(({ ref, commit }) => ref || commit);
      return from === to ? [] : [{ ref: name, before: from ?? null, after: to ?? null }];
    }
    case "stash": {
      const { commit } = parseStash(name, null);
      return [{ ref: "refs/stash", before: before && commit, after: after && commit }];
    }
    case "branch":
    case "tag":
      return [{ ref: name, before, after }];
    default:
      return [];
  }
}

/** Such as "branch main", "stash entry 1a2b3c4" or "index entry a.ts". */
export function gitNames(changes: GitChange[]): string[] {
  const names = changes.flatMap((change) => {
    const kind = gitKindOf(change);
    if (kind === "index") return `index entry ${indexPath(change)}`;
    return kind === "upstream" ? `upstream of ${refName(branchOfUpstream(change))}` : toTouchedRef(change).map(nameOf);
  });
  return [...new Set(names)];
}

/** Such as "move branch main from 1a2b3c4 to 5d6e7f8", for each ref, and one phrase for the index. */
export function describeGit({ refs_touched, index_touched }: TouchedGit): string[] {
  const refs = refs_touched.map((touched) => {
    const { ref, before, after } = touched;
    if (!after) return `delete ${nameOf(touched)}`;
    if (!before) return `restore ${nameOf(touched)}${ref === "refs/stash" ? "" : ` at ${shorten(after)}`}`;
    return `move ${nameOf(touched)} from ${shorten(before)} to ${shorten(after)}`;
  });
  const index = `restore the index for ${count(index_touched.length, "file")}`;
  return index_touched.length > 0 ? [...refs, index] : refs;
}

/** The same on one line, which is empty if nothing changes. */
export function summarizeGit(changes: GitChange[]): string {
  return someOf(describeGit(toTouchedGit(changes)));
}

/** Such as "branch main", "tag v1", "stash" or "HEAD". */
export function refName(ref: string): string {
  const kind = gitKindOf({ name: ref });
  return kind === "head" ? ref.replace("refs/", "") : `${kind} ${withoutPrefix({ name: ref })}`;
}

function nameOf({ ref, before, after }: TouchedRef): string {
  return ref === "refs/stash" ? `stash entry ${shorten(before ?? after ?? "")}` : refName(ref);
}

function shorten(target: string): string {
  return target.startsWith("refs/") ? withoutPrefix({ name: target }) : target.slice(0, 7);
}
