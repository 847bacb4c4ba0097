import { contains } from "../../../base/paths.ts";
import type { OtherChange, RecordedChange } from "../history/records.ts";
import { foldersAbove } from "../plan/folders.ts";
import { type Change, kindOf, sameContent, sameState, type State } from "../version.ts";
import type { ConcurrentWrite } from "./concurrent-writes.ts";
import { type Effects, type EffectTarget, explains } from "./effects.ts";
import type { GitActivity } from "./git-activity.ts";

/** All that is known of who wrote in a workspace while a command ran. */
export interface Evidence {
  effects: Effects;
  git: GitActivity;
  /** What other runs' patches and commands have recorded meanwhile, by path, the earliest first. */
  recorded: Map<string, OtherChange[]>;
  /** What the commands of other runs, which have not ended yet, visibly write. */
  otherTargets: EffectTarget[];
  writes: Map<string, ConcurrentWrite>;
  /** Whether the workspace held that content before the command. */
  isKnown: (state: State) => boolean;
  /** Whether it happened after the command was cut short. */
  isLate: (change: Change<State>) => boolean;
}

/**
 * Sorts the differences between two snapshots. Somebody else's are left out. The command's own are `attributed`, and
 * the rest are kept without that mark, so that an undo asks about them.
 */
export function attribute(root: string, changes: Change<State>[], evidence: Evidence): RecordedChange[] {
  const isMixed = movesOthersWork(changes, evidence);
  const files = changes
    .filter((change) => !isFolderChange(change))
    .flatMap((file) => attributeFile(file, evidence) ?? [])
    .map((file) => (isMixed ? { ...file, attributed: false } : file));
  return withFolders(root, changes, files, (folder) => attributeFile(folder, evidence));
}

/** If a command read and removed a file that somebody else had just written, their work may be in any of its files. */
function movesOthersWork(changes: Change<State>[], { effects, git, writes, recorded }: Evidence): boolean {
  const read = new Set(effects.reads);
  const isOfGit = (path: string): boolean =>
    git.byOthers && git.touched(changes.find((change) => change.path === path) ?? { path, before: null, after: null });
  return effects.targets
    .filter(({ path, how }) => how === "remove" && read.has(path))
    .some(({ path }) => Boolean(writes.get(path)?.saved) || recorded.has(path) || isOfGit(path));
}

/**
 * Adds to `files` the changes of folders among `all`. A folder follows the files that changed in it, and `attributeEmpty`
 * decides where there are none.
 */
function withFolders(
  root: string,
  all: Change<State>[],
  files: RecordedChange[],
  attributeEmpty: (folder: Change<State>) => RecordedChange | undefined,
): RecordedChange[] {
  const parentsOf = (changes: Change<State>[]): Set<string> =>
    new Set(changes.flatMap(({ path }) => foldersAbove(root, path)));
  const parents = parentsOf(all);
  const empty = all.filter((change) => isFolderChange(change) && !parents.has(change.path));
  const leaves = [...files, ...empty.flatMap((folder) => attributeEmpty(folder) ?? [])];
  const [needed, own] = [parentsOf(leaves), parentsOf(leaves.filter(({ attributed }) => attributed))];
  const folders = all.filter((change) => isFolderChange(change) && needed.has(change.path));
  return [...leaves, ...folders.map((folder) => ({ ...folder, attributed: own.has(folder.path) }))];
}

function attributeFile(found: Change<State>, evidence: Evidence): RecordedChange | undefined {
  const { effects, git, otherTargets, writes, isKnown } = evidence;
  const { change, others } = withoutEdits(found, evidence.recorded.get(found.path) ?? []);
  if (sameState(change.before, change.after)) return undefined;

  const isLate = evidence.isLate(found);
  const isOfGit = git.wrote(change);
  const isOfOtherCommand = explains(otherTargets, change, isKnown);
  const isVisible = explains(effects.targets, change, isKnown) || (isOfGit && git.byCommand);
  if (isVisible) {
    const isOfGitToo = git.byOthers && (isOfGit || git.touched(change));
    const isShared = isLate || isOfOtherCommand || isOfGitToo || writes.has(change.path);
    return { ...change, attributed: !isShared && others.length === 0 };
  }

  const last = others.at(-1);
  const isRecorded =
    last !== undefined && sameState(last.after, change.after) && (last.attributed || !effects.isOpaque);
  // A script may have run that git operation, and then only the snapshot has the work that it discarded.
  const isOfOthersGit = isOfGit && (!effects.isOpaque || git.wasCommitted(change));
  const isOthers =
    isRecorded || isOfOtherCommand || isOfOthersGit || isSaved(change, writes) || (isLate && !effects.isOpaque);
  return isOthers ? undefined : { ...change, attributed: false };
}

/** Takes the edits that came before the command's change, or after it, out of `change`. Returns the others too. */
function withoutEdits(found: Change<State>, recorded: OtherChange[]): { change: Change<State>; others: OtherChange[] } {
  const change = { ...found };
  const others = [...recorded];
  for (let first = others[0]; first && isEdit(first) && sameContent(first.before, change.before); first = others[0]) {
    change.before = first.after;
    others.shift();
  }
  for (let last = others.at(-1); last && isEdit(last) && sameContent(last.after, change.after); last = others.at(-1)) {
    change.after = last.before;
    others.pop();
  }
  return { change, others };
}

/** A command's record spans all the time that it ran, so it cannot be placed before or after another. */
function isEdit({ kind }: OtherChange): boolean {
  return kind !== "command";
}

function isSaved({ path, before, after }: Change<State>, writes: Evidence["writes"]): boolean {
  if (!after) return [...writes].some(([deleted, { saved }]) => saved === "" && contains(deleted, path));
  const { saved, replaced } = writes.get(path) ?? {};
  return after.sha256 !== "" && saved === after.sha256 && (!replaced || replaced === before?.sha256);
}

function isFolderChange({ before, after }: Change<State>): boolean {
  return [before, after].every((side) => !side || kindOf(side) === "folder");
}
