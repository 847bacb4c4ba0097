import { realLocation } from "../../../base/paths.ts";
import { count } from "../../../base/text.ts";
import type { Store } from "../../../platform/store/store.ts";
import type { GitChange } from "../../../schema/workspace/git-change.ts";
import type { Gap } from "../../../schema/workspace/result.ts";
import { viewFile } from "../buffers/view.ts";
import { spareDerived, withNewContent } from "../checkpoints/command-patch.ts";
import { restore, type Reversal, stateBefore } from "../commit/revert.ts";
import { Disk } from "../disk.ts";
import { mergeFile } from "../merge.ts";
import type { Plan } from "../plan/plan.ts";
import { toItems } from "../plan/previews.ts";
import { kindOf, sameContent, type State, type Version } from "../version.ts";
import { contextWithoutRun, type Workspace } from "../workspace.ts";
import { findVersion } from "./contents.ts";
import { emptyGitPlan, keepStashEntries, planGitUndo } from "./git-undo-plan.ts";
import { undoneParts } from "./queries.ts";
import {
  changesOf,
  gapsOf,
  gitChangesOf,
  type PatchRecord,
  type RecordedChange,
  sourcesOf,
  undoneBy,
} from "./records.ts";

export interface UndoPlan extends Plan {
  undoes: string[];
  git: GitChange[];
  /** The files that the plan leaves, since undoing them would lose a later change. */
  conflicts: string[];
  /** The files that it leaves, since somebody else may have made their change. */
  unsure: string[];
  /** The same two for refs and index entries. */
  gitConflicts: Gap[];
  gitUnsure: string[];
  /** What the patches did that no plan can take back. */
  uncovered: Gap[];
}

interface Steps {
  /** By path, the latest first. */
  steps: Map<string, RecordedChange[]>;
  /** Those of each patch, the latest first. */
  gitSteps: GitChange[][];
  gaps: Gap[];
  /** For a file that a command read and removed, the files that may hold its content now. */
  madeFrom: Map<string, string[]>;
}

/** What takes back `patches`, given the latest first. With `all`, that includes unsure files. Call it inside a turn. */
export async function planUndo(workspace: Workspace, patches: PatchRecord[], all: boolean): Promise<UndoPlan> {
  const { store } = workspace.services;
  const disk = new Disk(realLocation(workspace.root));
  const { steps, gitSteps, gaps, madeFrom } = await gatherSteps(store, disk.root, patches);
  const hasGit = gitSteps.some((changes) => changes.length > 0);
  const gitPlan = hasGit ? await planGitUndo(contextWithoutRun(workspace), disk.root, gitSteps, all) : emptyGitPlan();
  const staysWithHead = new Set(gitPlan.checkedOut.conflicts);
  const isUnsureWithHead = new Set(gitPlan.checkedOut.unsure);
  const recorded = [...steps.values()].flat();
  const movedTo = new Map(recorded.map(({ movedFrom, path }) => [movedFrom, path]));
  const reversals: Reversal[] = [];
  const changed: string[] = [];
  for (const [path, ownSteps] of steps) {
    const { version: current, buffer } = await viewFile(workspace, disk, path);
    const wanted = buffer?.standing === "conflict" ? undefined : walkBack(store, current, ownSteps);
    if (wanted === undefined || (staysWithHead.has(path) && !sameContent(current, wanted))) changed.push(path);
    else reversals.push({ path, current, wanted, movedFrom: movedTo.get(path) });
  }
  keepModesOfMoved(reversals, steps);

  // Leaving one file can mean leaving another, such as the one that it was moved to.
  const allBut = (paths: string[]): ReturnType<typeof restore> => {
    const derived = paths.flatMap((path) => madeFrom.get(path) ?? []);
    return restore(store, disk, { recorded, reversals, changed: [...paths, ...derived] });
  };
  const whole = allBut(changed);
  const isUnsure = (path: string): boolean =>
    isUnsureWithHead.has(path) || (!all && (steps.get(path) ?? []).some(({ attributed }) => !attributed));
  const held = whole.changes.map(({ path }) => path).filter(isUnsure);
  const sure = held.length > 0 ? allBut([...changed, ...held]) : whole;
  const planned = new Set(sure.changes.map(({ path }) => path));
  const unsure = toItems(disk.root, whole.changes).filter(({ parts }) => parts.some(({ path }) => !planned.has(path)));
  const git = keepStashEntries(gitPlan, { conflicts: whole.left, unsure });
  return {
    kind: "undo",
    title: titleFor(patches),
    undoes: patches.map(({ id }) => id),
    root: disk.root,
    changes: sure.changes,
    git: git.changes,
    notes: git.notes,
    conflicts: whole.left.map((path) => disk.name(path)),
    unsure: unsure.map(({ path }) => disk.name(path)),
    gitConflicts: git.conflicts,
    gitUnsure: git.unsure,
    uncovered: [...patches.toReversed().flatMap(gapsOf), ...gaps],
  };
}

