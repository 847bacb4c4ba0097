import { resolve } from "node:path";
import { absolute, exists, type Listings, type RealPaths, statOf, UNKNOWN } from "../../base/disk.ts";
import { isInside } from "../../base/paths.ts";
import { isLikelySecret } from "../../base/secret-files.ts";
import { startOf } from "../../base/text.ts";
import type { CommandPart, GitCall, Redirection, Word } from "./part.ts";
import { type Tree, type TreeFilter, walkTree } from "./trees.ts";

const INPUT_STREAM = /^\/dev\/(null|stdin|fd\/63)$/;
export const OUTPUT_STREAM = /^\/dev\/(null|stdout|stderr)$/;
const MAX_SHOWN = 80;

/** What all parts of one analysis share. */
export interface Site {
  roots: string[];
  home: string;
  listings: Listings;
  realPaths: RealPaths;
  wordsLeft: number;
  reads: Map<string, string>;
  trees: Tree[];
  moved: Set<string>;
  gitCalls: GitCall[];
}

/** Text from the command, as it appears in a reason. */
export function shown(text: string): string {
  const short = text.length > MAX_SHOWN ? `${startOf(text, MAX_SHOWN)}…` : text;
  return `\`${short.replace(/\p{C}/gu, "?")}\``;
}

class Findings {
  readonly secrets = new Set<string>();
  readonly writes = new Set<string>();
  /** The first reason of each kind, from the gravest to the mildest. */
  readonly reasons: { unclear?: string; effect?: string; secret?: string; reach?: string } = {};
  matchable = true;
}

/** Gathers what one part does, and why it must ask. */
export class Inspection {
  readonly site: Site;
  readonly assignments: Word[] = [];
  readonly redirections: Redirection[] = [];
  readonly runs: Word[][] = [];
  /** Whether its input is certainly a pipe. */
  piped = false;
  readonly #cwd: string | undefined;
  readonly #found: Findings;

  constructor(site: Site, cwd: string | undefined, found = new Findings()) {
    this.site = site;
    this.#cwd = cwd;
    this.#found = found;
  }

  /** The same part, for paths that are relative to another folder. */
  within(folder: string): Inspection {
    return new Inspection(this.site, this.locate(folder), this.#found);
  }

  get onlyReads(): boolean {
    const { unclear, effect } = this.#found.reasons;
    return unclear === undefined && effect === undefined;
  }

  /** It may change something or run a program. */
  ask(reason: string): void {
    this.#found.reasons.effect ??= reason;
  }

  /** It changes nothing, but may see what it should not. */
  askToRead(reason: string): void {
    this.#found.reasons.reach ??= reason;
  }

  /** It cannot be understood. */
  giveUp(reason: string): void {
    this.#found.reasons.unclear ??= reason;
    this.#found.matchable = false;
  }

  /** It depends on something that a rule cannot name. That alone is no reason to ask. */
  barRules(): void {
    this.#found.matchable = false;
  }

  /** The path with links resolved, if it can be known. */
  locate(path: string): string | undefined {
    const full = absolute(this.#cwd, path);
    return full === undefined ? undefined : this.site.realPaths.of(full);
  }

  isInside(path: string): boolean {
    const real = this.locate(path);
    return real !== undefined && this.site.roots.some((root) => isInside(root, real));
  }

  /** It sees the name, the size or the entries of `path`, but not the contents. */
  look(path: string): void {
    if (INPUT_STREAM.test(path)) return;
    this.noteRead(path);
    if (this.isInside(path)) return;
    const where = this.locate(path) === undefined ? "in a folder known only when it runs" : "outside the workspace";
    this.askToRead(`It reads ${shown(path)}, which is ${where}.`);
  }

  read(path: string): void {
    this.look(path);
    this.noteSecret(path);
  }

  /** For the rules and guards on paths. That alone is no reason to ask. */
  noteRead(path: string): void {
    const full = absolute(this.#cwd, path);
    if (full !== undefined && !this.site.reads.has(full)) this.site.reads.set(full, this.site.realPaths.of(full));
  }

  /** The same for what `opens` accepts below `path`, if that is a folder. */
  noteTree(path: string, opens: TreeFilter, followsLinks = false): Tree | undefined {
    const real = this.locate(path);
    if (real === undefined || !statOf(real)?.isDirectory()) return undefined;
    const tree = { path, real, opens, followsLinks };
    this.site.trees.push(tree);
    return tree;
  }

  noteSecret(path: string): void {
    const real = this.locate(path);
    if (real !== undefined && statOf(real)?.isDirectory()) return;
    const secret = [real, resolve(this.#cwd ?? "", path)].find((end) => end !== undefined && isLikelySecret(end));
    if (secret !== undefined) this.#addSecret(secret, path);
  }

  /** Tells a path from mere text, such as `.key` or a commit message. */
  isPresent(word: string): boolean {
    const full = absolute(this.#cwd, word);
    return full !== undefined && exists(full);
  }

  /** It reads `path` and what `opens` accepts below it. False if the tree is too large to check. */
  readTree(path: string, opens: TreeFilter, { followsLinks = false } = {}): boolean {
    this.read(path);
    const tree = this.noteTree(path, opens, followsLinks);
    if (!tree || !this.isInside(path)) return true;
    return walkTree(tree, this.site.listings, {
      heeds: isLikelySecret,
      entersLink: (real) => this.isInside(real),
      visit: (entry, isLink) => {
        if (isLink) this.read(entry.path);
        else if (!entry.isFolder) this.#addSecret(entry.real, entry.path);
      },
    });
  }

  write(named: string): void {
    // Of `folder/$name`, the folder is known.
    const [path = ""] = named.split(UNKNOWN);
    if (path === "" || OUTPUT_STREAM.test(path)) return;
    this.ask(`It writes to ${shown(path)}.`);
    const full = absolute(this.#cwd, path);
    if (full === undefined) return this.giveUp(`It writes to ${shown(path)}, in a folder known only when it runs.`);
    this.#found.writes.add(resolve(full)).add(this.site.realPaths.of(full));
  }

  /** Takes on what a script inside this part does. */
  include(inner: CommandPart): void {
    this.runs.push(...inner.runs);
    for (const secret of inner.secrets) this.#addSecret(secret, secret);
    for (const path of inner.writes) this.#found.writes.add(path);
  }

  toPart(text: string, words: Word[] = []): CommandPart {
    const { unclear, effect, secret, reach } = this.#found.reasons;
    const reason = unclear ?? effect ?? secret ?? reach;
    return {
      text,
      words,
      assignments: this.assignments,
      redirections: this.redirections,
      readOnly: reason === undefined,
      onlyReads: this.onlyReads,
      ...(reason !== undefined && { reason }),
      matchable: this.#found.matchable,
      secrets: [...this.#found.secrets],
      writes: [...this.#found.writes],
      runs: this.runs,
      home: this.site.home,
    };
  }

  #addSecret(secret: string, named: string): void {
    this.#found.secrets.add(secret);
    this.#found.reasons.secret ??= `It reads ${shown(named)}, which is likely a secret.`;
  }
}
