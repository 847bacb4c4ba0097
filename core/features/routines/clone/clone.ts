import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { type Base, captureBase, type CloneContext, type Revision } from "../../../services/workspace/clones/base.ts";
import { type Clone, cloneOnce } from "../../../services/workspace/clones/clone.ts";
import { clonesFolder } from "../../../services/workspace/clones/folders.ts";
import { commitOf, type GitContext } from "../../../services/workspace/clones/git.ts";
import type { Job } from "../executions/job.ts";
import { addNote, getRow, updateRow } from "../executions/rows.ts";
import { EVENT_BASE, type Routine } from "../routine.ts";

/** What a clone has to say becomes a note of the execution. */
export function cloneContextOf({ id, services, signal }: Job): CloneContext {
  const { store } = services;
  const notify = (text: string): void =>
    store.transaction(() => {
      // A copy's progress takes the place of its last.
      const subject = /^Copying .*: /.exec(text)?.[0];
      const notes = JSON.parse(getRow(store, id).notes) as string[];
      if (subject) updateRow(store, id, { notes: JSON.stringify(notes.filter((note) => !note.startsWith(subject))) });
      addNote(store, id, text);
    });
  return { services, signal, notify };
}

/** The base that `tasks start` or an earlier step has stored. */
export function storedBaseOf({ id, services }: Job): Base | undefined {
  const { base } = getRow(services.store, id);
  return base === null ? undefined : (JSON.parse(base) as Base);
}

/** Keeps the routine's revision, in the execution's own folder. */
export function captureRevision(job: Job): Promise<Base> {
  const { workspace, copy } = job.routine;
  const folder = join(createCloneFolder(job), `.base-${randomUUID().slice(0, 8)}`);
  return captureBase(cloneContextOf(job), workspace, folder, { revision: revisionOf(job), copy });
}

/** Makes a private copy of the routine's revision in `folder`. */
export function cloneRevision(job: Job, folder: string): Promise<Clone> {
  const { workspace, copy } = job.routine;
  return cloneOnce(cloneContextOf(job), workspace, folder, { revision: revisionOf(job), copy });
}

/** A further clone for an action, in the state that the run started from. It is pruned with the run's own. */
export function makeSpareClone(job: Job, purpose: string, change?: Partial<Routine>): Promise<Clone> {
  const folder = join(createCloneFolder(job), `.${purpose}-${randomUUID().slice(0, 8)}`);
  return cloneRevision(
    { ...job, routine: { ...job.routine, ...change }, commit: change?.base ? null : job.commit },
    folder,
  );
}

/** It is recorded before it exists, so that none is ever left that no row names. */
export function createCloneFolder({ id, services }: Job): string {
  const clone = join(clonesFolder(services), id);
  updateRow(services.store, id, { clone });
  return clone;
}

export function revisionOf({ routine: { base }, event, commit }: Job): Revision {
  const remote = base === EVENT_BASE ? event.github?.commit : /^origin\/(.+)/.exec(base)?.[1];
  if (remote) return { fetch: commit ?? remote };
  return commit ?? (base === EVENT_BASE ? "HEAD" : base);
}

/** Refuses a base that is mistyped. One that is fetched can be known only when it is used. */
export async function assertBase(context: GitContext, workspace: string, base: string): Promise<void> {
  if (base !== "HEAD" && base !== EVENT_BASE && !base.startsWith("origin/")) await commitOf(context, workspace, base);
}
