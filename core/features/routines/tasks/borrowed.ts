import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { timestamp } from "../../../base/clock.ts";
import { toFailure } from "../../../base/errors.ts";
import { originalOf } from "../../../base/project-folders.ts";
import { excerpt } from "../../../base/text.ts";
import type { Services } from "../../../platform/services.ts";
import { projectSettings } from "../../../services/settings/project.ts";
import { captureBase, type CloneContext } from "../../../services/workspace/clones/base.ts";
import { makeClone } from "../../../services/workspace/clones/clone.ts";
import { clonesFolder, removeFolder } from "../../../services/workspace/clones/folders.ts";
import { askGit } from "../../../services/workspace/clones/git.ts";
import { pruneClones } from "../clone/prune.ts";
import { enqueue } from "../executions/enqueue.ts";
import { recoverExecutions } from "../executions/execute.ts";
import { addNote, type Borrower, type ExecutionRow, getRow, updateRow } from "../executions/rows.ts";
import { capturePatch, forgetBaseline, takeBaseline } from "../patch/capture.ts";
import { DEFAULTS, type Definition } from "../routine.ts";
import { getRoutine, writeTask } from "../routines.ts";

// A chat or a subagent that works in a clone is recorded as a task with no run of its own. So its changes outlive a
// crash, the commands for tasks can review and apply them, and its clone is pruned like any other.

const TITLE_LENGTH = 80;

export interface BorrowedClone {
  /** The task's. */
  id: string;
  cwd: string;
}

/** Clones the folder `source` as it is now. The task runs, and is this process's, until the clone is returned. */
export async function borrowClone(
  context: CloneContext,
  source: string,
  borrower: Borrower,
  { title, prompt }: { title: string; prompt: string },
  lentTo?: Pick<ExecutionRow, "lent_to_session" | "lent_to_call">,
): Promise<BorrowedClone> {
  const { services } = context;
  const { store, owners, clock } = services;
  // A user who never starts a task has no scheduler to clear up after a killed process.
  await recoverExecutions(services);
  await pruneClones(services);

  const id = randomUUID();
  const folder = join(clonesFolder(services), id);
  const definition: Definition = {
    ...DEFAULTS,
    name: excerpt(title, TITLE_LENGTH),
    instructions: prompt,
    workspace: originalOf(source),
    verify: projectSettings(services, source).settings.verify.commands,
  };
  store.durably(() => {
    writeTask(services, id, definition, borrower);
    const event = { type: "task", name: borrower, reason: `Started for a ${borrower}` } as const;
    enqueue(services, getRoutine(store, id), event, { id, byHand: true });
    const owned = { status: "running", owner: owners.self(), started_at: timestamp(clock) } as const;
    updateRow(store, id, { task_id: id, clone: folder, ...owned, ...lentTo });
  });
  try {
    const base = await captureBase(context, source, join(folder, ".base"));
    const clone = await makeClone(context, base, folder);
    await takeBaseline(context, clone);
    updateRow(store, id, { cwd: clone.cwd, base: JSON.stringify(base), base_commit: clone.commit });
    return { id, cwd: clone.cwd };
  } catch (error) {
    await deleteTask(services, id);
    throw error;
  }
}

/** Stores what has changed in the clone as the task's patch. A note names whatever that cannot hold. */
export async function saveChanges(services: Services, { id, cwd }: BorrowedClone): Promise<void> {
  const { store } = services;
  await capturePatch(services, id, cwd).catch((error: unknown) => addNote(store, id, toFailure(error).message));
  const { base_commit } = getRow(store, id);
  if (base_commit === null) return;
  const ownCommit = ["rev-list", "-1", "--all", "--not", base_commit, "--remotes", "--tags"];
  if (await askGit({ services, signal: new AbortController().signal }, cwd, ownCommit)) {
    addNote(store, id, `Its commits are only in ${cwd}. To keep them, git fetch from there.`);
  }
}

/** Ends the task. One that holds neither a patch nor a note is deleted, with its clone. Returns whether it is kept. */
export async function returnClone(
  services: Services,
  id: string,
  ending: { status: "completed" | "interrupted"; reason: string | null },
): Promise<boolean> {
  const { store, clock } = services;
  const { patch_status, notes } = getRow(store, id);
  const isKept = patch_status !== null || notes !== "[]";
  if (isKept) updateRow(store, id, { ...ending, owner: null, stop: null, finished_at: timestamp(clock) });
  else await deleteTask(services, id);
  return isKept;
}

/** The folder goes first, so that a kill leaves a row by which the rest is found. */
export async function deleteTask({ store }: Services, id: string): Promise<void> {
  const { clone, cwd } = getRow(store, id);
  // Without its baseline, a half-removed clone is never taken for a patch that deletes files.
  if (cwd) forgetBaseline(store, cwd);
  if (clone) await removeFolder(clone);
  store.transaction(() => {
    store.run("DELETE FROM executions WHERE id = ?", id);
    store.run("DELETE FROM routines WHERE id = ?", id);
  });
}
