import { PalyraError, toFailure } from "../../../base/errors.ts";
import { whileWriting } from "../../../base/writes-in-progress.ts";
import type { Store } from "../../../platform/store/store.ts";
import { assertChangeable, boundaryOf } from "../boundary.ts";
import { unsavedError, viewForChange } from "../buffers/view.ts";
import { type BufferChange, takeBackBuffer, toBufferChange, writeBuffer } from "../buffers/write.ts";
import { Disk, lstatIfThere } from "../disk.ts";
import { expireIfDue, saveContents } from "../history/contents.ts";
import {
  changesOf,
  finishPatch,
  openPatch,
  type PatchRecord,
  type RecordedChange,
  saveChanges,
} from "../history/records.ts";
import { arrangeOrRefuse } from "../plan/folders.ts";
import type { Plan } from "../plan/plan.ts";
import { type Change, sameState } from "../version.ts";
import type { Workspace } from "../workspace.ts";
import { announceApplied } from "./announce.ts";
import { rollBack } from "./rollback.ts";
import { survey } from "./survey.ts";
import { isFlushed, staleError, writeChanges } from "./write.ts";
import { GitWriter } from "./write-git.ts";
import { WriteLog } from "./write-log.ts";

export interface Committed {
  id: string;
  /** As they really are, after any formatting by the editor. */
  changes: RecordedChange[];
  notes: string[];
}

interface Writes {
  onDisk: Change[];
  inEditor: BufferChange[];
}

/** A write failed after the patch had begun, and all of it was taken back. */
export class RolledBack extends PalyraError {}

/** Writes all of a plan, or nothing. Call it inside a turn. */
export async function commit(workspace: Workspace, plan: Plan): Promise<Committed> {
  expireIfDue(workspace.services);
  const writes = await verify(workspace, plan);
  if (plan.git?.length) await new GitWriter(workspace, plan).verify(plan.git);
  return whileWriting(() => write(workspace, plan, writes));
}

async function write(workspace: Workspace, plan: Plan, { onDisk, inEditor }: Writes): Promise<Committed> {
  const { store } = workspace.services;
  const changes = [...onDisk, ...inEditor];
  // Saved before the first write, so that the next process can take back a half-written patch.
  const patch = store.durably(() => {
    saveContents(
      store,
      changes.flatMap(({ before }) => before ?? []),
    );
    return openPatch(workspace, plan.root, plan, changes);
  });

  const log = new WriteLog(store, patch);
  const notes = [...plan.notes];
  const sent: BufferChange[] = [];
  try {
    await writeChanges(patch, onDisk, log);
    for (const change of inEditor) {
      sent.push(change);
      const written = await writeBuffer(workspace, patch, change, plan.kind === "undo").finally(() =>
        log.noteWritten(change.path, lstatIfThere(change.path)),
      );
      notes.push(...written.notes);
      change.after = written.version;
      saveChanges(store, patch, [change]);
    }
    // Last, so that a stash entry is deleted only once its files are back.
    if (plan.git?.length) await new GitWriter(workspace, plan).write(plan.git);
    store.durably(() => {
      finishPatch(workspace, patch, !isFlushed(onDisk));
      log.clear();
      announceApplied(store, patch);
    });
  } catch (error) {
    throw await abandon(workspace, patch, log, sent, error);
  }
  return { id: patch.id, changes, notes };
}

/** Looks at every path again, since an approval may have taken hours, and picks the way that each is written. */
async function verify(workspace: Workspace, plan: Plan): Promise<Writes> {
  const boundary = boundaryOf(workspace);
  const disk = new Disk(plan.root);
  const buffered = new Map<string, BufferChange>();
  const changes: Change[] = [];
  for (const change of plan.changes) {
    const name = disk.name(change.path);
    assertChangeable(boundary, change.path, name);
    const view = await viewForChange(workspace, disk, change.path, change.before);
    if (!sameState(view.version, change.before)) throw staleError(name);
    const bufferChange = toBufferChange(workspace, change, view);
    if (bufferChange) buffered.set(change.path, bufferChange);
    else if (view.buffer?.standing === "unsaved") throw unsavedError(name);
    changes.push({ ...change, before: view.saved });
  }
  // An undo names the folders that are to go, so one that was there before the patch stays.
  const arranged = arrangeOrRefuse(disk, changes, plan.kind !== "undo");
  return { onDisk: arranged.filter(({ path }) => !buffered.has(path)), inEditor: [...buffered.values()] };
}

/** Takes a failed patch back, and returns the error that says so. */
async function abandon(
  workspace: Workspace,
  patch: PatchRecord,
  log: WriteLog,
  sent: BufferChange[],
  cause: unknown,
): Promise<PalyraError> {
  const { store } = workspace.services;
  const { kind, message } = toFailure(cause);
  try {
    for (const change of sent) await takeBackBuffer(workspace, patch, change);
    const left = await rollBack(store, patch, log, survey(patch, changesOf(store, patch), log));
    forget(store, patch);
    return new RolledBack(kind, `${message} Nothing was changed.${left}`, { cause });
  } catch (error) {
    const state = `The rollback failed too (${toFailure(error).message}), so the patch may be half applied`;
    const wayOut = `Remove the cause; the next edit, or "palyra patch list", finishes the rollback.`;
    return new PalyraError("internal", `${message} ${state}. ${wayOut}`, { cause });
  }
}

function forget(store: Store, patch: PatchRecord): void {
  try {
    store.run("DELETE FROM patches WHERE seq = ?", patch.seq);
  } catch {
    // The files are back all the same. The next turn finds nothing to take back, and closes the record.
  }
}