function titleFor(patches: PatchRecord[]): string {
  const [patch] = patches;
  const isRedo = patches.every(({ kind, title }) => kind === "undo" && !title.startsWith("Redo: "));
  const verb = isRedo ? "Redo" : "Undo";
  if (!patch || patches.length > 1) return `${verb}: ${count(patches.length, "change")}`;
  return `${verb}: ${patch.kind === "undo" ? patch.title.replace(/^(Undo|Redo): /, "") : patch.title}`;
}

/**
 * The changes to take back. It leaves out what an undo has taken back already, since the same change may have
 * been made again on purpose, and so also the undos of these very patches.
 */
async function gatherSteps(store: Store, root: string, patches: PatchRecord[]): Promise<Steps> {
  const ids = new Set(patches.map(({ id }) => id));
  const effective = patches.filter((patch) => patch.kind !== "undo" || !undoneBy(patch).every((id) => ids.has(id)));
  const undone = undoneParts(store, effective);
  const recorded = await Promise.all(effective.map((patch) => attributedChanges(store, patch)));
  const paths = new Set(recorded.flat().map(({ path }) => path));
  const steps = new Map<string, RecordedChange[]>();
  const gaps: Gap[] = [];
  const madeFrom = new Map<string, string[]>();
  for (const [index, patch] of effective.entries()) {
    const remaining = (recorded[index] ?? []).filter(({ path }) => !undone.get(patch.id)?.has(path));
    const spared = spareDerived(root, remaining, sourcesOf(patch), (path) => paths.has(path));
    gaps.push(...spared.gaps);
    const made = withNewContent(spared.changes).map(({ path }) => path);
    for (const { path } of sourcesOf(patch)) madeFrom.set(path, [...(madeFrom.get(path) ?? []), ...made]);
    for (const change of spared.changes) steps.set(change.path, [...(steps.get(change.path) ?? []), change]);
  }
  const gitSteps = effective.map((patch) =>
    gitChangesOf(store, patch).filter(({ name }) => !undone.get(patch.id)?.has(name)),
  );
  return { steps, gitSteps, gaps, madeFrom };
}

/** Of a command in store format 4, the only evidence is its text, which is the patch's title. */
async function attributedChanges(store: Store, patch: PatchRecord): Promise<RecordedChange[]> {
  const changes = changesOf(store, patch);
  if (changes.every(({ attributed }) => attributed !== undefined)) return changes;
  const { effectsOfCommand, explains } = await import("../checkpoints/effects.ts");
  const { targets } = effectsOfCommand(patch.title, patch.root, [patch.root]);
  const isKnown = ({ sha256 }: State): boolean => changes.some(({ before }) => before?.sha256 === sha256);
  return changes.map((change) => ({ ...change, attributed: explains(targets, change, isKnown) }));
}

/** A mode that the user gave a moved file goes back with it. */
function keepModesOfMoved(reversals: Reversal[], steps: Map<string, RecordedChange[]>): void {
  const currentAt = new Map(reversals.map(({ path, current }) => [path, current]));
  for (const reversal of reversals) {
    const { movedFrom, wanted } = reversal;
    const last = movedFrom && steps.get(movedFrom)?.[0];
    if (last && last.after)
      reversal.wanted = stateBefore({ ...last, before: wanted }, currentAt.get(last.path) ?? null);
  }
}

/** The file without `steps`, but with what others changed between them or since. Undefined if those conflict. */
function walkBack(store: Store, current: Version | null, steps: RecordedChange[]): State | null | undefined {
  let state: State | null | undefined = current;
  for (const [index, step] of steps.entries()) {
    const now: State | null = state;
    if (sameContent(now, step.after)) state = stateBefore(step, now);
    else if (!steps.slice(index).some(({ before }) => sameContent(now, before))) state = mergeBack(store, now, step);
    if (state === undefined) break;
  }
  return state;
}

function mergeBack(store: Store, state: State | null, { before, after }: RecordedChange): Version | undefined {
  const [base, theirs, ours] = [after, before, state].map((side) =>
    side && kindOf(side) === "file" ? findVersion(store, side) : undefined,
  );
  const result = base && theirs && ours && mergeFile(base, theirs, ours);
  return result && "merged" in result ? (result.merged ?? undefined) : undefined;
}
