import { PalyraError } from "../../../base/errors.ts";
import { someOf } from "../../../base/text.ts";
import { toTouchedGit } from "../../../schema/workspace/git-change.ts";
import type { DoubtOptions, Gap, UndoOptions, UndoResult } from "../../../schema/workspace/result.ts";
import { describeGaps } from "../../../schema/workspace/wording.ts";
import { checkIgnoredFolders } from "../checkpoints/gaps.ts";
import { commit } from "../commit/commit.ts";
import { withWorkspaceLock } from "../commit/lock.ts";
import { changesNothing } from "../plan/plan.ts";
import { toPreviews, toTouchedFiles } from "../plan/previews.ts";
import type { Workspace } from "../workspace.ts";
import { markPartlyUndone, markUndone, type PatchRecord } from "./records.ts";
import { planUndo, type UndoPlan } from "./undo-plan.ts";

export interface UndoRequest extends UndoOptions {
  /** The caller has more to take back, so it is no failure if these patches hold nothing that can be. */
  isPart?: boolean;
}

/** Undoes what `select` picks once it is this process's turn. It cannot ask, so it refuses what would need a question. */
export async function undo(workspace: Workspace, select: () => PatchRecord[], how: UndoRequest): Promise<UndoResult> {
  const { dry_run } = how;
  await checkIgnoredFolders(workspace);
  return withWorkspaceLock(workspace, undefined, async () => {
    const plan = await planUndo(workspace, select(), how.all);
    assertNoDoubts([plan], how);
    const not_undone = notUndone(plan);
    if (changesNothing(plan) && not_undone.length > 0 && !how.skip_changed && !how.isPart) {
      const wayOut = "To pass over it and reach earlier changes, add --skip-changed.";
      throw new PalyraError("precondition", `Cannot undo ${describeGaps(not_undone).join("; ")}. ${wayOut}`);
    }
    const result = {
      id: null,
      patch_sha256: null,
      dry_run,
      rollback_performed: false,
      files_touched: toTouchedFiles(plan.root, plan.changes),
      ...toTouchedGit(plan.git),
      notes: plan.notes,
      skipped: [...plan.conflicts, ...plan.unsure],
      not_undone,
    };
    if (dry_run) return { ...result, diff: toPreviews(workspace, plan) };
    const id = changesNothing(plan) ? null : (await commit(workspace, plan)).id;
    settle(workspace, plan, not_undone);
    return { ...result, id };
  });
}

/** Refuses an undo that would leave files or refs out, unless the user has said so. */
export function assertNoDoubts(plans: UndoPlan[], { skip_changed }: DoubtOptions): void {
  const [conflicts, unsure] = [plans.flatMap((plan) => plan.conflicts), plans.flatMap(unsureOf)];
  const inGit = plans.flatMap((plan) => plan.gitConflicts);
  if (skip_changed || !plans.some(hasDoubts)) return;
  const lines = [
    "Nothing was undone.",
    conflicts.length > 0 && `Undoing would lose a later change to ${someOf(conflicts)}.`,
    inGit.length > 0 && `Undo must leave ${describeGaps(inGit).join("; ")}.`,
    unsure.length > 0 && `${unsureCause(plans)} To undo that too, add --all.`,
    "To leave those as they are and undo the rest, add --skip-changed.",
  ];
  throw new PalyraError("precondition", lines.filter(Boolean).join(" "));
}

export function hasDoubts(plan: UndoPlan): boolean {
  return plan.conflicts.length + plan.gitConflicts.length + unsureOf(plan).length > 0;
}

/** The files and refs that somebody else may have changed. */
export function unsureOf({ unsure, gitUnsure }: UndoPlan): string[] {
  return [...gitUnsure, ...unsure];
}

export function unsureCause(plans: UndoPlan[]): string {
  const names = someOf(plans.flatMap(unsureOf));
  const cause = `${names} changed while a command ran, and Palyra cannot tell whether the command or somebody else did it.`;
  const lost = describeGaps(plans.flatMap(({ uncovered }) => uncovered)).join("; ");
  return lost ? `${cause} Check that nothing there is the last copy of what undo cannot restore: ${lost}.` : cause;
}

/** All that `plan` leaves as it is. */
export function notUndone(plan: UndoPlan): Gap[] {
  const { conflicts, gitConflicts, uncovered } = plan;
  return [
    ...gitConflicts,
    ...conflicts.map((what) => ({ what, why: "undoing it would lose a later change" })),
    ...unsureOf(plan).map((what) => ({ what, why: "somebody else may have made this change" })),
    ...uncovered,
  ];
}

/** Marks the plan's patches as dealt with, also where it wrote nothing, so that the next undo goes further back. */
export function settle({ services: { store } }: Workspace, plan: UndoPlan, left: Gap[]): void {
  store.transaction(() => {
    markUndone(store, plan.undoes);
    markPartlyUndone(store, plan.undoes, left.length > 0);
  });
}
