import { join } from "node:path";
import { PalyraError } from "../../../base/errors.ts";
import type { Services } from "../../../platform/services.ts";
import { isOver } from "../../../schema/execution-status.ts";
import type { FilePreview } from "../../../schema/file-preview.ts";
import type { PatchResult } from "../../../schema/workspace/result.ts";
import { boundaryOf } from "../../../services/workspace/boundary.ts";
import { commit } from "../../../services/workspace/commit/commit.ts";
import { withWorkspaceLock } from "../../../services/workspace/commit/lock.ts";
import { getPatch } from "../../../services/workspace/history/records.ts";
import { mergeFile } from "../../../services/workspace/merge.ts";
import { Draft } from "../../../services/workspace/plan/draft.ts";
import type { Plan } from "../../../services/workspace/plan/plan.ts";
import { toPreviews, toTouchedFiles } from "../../../services/workspace/plan/previews.ts";
import { openWorkspace } from "../../../services/workspace/recovery.ts";
import { kindOf } from "../../../services/workspace/version.ts";
import type { Workspace } from "../../../services/workspace/workspace.ts";
import { type ExecutionRow, getRow, updateRow } from "../executions/rows.ts";
import { getRoutine } from "../routines.ts";
import { loadFiles } from "./capture.ts";

/** The patch as the run made it, with the paths that it has in the user's checkout. */
export function previewPatch(services: Services, { id, workspace: root }: ExecutionRow): FilePreview[] {
  const changes = loadFiles(services.store, id).map((file) => ({ ...file, path: join(root, file.path) }));
  return toPreviews({ root, services }, { kind: "edit", title: "", root, changes, notes: [] });
}

/** Merges the patch into the checkout as that is now: all of it or nothing, as one patch that can be undone. */
export async function applyPatch(
  services: Services,
  { id, workspace: root }: ExecutionRow,
  dryRun: boolean,
): Promise<PatchResult> {
  const { store } = services;
  const { workspace } = await openWorkspace(services, root);
  return withWorkspaceLock(workspace, undefined, async () => {
    const row = getRow(store, id);
    assertUnsettled(services, row);
    const plan = await planMerge(workspace, id, `Routine: ${getRoutine(store, row.routine_id).name}`);
    const result = {
      id: null,
      patch_sha256: null,
      dry_run: dryRun,
      rollback_performed: false,
      files_touched: toTouchedFiles(plan.root, plan.changes),
      notes: plan.changes.length > 0 ? [] : ["The checkout has all of these changes already."],
    };
    if (dryRun) return { ...result, diff: toPreviews(workspace, plan) };
    const patchId = plan.changes.length > 0 ? (await commit(workspace, plan)).id : null;
    updateRow(store, id, { patch_status: "applied", patch_id: patchId });
    return { ...result, id: patchId };
  });
}

/** It stays in the store, and can still be applied. */
export function discardPatch(services: Services, id: string): void {
  const { store } = services;
  store.transaction(() => {
    assertUnsettled(services, getRow(store, id));
    updateRow(store, id, { patch_status: "discarded", patch_id: null });
  });
}

/** The execution's patch, fitted to the files that `workspace` has. */
export async function planMerge(workspace: Workspace, executionId: string, title: string): Promise<Plan> {
  const { draft, conflicts } = await merge(workspace, executionId);
  if (conflicts.length === 0)
    return { kind: "edit", title, root: draft.disk.root, changes: draft.changes(), notes: [] };
  const wayOut = `To have the agent fit it in, run palyra routines continue ${executionId.slice(0, 8)}.`;
  const lines = ["Nothing was changed, as the patch conflicts with the checkout.", ...conflicts.slice(0, 20), wayOut];
  throw new PalyraError("precondition", lines.join("\n"));
}

export async function conflictsOf(services: Services, { id, workspace: root }: ExecutionRow): Promise<string[]> {
  return (await merge((await openWorkspace(services, root)).workspace, id)).conflicts;
}

async function merge(workspace: Workspace, executionId: string): Promise<{ draft: Draft; conflicts: string[] }> {
  const { store } = workspace.services;
  const draft = new Draft(workspace, boundaryOf(workspace), workspace.services.settings().patches.max_file_mib);
  // The patch starts from what the setup left, so nobody can tell its changes from the user's.
  const aside = getRow(store, executionId).setup ? " (or the setup made it differ)" : "";
  const conflicts: string[] = [];
  for (const { path, before, after } of loadFiles(store, executionId)) {
    const file = await draft.open(path, false);
    // Whether a folder can make way for a file shows when the patch is arranged.
    const result = mergeFile(before, after, kindOf(file.before) === "folder" ? null : file.before);
    if ("conflict" in result) conflicts.push(`${path}: ${result.conflict}${aside}`);
    else if (result.merged || kindOf(file.before) !== "folder") file.after = result.merged;
  }
  return { draft, conflicts };
}

function assertUnsettled({ store }: Services, row: ExecutionRow): void {
  if (!isOver(row)) throw new PalyraError("precondition", `That execution is ${row.status}. Wait for it to end.`);
  if (!row.patch_status) throw new PalyraError("precondition", "That execution changed no file, so it has no patch.");
  const wasUndone = row.patch_id !== null && getPatch(store, row.patch_id)?.status === "undone";
  if (row.patch_status === "applied" && !wasUndone)
    throw new PalyraError("precondition", "Its patch is applied already.");
}
