import { appendFileSync, mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { PalyraError } from "../../../base/errors.ts";
import { subtract } from "../../../base/subtract.ts";
import { toText } from "../../workspace/patch/lines.ts";
import { GitFiles, updateLocked, writeBytes } from "./files.ts";
import type { HostGit } from "./repository.ts";

export const STASH = "refs/stash";
export const OBJECT_ID = /^([\da-f]{40}|[\da-f]{64})$/;
/** What git-check-ref-format(1) forbids. */
const BAD_NAME = /[^!-~\x80-\uffff]|[~^:?*[\\]|\.\.|@\{|\/[./]|\.lock(\/|$)|[./]$/;
const LOG_ENTRY = /^[\da-f]{40,64} [\da-f]{40,64} [^\0]*> \d+ [+-]\d{4}(\t[^\0]*)?$/;

/** Each ref's file name in the common folder, with an object id or `ref: NAME`. */
export type Refs = Map<string, string>;

export interface RefChange {
  name: string;
  from: string | undefined;
  to: string | undefined;
  /** The entries that the command added to its reflog. */
  log: string[];
}

/** `gitDirs` are the worktrees' folders, relative to the common one. */
export function readRefs(files: GitFiles, gitDirs: string[]): Refs {
  const refs = packedRefs(files);
  const own = gitDirs.flatMap((gitDir) => [join(gitDir, "HEAD"), join(gitDir, "refs")]);
  for (const name of [...new Set(["refs", ...own])].flatMap((each) => files.files(each))) {
    if (!name.endsWith(".lock")) refs.set(name, files.read(name)?.trim() ?? "");
  }
  return refs;
}

function packedRefs(files: GitFiles): Refs {
  const lines = toText(files.read("packed-refs") ?? "").matchAll(/^([\da-f]+) (refs\/.+)$/gm);
  return new Map([...lines].map(([, id = "", name = ""]) => [name, id]));
}

function currentValue(commonDir: string, name: string): string | undefined {
  const files = new GitFiles(commonDir);
  return files.read(name)?.trim() ?? packedRefs(files).get(name);
}

/** The ref that a symbolic one names. */
export function targetOf(value: string | undefined): string | undefined {
  return value?.startsWith("ref: ") ? toText(value.slice(5)) : undefined;
}

function logOf(name: string): string {
  return name.replace(/^(worktrees\/[^/]+\/)?/, "$1logs/");
}

function readLog(files: GitFiles, name: string): string[] {
  return (files.read(logOf(name)) ?? "").split("\n").filter((line) => LOG_ENTRY.test(line));
}

/** The entries of `log` that `other` lacks. Dropping an entry rewrites the first id of the next, so that is left out. */
function entriesNotIn(log: string[], other: string[]): string[] {
  return subtract(log, other, (entry) => entry.slice(entry.indexOf(" ")));
}

export function idIn(logEntry: string): string {
  return logEntry.split(" ", 2)[1] ?? "";
}

export function messageIn(logEntry: string): string {
  return toText(/\t(.*)/s.exec(logEntry)?.[1] ?? "");
}

/** What a command did to the refs. Deletions come first, since a new name may need the place of an old one. */
export function refChanges(base: GitFiles, after: GitFiles, gitDirs: string[]): RefChange[] {
  const [before, now] = [readRefs(base, gitDirs), readRefs(after, gitDirs)];
  const changes = [...new Set([...before.keys(), ...now.keys()])].flatMap((name) => {
    const [from, to] = [before.get(name), now.get(name)];
    const hasSameLog = after.read(logOf(name)) === base.read(logOf(name));
    if (from === to && hasSameLog) return [];
    // Git removes the reflog with the ref, so something else has removed this file.
    if (to === undefined && after.isFile(logOf(name))) return [];
    return { name, from, to, log: entriesNotIn(readLog(after, name), readLog(base, name)) };
  });
  return changes.sort((a, b) => Number(a.to !== undefined) - Number(b.to !== undefined));
}

/** A replacement ref would make the user's git show other content than it has. */
export function isValid({ name, to }: RefChange): boolean {
  const isName = (text: string): boolean => !BAD_NAME.test(text) && !text.startsWith("refs/replace/");
  const target = targetOf(to);
  if (!isName(name)) return false;
  return target ? target.startsWith("refs/") && isName(target) : to === undefined || OBJECT_ID.test(to);
}

/** The objects that the repository must have, with all their history, before the change is saved. */
export function tipsOf({ name, to, log }: RefChange): string[] {
  const ids = [to ?? "", ...log.map(idIn)].filter((id) => OBJECT_ID.test(id) && /[^0]/.test(id));
  const needsCommit = /^refs\/(heads\/|stash$)|(^|\/)HEAD$/.test(name);
  return [...new Set(ids)].map((id) => (needsCommit ? `${id}^{commit}` : id));
}

/** Saves a change only if the ref is still where the command found it. Reflogs only grow. */
export async function saveRef(commonDir: string, git: HostGit, { name, from, to, log }: RefChange): Promise<void> {
  const assertUnmoved = (): void => {
    const current = currentValue(commonDir, name);
    if (from === to || current === from || current === to) return;
    throw new PalyraError("precondition", "it was changed outside the sandbox while the command ran");
  };
  if (to === undefined) {
    assertUnmoved();
    if (currentValue(commonDir, name) === undefined) return;
    if (name.startsWith("worktrees/")) return updateLocked(join(commonDir, name), () => null);
    // Git also takes it out of packed-refs.
    await git.text(["update-ref", "--no-deref", "-d", name, ...(from && !targetOf(from) ? [from] : [])]);
    return;
  }
  await updateLocked(join(commonDir, name), () => {
    assertUnmoved();
    const added = entriesNotIn(log, readLog(new GitFiles(commonDir), name));
    const logFile = join(commonDir, logOf(name));
    if (added.length > 0) {
      mkdirSync(dirname(logFile), { recursive: true });
      appendFileSync(logFile, `${added.join("\n")}\n`, "latin1");
    }
    return from === to ? undefined : `${to}\n`;
  });
}

/**
 * The stash is a list in a reflog, so entries that the user has made meanwhile can stay beside the command's.
 * Entries that `git reflog expire` removed stay too. It shows in HEAD's reflog, or in a stash without any entry.
 * Returns the commits of the entries that it added or dropped.
 */
export async function saveStash(
  commonDir: string,
  git: HostGit,
  base: GitFiles,
  after: GitFiles,
  change: RefChange,
): Promise<string[]> {
  const kept = readLog(after, STASH);
  const hasExpired =
    entriesNotIn(readLog(base, "HEAD"), readLog(after, "HEAD")).length > 0 ||
    (change.to !== undefined && kept.length === 0);
  const dropped = hasExpired ? [] : entriesNotIn(readLog(base, STASH), kept);
  let emptiedAt: string | undefined;
  await updateLocked(join(commonDir, STASH), () => {
    const current = readLog(new GitFiles(commonDir), STASH);
    const entries = [...entriesNotIn(current, dropped), ...entriesNotIn(change.log, current)];
    const ids = entries.map(idIn);
    if (entries.length === 0) return void (emptiedAt = currentValue(commonDir, STASH));
    const chained = entries.map((entry, at) => entry.replace(/^\w+/, (id) => ids[at - 1] ?? "0".repeat(id.length)));
    writeBytes(join(commonDir, logOf(STASH)), `${chained.join("\n")}\n`);
    return `${ids.at(-1)}\n`;
  });
  if (emptiedAt && change.to === undefined) await git.text(["update-ref", "-d", STASH, emptiedAt]);
  return [...dropped, ...change.log].map(idIn);
}

/** Keeps a commit from being pruned, and returns the name that it has now. */
export async function keepCommit(commonDir: string, id: string): Promise<string> {
  const name = `refs/palyra/unsaved/${id.slice(0, 12)}`;
  await updateLocked(join(commonDir, name), () => `${id}\n`);
  return name;
}
