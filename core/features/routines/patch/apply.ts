import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { PalyraError } from "../../../base/errors.ts";
import { realLocation } from "../../../base/paths.ts";
import { oneLine, someOf } from "../../../base/text.ts";
import type { Services } from "../../../platform/services.ts";
import type { Store } from "../../../platform/store/store.ts";
import { isOver, isWorkOver } from "../../../schema/execution-status.ts";
import type { FilePreview } from "../../../schema/file-preview.ts";
import type { PatchResult } from "../../../schema/workspace/result.ts";
import { boundaryOf } from "../../../services/workspace/boundary.ts";
import { commit } from "../../../services/workspace/commit/commit.ts";
import { isTaken, withWorkspaceLock } from "../../../services/workspace/commit/lock.ts";
import { getPatch } from "../../../services/workspace/history/records.ts";
import { holdsChange, mergeFile } from "../../../services/workspace/merge.ts";
import { Draft } from "../../../services/workspace/plan/draft.ts";
import { changesNothing, type Plan } from "../../../services/workspace/plan/plan.ts";
import { toPreviews, toTouchedFiles } from "../../../services/workspace/plan/previews.ts";
import { openWorkspace } from "../../../services/workspace/recovery.ts";
import { type Change, kindOf, type Version } from "../../../services/workspace/version.ts";
import type { Workspace } from "../../../services/workspace/workspace.ts";
import { type ExecutionRow, getRow, notOverError, TO_REVIEW, updateRow } from "../executions/rows.ts";
import { getRoutine } from "../routines.ts";
import { STEPS_REMAIN } from "../steps/rows.ts";
import { loadFiles } from "./capture.ts";

const MAX_TITLE_LENGTH = 72;

/** For a patch whose changes the checkout has without Palyra having written them. */
const FOUND_APPLIED = { patch_status: "applied", patch_id: null, held_reason: null } as const;

/** The patch as the run made it, with the paths that it has in the user's checkout. */
export function previewPatch(services: Services, { id, workspace: root }: ExecutionRow): FilePreview[] {
  const changes = loadFiles(services.store, id).map((file) => ({ ...file, path: join(root, file.path) }));
  return toPreviews({ root, services }, { kind: "edit", title: "", root, changes, notes: [] });
}

export interface ApplyOptions {
  dry_run: boolean;
  /** Leave conflicts as markers in the files, where markers can express them all. */
  markers: boolean;
}

/** A file of a patch that does not merge. */
export interface FileConflict {
  path: string;
  why: string;
  /** The draft has it with conflict markers. Any other stays as the workspace has it. */
  isMarked: boolean;
}

/** Merges the patch into the checkout as that is now: all of it or nothing, as one patch that can be undone. */
export async function applyPatch(
  services: Services,
  { id, workspace: root }: ExecutionRow,
  { dry_run, markers }: ApplyOptions,
): Promise<PatchResult> {
  const { store } = services;
  const { workspace } = await openWorkspace(services, root);
  return withWorkspaceLock(workspace, undefined, async () => {
    const row = getRow(store, id);
    assertUnsettled(row);
    const { plan, conflicts } = await mergeChanges(workspace, loadFiles(store, id), titleOf(store, row));
    const refused = conflicts.filter(({ isMarked }) => !markers || !isMarked);
    if (refused.length > 0) {
      if (!dry_run) updateRow(store, id, { held_reason: describeConflicts(conflicts) });
      throw conflictError(row, refused);
    }
    const notes = conflicts.map(({ path }) => `Resolve the conflict markers in ${path}.`);
    const result = {
      id: null,
      patch_sha256: null,
      dry_run,
      rollback_performed: false,
      files_touched: toTouchedFiles(plan.root, plan.changes),
      notes: plan.changes.length > 0 ? notes : ["The checkout has all of these changes already."],
    };
    if (dry_run) return { ...result, diff: toPreviews(workspace, plan) };
    return { ...result, id: await commitFor(workspace, plan, [id]) };
  });
}

