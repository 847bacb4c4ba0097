import { isDeepStrictEqual } from "node:util";
import type { Change } from "../../../services/workspace/version.ts";
import { findPatch, loadFiles, storePatch } from "../patch/capture.ts";
import { isFolder } from "../../../base/project.ts";
import { PalyraError, toFailure } from "../../../base/errors.ts";
import type { OperationContext } from "../../../platform/operation.ts";
import type { Services } from "../../../platform/services.ts";
import { isOver } from "../../../schema/execution-status.ts";
import { sendCancel } from "../../../services/sessions/runs/inputs.ts";
import { assertIdle, isBusy, liveRunsIn, recoverRuns } from "../../../services/sessions/runs/ownership.ts";
import { assertNoRoutines, getSession, moveSession, sessionById } from "../../../services/sessions/sessions.ts";
import { recoverExecutions } from "../executions/execute.ts";
import { addNote, borrowerOf, type ExecutionRow, getRow, updateRow } from "../executions/rows.ts";
import { getRoutine, writeTask } from "../routines.ts";
import { definitionOf } from "../save.ts";
import { type BorrowedClone, borrowClone, returnClone, saveChanges } from "./borrowed.ts";

const UNTITLED = "A chat in a worktree";

/** Takes a session back into its worktree, or else into a new clone of `source`, as once its changes have been applied. */
export async function enterWorktree(
  context: OperationContext,
  sessionId: string,
  source: string,
): Promise<BorrowedClone> {
  const { store } = context;
  await recoverExecutions(context);
  const session = getSession(store, sessionId);
  assertNoRoutines(session);
  assertIdle(store, sessionId);
  const earlier = reopen(context, session.cwd);
  if (earlier) return earlier;
  const cloning = { services: context, signal: new AbortController().signal, notify: context.caller.notify };
  const clone = await borrowClone(cloning, source, "worktree", { title: UNTITLED, prompt: UNTITLED });
  moveSession(store, sessionId, clone.cwd);
  return clone;
}

function reopen({ store, owners }: Services, cwd: string): BorrowedClone | undefined {
  return store.transaction(() => {
    const row = store.get<ExecutionRow>("SELECT * FROM executions WHERE cwd = ? AND clone IS NOT NULL", cwd);
    if (!row || !holdsWork(row)) return undefined;
    if (row.status === "running" && row.owner !== owners.self()) {
      throw new PalyraError(
        "precondition",
        "That session's worktree is open in another terminal. Leave it there first.",
      );
    }
    const running = { status: "running", owner: owners.self(), reason: null, finished_at: null } as const;
    updateRow(store, row.id, { ...running, notes: "[]" });
    return { id: row.id, cwd };
  });
}

function holdsWork(row: ExecutionRow): row is ExecutionRow & BorrowedClone {
  const isSettled = row.patch_status === "applied" || row.patch_status === "discarded";
  return borrowerOf(row) === "worktree" && !isSettled && row.clone !== null && row.cwd !== null && isFolder(row.cwd);
}

/** Stores the worktree's changes for a review. Returns false if there were none, so that it is gone. */
export async function leaveWorktree(services: Services, id: string, sessionId: string): Promise<boolean> {
  const { store } = services;
  const row = getRow(store, id);
  if (row.owner !== services.owners.self()) throw new PalyraError("precondition", "That worktree is not open here.");
  if (holdsWork(row)) {
    await cancelRunsIn(services, row.cwd);
    await saveChanges(services, row);
  }
  const title = sessionById(store, sessionId)?.title;
  if (title)
    writeTask(services, id, { ...definitionOf(getRoutine(store, id)), name: title, instructions: title }, "worktree");
  return returnClone(services, id, { status: "completed", reason: null });
}

async function cancelRunsIn(services: Services, cwd: string): Promise<void> {
  const { store } = services;
  recoverRuns(services);
  for (const { runId, sessionId } of liveRunsIn(store, cwd)) {
    if (!isBusy(store, sessionId)) continue;
    sendCancel(store, runId);
    await store.until(sessionId, () => !isBusy(store, sessionId) || undefined, new AbortController().signal);
  }
}

/** Brings a worktree's patch up to date, since the user may have gone on there with other tools. It skips any other task. */
export async function refreshWorktree(services: Services, row: ExecutionRow): Promise<void> {
  const { store } = services;
  if (!isOver(row) || !holdsWork(row)) return;
  const patch = await findPatch(services, row.cwd, null).catch((error: unknown) =>
    addNote(store, row.id, toFailure(error).message),
  );
  if (!patch || isDeepStrictEqual(summaryOf(patch.files), summaryOf(loadFiles(store, row.id)))) return;
  store.transaction(() => {
    if (getRow(store, row.id).patch_status === row.patch_status) storePatch(store, row.id, patch);
  });
}

function summaryOf(changes: Change[]): Map<string, unknown> {
  return new Map(changes.map(({ path, after }) => [path, after && [after.mode, after.content]]));
}
