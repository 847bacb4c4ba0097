import { randomUUID } from "node:crypto";
import { timestamp } from "../../clock.ts";
import type { Services } from "../../services.ts";
import type { Store } from "../../store/store.ts";
import { excerpt } from "../../wording.ts";
import type { Change, State } from "../version.ts";
import type { Workspace } from "../workspace.ts";

/** One change to a workspace: an edit, all that a command did, or an undo. */
export interface PatchRecord {
  seq: number;
  id: string;
  /** The workspace's real path. */
  root: string;
  kind: "edit" | "command" | "undo";
  title: string;
  session_id: string | null;
  run_id: string | null;
  /** `writing` is the intent: it names its `owner`, and is rolled back if that process does not finish it. */
  status: "writing" | "applied" | "undone" | "rolled_back";
  /** For an undo, the JSON list of the patches that it reverts, the latest first. */
  undoes: string;
  created_at: string;
  finished_at: string | null;
}

export interface RecordedChange extends Change<State> {
  throughEditor?: boolean;
}

export interface Heading {
  kind: PatchRecord["kind"];
  title: string;
  undoes?: string[];
}

interface FileRow {
  path: string;
  moved_from: string | null;
  before_mode: number | null;
  before_sha256: string;
  after_mode: number | null;
  after_sha256: string;
  through_editor: number;
}

const MAX_TITLE_LENGTH = 200;

/** Adds a patch as `writing`. */
export function openPatch(
  workspace: Workspace,
  root: string,
  heading: Heading,
  changes: RecordedChange[],
): PatchRecord {
  const { store, owners, clock } = workspace.services;
  const id = randomUUID();
  return store.transaction(() => {
    store.run(
      `INSERT INTO patches (id, root, kind, title, session_id, run_id, status, owner, undoes, created_at)
        VALUES (?, ?, ?, ?, ?, ?, 'writing', ?, ?, ?)`,
      id,
      root,
      heading.kind,
      excerpt(heading.title, MAX_TITLE_LENGTH),
      workspace.origin?.sessionId ?? null,
      workspace.origin?.runId ?? null,
      owners.self(),
      JSON.stringify(heading.undoes ?? []),
      timestamp(clock),
    );
    const patch = getPatch(store, id) as PatchRecord;
    saveChanges(store, patch, changes);
    return patch;
  });
}

export function saveChanges(store: Store, patch: PatchRecord, changes: RecordedChange[]): void {
  for (const { path, movedFrom, before, after, throughEditor } of changes) {
    store.run(
      `INSERT OR REPLACE INTO patch_files
        (patch_seq, path, moved_from, before_mode, before_sha256, after_mode, after_sha256, through_editor)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?)`,
      patch.seq,
      path,
      movedFrom ?? null,
      before?.mode ?? null,
      before?.sha256 ?? null,
      after?.mode ?? null,
      after?.sha256 ?? null,
      throughEditor ? 1 : 0,
    );
  }
}

/** `unflushed` says that the files were left for the system to write out in its own time. */
export function finishPatch({ services }: Workspace, patch: PatchRecord, unflushed = false): void {
  const { store, clock } = services;
  const sql = "UPDATE patches SET status = 'applied', owner = NULL, unflushed = ?, finished_at = ? WHERE seq = ?";
  store.transaction(() => {
    store.run(sql, unflushed ? 1 : 0, timestamp(clock), patch.seq);
    markUndone(store, undoneBy(patch));
  });
}

/** Undoing an undo brings back what it had undone, and so on down the chain. */
export function markUndone(store: Store, ids: string[], undone = true): void {
  for (const id of undone ? ids : ids.toReversed()) {
    const patch = getPatch(store, id);
    if (!patch || patch.status === (undone ? "undone" : "applied")) continue;
    store.run("UPDATE patches SET status = ? WHERE id = ?", undone ? "undone" : "applied", id);
    markUndone(store, undoneBy(patch), !undone);
  }
}

export function undoneBy(patch: PatchRecord): string[] {
  return JSON.parse(patch.undoes) as string[];
}

export function getPatch(store: Store, id: string): PatchRecord | undefined {
  return store.get<PatchRecord>("SELECT * FROM patches WHERE id = ?", id);
}

export function changesOf(store: Store, patch: PatchRecord): RecordedChange[] {
  return store.all<FileRow>("SELECT * FROM patch_files WHERE patch_seq = ? ORDER BY path", patch.seq).map(toChange);
}

/** What has happened to one file, the latest first. */
export function changesAt(store: Store, path: string, limit: number): RecordedChange[] {
  const sql = `SELECT patch_files.* FROM patch_files JOIN patches ON seq = patch_seq
    WHERE path = ? AND status IN ('applied', 'undone') ORDER BY patch_seq DESC LIMIT ?`;
  return store.all<FileRow>(sql, path, limit).map(toChange);
}

/** The paths that edits and undos have written since `time`, such as another session's during a command. */
export function pathsEditedSince({ store, clock }: Services, time: string): Set<string> {
  // One that is dated after now is an earlier one, from before the clock was set back.
  const sql = `SELECT path FROM patch_files WHERE patch_seq IN
    (SELECT seq FROM patches WHERE kind <> 'command' AND created_at > ? AND created_at <= ?)`;
  return new Set(store.all<{ path: string }>(sql, time, timestamp(clock)).map(({ path }) => path));
}

function toChange(row: FileRow): RecordedChange {
  return {
    path: row.path,
    movedFrom: row.moved_from ?? undefined,
    before: row.before_mode === null ? null : { mode: row.before_mode, sha256: row.before_sha256 },
    after: row.after_mode === null ? null : { mode: row.after_mode, sha256: row.after_sha256 },
    throughEditor: row.through_editor === 1,
  };
}