/** Writes a plan that applies the patches of these executions, and returns its id. Call it inside a turn. */
export async function commitFor(workspace: Workspace, plan: Plan, executionIds: string[]): Promise<string | null> {
  const { store } = workspace.services;
  const id = changesNothing(plan) ? null : randomUUID();
  store.transaction(() => {
    for (const each of executionIds) updateRow(store, each, id ? { patch_id: id } : FOUND_APPLIED);
  });
  return id && (await commit(workspace, { ...plan, id })).id;
}

/** It stays in the store, and can still be applied. */
export function discardPatch({ store }: Services, id: string): void {
  store.transaction(() => {
    const row = getRow(store, id);
    assertUnsettled(row);
    if (!isOver(row)) throw new PalyraError("precondition", STEPS_REMAIN);
    updateRow(store, id, { patch_status: "discarded", patch_id: null, held_reason: null });
  });
}

/**
 * Brings the states of patches up to date with the checkouts. One that a dead process was writing is finished or rolled
 * back, and a held one whose changes the user has since made in some other way no longer waits.
 */
export async function settleWaitingPatches(services: Services): Promise<void> {
  const { store } = services;
  const sql = `SELECT id, workspace, patch_id FROM executions WHERE ${TO_REVIEW}
    AND (held_reason IS NOT NULL OR patch_id IS NOT NULL)`;
  for (const { id, workspace: root, patch_id } of store.all<ExecutionRow>(sql)) {
    try {
      const patch = patch_id === null ? undefined : getPatch(store, patch_id);
      // A turn waits for whoever is writing, and starts by recovering what nobody is.
      if (patch?.status === "writing")
        await withWorkspaceLock({ root: patch.root, services }, undefined, async () => {});
      if (getRow(store, id).held_reason === null || isTaken(services, realLocation(root))) continue;
      if (!(await hasChanges((await openWorkspace(services, root)).workspace, loadFiles(store, id)))) continue;
      store.transaction(() => {
        if (getRow(store, id).held_reason !== null) updateRow(store, id, FOUND_APPLIED);
      });
    } catch (error) {
      // Its folder is gone, say. That is reported to whoever applies the patch.
      if (!(error instanceof PalyraError)) throw error;
    }
  }
}

/** The execution's patch, fitted to the files that `workspace` has. */
export async function planMerge(workspace: Workspace, executionId: string, title: string): Promise<Plan> {
  const { store } = workspace.services;
  const { plan, conflicts } = await mergeChanges(workspace, loadFiles(store, executionId), title);
  if (conflicts.length > 0) throw conflictError(getRow(store, executionId), conflicts);
  return plan;
}

/**
 * `changes`, whose paths are relative to the workspace, fitted to the files that it has, with conflicts left as markers.
 * `conflicts` has a sentence for each such file, which starts with its path.
 */
export async function mergeWithMarkers(
  workspace: Workspace,
  changes: Change[],
): Promise<{ plan: Plan; conflicts: string[] }> {
  const { plan, conflicts } = await mergeChanges(workspace, changes, "Merge a patch");
  const describe = ({ path, why, isMarked }: FileConflict): string =>
    isMarked ? `${path}: it has conflict markers` : `${path}: the patch's change is left out (${why})`;
  return { plan, conflicts: conflicts.map(describe) };
}

export async function conflictsOf(services: Services, row: ExecutionRow): Promise<string[]> {
  const { workspace } = await openWorkspace(services, row.workspace);
  const { conflicts } = await mergeChanges(workspace, loadFiles(services.store, row.id), "");
  return conflicts.map((conflict) => describeConflict(row, conflict));
}

export function describeConflicts(conflicts: FileConflict[], other = "the checkout"): string {
  return `It conflicts with ${other} in ${someOf(conflicts.map(({ path }) => path))}.`;
}

