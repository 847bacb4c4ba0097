import { PalyraError } from "../../errors.ts";
import type { Store } from "../../store/store.ts";
import { count, someOf } from "../../wording.ts";
import { viewFile } from "../buffers/view.ts";
import { commit } from "../commit/commit.ts";
import { restore, type Reversal, stateBefore } from "../commit/revert.ts";
import { inTurn } from "../commit/turn.ts";
import { Disk } from "../disk.ts";
import { realLocation } from "../paths.ts";
import { toTouchedFiles } from "../plan/items.ts";
import type { Plan } from "../plan/plan.ts";
import { toPreviews } from "../plan/previews.ts";
import type { UndoOptions, UndoResult } from "../result.ts";
import { type Change, sameContent, type State } from "../version.ts";
import type { Workspace } from "../workspace.ts";
import { changesOf, markUndone, type PatchRecord } from "./records.ts";

export interface UndoPlan extends Plan {
  undoes: string[];
  /** The files that have changed since, and that the plan leaves alone. */
  skipped: string[];
}

/** What takes back `patches`, given the latest first. Call it inside a turn. */
export async function planUndo(workspace: Workspace, patches: PatchRecord[]): Promise<UndoPlan> {
  const { store } = workspace.services;
  const disk = new Disk(realLocation(workspace.root));
  const steps = stepsByPath(store, patches);
  const recorded = [...steps.values()].flat();
  const movedTo = new Map(recorded.map(({ movedFrom, path }) => [movedFrom, path]));
  const reversals: Reversal[] = [];
  const changed: string[] = [];
  for (const [path, ownSteps] of steps) {
    const { version: current, buffer } = await viewFile(workspace, disk, path);
    const wanted = buffer?.standing === "conflict" ? undefined : walkBack(current, ownSteps);
    if (wanted === undefined) changed.push(path);
    else reversals.push({ path, current, wanted, movedFrom: movedTo.get(path) });
  }
  keepModesOfMoved(reversals, steps);
  const { changes, left } = restore(store, disk, { recorded, reversals, changed });
  const skipped = left.map((path) => disk.name(path));
  const title = titleFor(patches);
  return { kind: "undo", title, undoes: patches.map(({ id }) => id), root: disk.root, changes, notes: [], skipped };
}

/** Undoes what `select` picks once it is this process's turn. */
export function undo(
  workspace: Workspace,
  select: () => PatchRecord[],
  { dry_run, skip_changed }: UndoOptions,
): Promise<UndoResult> {
  return inTurn(workspace, undefined, async () => {
    const plan = await planUndo(workspace, select());
    const { skipped } = plan;
    if (skipped.length > 0 && !skip_changed) {
      const wayOut = "To undo the other files and keep those changes, add --skip-changed.";
      throw new PalyraError("precondition", `Nothing was undone, as ${changedSince(skipped)}. ${wayOut}`);
    }
    const files_touched = toTouchedFiles(plan.root, plan.changes);
    const result = {
      id: null,
      patch_sha256: null,
      dry_run,
      rollback_performed: false,
      files_touched,
      notes: [],
      skipped,
    };
    if (dry_run) return { ...result, diff: toPreviews(workspace, plan) };
    if (plan.changes.length > 0) return { ...result, id: (await commit(workspace, plan)).id };
    passOver(workspace, plan);
    return result;
  });
}

/** Marks as undone the patches of which nothing is left to undo, so that the next undo goes further back. */
export function passOver({ services: { store } }: Workspace, plan: UndoPlan): void {
  store.transaction(() => markUndone(store, plan.undoes));
}

export function changedSince(names: string[]): string {
  return `${someOf(names)} ${names.length === 1 ? "has" : "have"} been changed since`;
}

function titleFor(patches: PatchRecord[]): string {
  const [patch] = patches;
  if (!patch || patches.length > 1) return `Undo: ${count(patches.length, "change")}`;
  const verb = patch.kind === "undo" && patch.title.startsWith("Undo: ") ? "Redo" : "Undo";
  return `${verb}: ${patch.kind === "undo" ? patch.title.slice("Undo: ".length) : patch.title}`;
}

function stepsByPath(store: Store, patches: PatchRecord[]): Map<string, Change<State>[]> {
  const steps = new Map<string, Change<State>[]>();
  for (const patch of patches) {
    for (const change of changesOf(store, patch)) {
      const ownSteps = steps.get(change.path) ?? [];
      ownSteps.push(change);
      steps.set(change.path, ownSteps);
    }
  }
  return steps;
}

/** A mode that the user gave a moved file goes back with it. */
function keepModesOfMoved(reversals: Reversal[], steps: Map<string, Change<State>[]>): void {
  const currentAt = new Map(reversals.map(({ path, current }) => [path, current]));
  for (const reversal of reversals) {
    const { movedFrom, wanted } = reversal;
    const last = movedFrom && steps.get(movedFrom)?.[0];
    if (last && last.after)
      reversal.wanted = stateBefore({ ...last, before: wanted }, currentAt.get(last.path) ?? null);
  }
}

/** The state before all of `steps`. Undefined if that would lose a change made after one of them, or between two. */
function walkBack(current: State | null, steps: Change<State>[]): State | null | undefined {
  let state = current;
  for (const [index, step] of steps.entries()) {
    if (sameContent(state, step.after)) state = stateBefore(step, state);
    else if (!steps.slice(index).some(({ before }) => sameContent(state, before))) return undefined;
  }
  return state;
}