export function titleOf(store: Store, row: ExecutionRow): string {
  const { name, instructions } = getRoutine(store, row.routine_id);
  return row.task_id ? `Task: ${oneLine(instructions, MAX_TITLE_LENGTH)}` : `Routine: ${name}`;
}

export function assertUnsettled(row: ExecutionRow): void {
  const subject = row.task_id ? "That task" : "That execution";
  if (!isWorkOver(row)) throw notOverError(row);
  if (!row.patch_status) throw new PalyraError("precondition", `${subject} changed no file, so it has no patch.`);
  // One that was only found in the checkout has no patch to undo, and may have left the checkout since.
  if (row.patch_status === "applied" && row.patch_id !== null)
    throw new PalyraError("precondition", "Its patch is applied already.");
}

export async function mergeChanges(
  workspace: Workspace,
  changes: Change[],
  title: string,
): Promise<{ plan: Plan; conflicts: FileConflict[] }> {
  const draft = draftOf(workspace);
  const conflicts = await mergeInto(draft, changes);
  const plan: Plan = { kind: "edit", title, root: draft.disk.root, changes: draft.changes(), notes: [] };
  const isResolved = conflicts.length > 0 && (await hasChanges(workspace, changes));
  return isResolved ? { plan: { ...plan, changes: [] }, conflicts: [] } : { plan, conflicts };
}

export function draftOf(workspace: Workspace): Draft {
  return new Draft(workspace, boundaryOf(workspace), workspace.services.settings().patches.max_file_mib);
}

/** Merges `changes` with whatever the draft holds so far. */
export async function mergeInto(draft: Draft, changes: Change[]): Promise<FileConflict[]> {
  const conflicts: FileConflict[] = [];
  for (const { path, before, after } of changes) {
    const file = await draft.open(path, false);
    const result = mergeFile(before, after, unlessFolder(file.after));
    if ("conflict" in result) {
      conflicts.push({ path, why: result.conflict, isMarked: result.marked !== undefined });
      file.after = result.marked ?? file.after;
    } else if (result.merged || kindOf(file.after) !== "folder") file.after = result.merged;
  }
  return conflicts;
}

async function hasChanges(workspace: Workspace, changes: Change[]): Promise<boolean> {
  const draft = draftOf(workspace);
  for (const { path, before, after } of changes) {
    if (!holdsChange(before, after, unlessFolder((await draft.open(path, false)).before))) return false;
  }
  return true;
}

/** Whether a folder can make way for a file shows when the patch is arranged. */
export function unlessFolder(version: Version | null): Version | null {
  return kindOf(version) === "folder" ? null : version;
}

function describeConflict({ setup }: ExecutionRow, { path, why }: FileConflict): string {
  // The patch starts from what the setup left, so nobody can tell its changes from the user's.
  return `${path}: ${why}${setup ? " (or the setup made it differ)" : ""}`;
}

/** The commands that have the agent, or the user, fit a patch to the checkout. */
export function waysOutFor({ id, task_id }: ExecutionRow): { refit: string; withMarkers: string } {
  const [group, verb] = task_id ? ["tasks", "redo"] : ["routines", "continue"];
  const name = id.slice(0, 8);
  return { refit: `palyra ${group} ${verb} ${name}`, withMarkers: `palyra ${group} apply ${name} --markers` };
}

function conflictError(row: ExecutionRow, conflicts: FileConflict[]): PalyraError {
  const { refit, withMarkers } = waysOutFor(row);
  const lines = [
    "Nothing was changed, as the patch conflicts with the checkout.",
    ...conflicts.slice(0, 20).map((conflict) => describeConflict(row, conflict)),
    `To have the agent fit it in, run ${refit}.`,
  ];
  if (conflicts.every(({ isMarked }) => isMarked)) lines.push(`To resolve it yourself, run ${withMarkers}.`);
  return new PalyraError("precondition", lines.join("\n"));
}
