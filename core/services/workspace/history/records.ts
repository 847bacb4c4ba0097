import { randomUUID } from "node:crypto";
import { timestamp } from "../../../base/clock.ts";
import { excerpt } from "../../../base/text.ts";
import type { Store } from "../../../platform/store/store.ts";
import type { GitChange } from "../../../schema/workspace/git-change.ts";
import type { Gap } from "../../../schema/workspace/result.ts";
import { type Change, isVersion, type State } from "../version.ts";
import type { Workspace } from "../workspace.ts";
import { saveContents } from "./contents.ts";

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
  /** The JSON list of what a command did, or may have done, that its changes do not hold. */
  gaps: string;
  /** The JSON list of what a command read, and of which it may have left the only copy in another file. */
  sources: string;
  /** When a command started, by the system's clock, if the ignored folders have yet to be checked for its changes. */
  unchecked_since: number | null;
  /** Of one that is `undone`: whether the undo left some of it. */
  partly_undone: number;
  created_at: string;
  finished_at: string | null;
}

export interface RecordedChange extends Change<State> {
  throughEditor?: boolean;
  /** It is known to be this patch's work. A command's other changes may be somebody else's. Format 4 did not record it. */
  attributed?: boolean;
}

export interface OtherChange extends RecordedChange {
  kind: PatchRecord["kind"];
}

/** A file or folder as a command found it. */
export interface Source {
  path: string;
  stamp: string;
}

export interface Heading {
  /** Chosen by a caller that must store a reference to the patch before it is written. */
  id?: string;
  kind: PatchRecord["kind"];
  title: string;
  /** The real path of the folder that the user was in. An undo there finds the patch, whatever its root. */
  askedIn?: string;
  /** The tool call that makes it, and as JSON what that returns once it is applied. A resumed run looks these up. */
  call?: { id: string; result: string };
  undoes?: string[];
  /** What it does to the repository's refs and index. */
  git?: GitChange[];
  gaps?: Gap[];
  sources?: Source[];
  uncheckedSince?: number;
}

interface FileRow {
  path: string;
  moved_from: string | null;
  before_mode: number | null;
  before_sha256: string;
  after_mode: number | null;
  after_sha256: string;
  through_editor: number;
  attributed: number | null;
}

const MAX_TITLE_LENGTH = 200;

/** A row of `patches` for a command that is not known to have changed anything. */
export const IS_EMPTY = `(gaps = '[]' AND NOT EXISTS (SELECT 1 FROM patch_files WHERE patch_seq = seq)
  AND NOT EXISTS (SELECT 1 FROM patch_git_changes WHERE patch_seq = seq))`;

/** Adds a patch as `writing`. */
export function openPatch(
  workspace: Workspace,
  root: string,
  heading: Heading,
  changes: RecordedChange[],
): PatchRecord {
  const { store, owners, clock } = workspace.services;
  const { id = randomUUID() } = heading;
  return store.transaction(() => {
    store.run(
      `INSERT INTO patches (id, root, kind, title, session_id, run_id, status, owner, undoes, gaps, sources, unchecked_since, asked_in, call_id, call_result, created_at)
        VALUES (?, ?, ?, ?, ?, ?, 'writing', ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
      id,
      root,
      heading.kind,
      excerpt(heading.title, MAX_TITLE_LENGTH),
      workspace.origin?.sessionId ?? null,
      workspace.origin?.runId ?? null,
      owners.self(),
      JSON.stringify(heading.undoes ?? []),
      JSON.stringify(heading.gaps ?? []),
      JSON.stringify(heading.sources ?? []),
      heading.uncheckedSince ?? null,
      heading.askedIn ?? null,
      heading.call?.id ?? null,
      heading.call?.result ?? null,
      timestamp(clock),
    );
    const patch = getPatch(store, id) as PatchRecord;
    saveChanges(store, patch, changes);
    saveGitChanges(store, patch, heading.git ?? []);
    return patch;
  });
}

export function saveChanges(store: Store, patch: PatchRecord, changes: RecordedChange[]): void {
  // An undo merges from what the patch wrote. A command's contents are stored already, with its snapshots.
  saveContents(store, changes.map(({ after }) => after).filter(isVersion));
  for (const { path, movedFrom, before, after, throughEditor, attributed } of changes) {
    store.run(
      `INSERT OR REPLACE INTO patch_files
        (patch_seq, path, moved_from, before_mode, before_sha256, after_mode, after_sha256, through_editor, attributed)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`,
      patch.seq,
      path,
      movedFrom ?? null,
      before?.mode ?? null,
      before?.sha256 ?? null,
      after?.mode ?? null,
      after?.sha256 ?? null,
      throughEditor ? 1 : 0,
      attributed ? 1 : 0,
    );
  }
}

/** Replaces those that the patch had. */
export function saveGitChanges(store: Store, { seq }: PatchRecord, changes: GitChange[]): void {
  const sql = "INSERT INTO patch_git_changes (patch_seq, name, before, after, attributed) VALUES (?, ?, ?, ?, ?)";
  store.run("DELETE FROM patch_git_changes WHERE patch_seq = ?", seq);
  for (const { name, before, after, attributed } of changes)
    store.run(sql, seq, name, before, after, attributed ? 1 : 0);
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

export function markPartlyUndone(store: Store, ids: string[], isPartial: boolean): void {
  const sql = "UPDATE patches SET partly_undone = ? WHERE id IN (SELECT value FROM json_each(?))";
  store.run(sql, isPartial ? 1 : 0, JSON.stringify(ids));
}

/** Notes that a run's undo took back only some hunks of `paths`, so that a later one looks at them again. */
export function markPartial(store: Store, runId: string, paths: string[]): void {
  const sql = `UPDATE patch_files SET is_partial = true
    WHERE patch_seq IN (SELECT seq FROM patches WHERE run_id = ?) AND path IN (SELECT value FROM json_each(?))`;
  store.run(sql, runId, JSON.stringify(paths));
}

/** Adds what the check of the ignored folders found. A command that turns out to have changed nothing is forgotten. */
export function settleUnchecked(store: Store, patch: PatchRecord, found: Gap[]): void {
  const known = gapsOf(patch);
  const gaps = [...known, ...found.filter(({ what }) => !known.some((gap) => gap.what === what))];
  store.transaction(() => {
    store.run("UPDATE patches SET gaps = ?, unchecked_since = NULL WHERE seq = ?", JSON.stringify(gaps), patch.seq);
    store.run(`DELETE FROM patches WHERE seq = ? AND ${IS_EMPTY}`, patch.seq);
  });
}

export function gapsOf(patch: PatchRecord): Gap[] {
  return JSON.parse(patch.gaps) as Gap[];
}

export function sourcesOf(patch: PatchRecord): Source[] {
  return JSON.parse(patch.sources) as Source[];
}

export function undoneBy(patch: PatchRecord): string[] {
  return JSON.parse(patch.undoes) as string[];
}

export function getPatch(store: Store, id: string): PatchRecord | undefined {
  return store.get<PatchRecord>("SELECT * FROM patches WHERE id = ?", id);
}

export function changesOf(store: Store, patch: PatchRecord): RecordedChange[] {
  return store
    .all<FileRow>("SELECT * FROM patch_files WHERE patch_seq = ? ORDER BY path", patch.seq)
    .map((row) => toChange(row, patch.kind));
}

export function gitChangesOf(store: Store, { seq }: PatchRecord): GitChange[] {
  const sql = "SELECT name, before, after, attributed FROM patch_git_changes WHERE patch_seq = ? ORDER BY name";
  return store
    .all<Omit<GitChange, "attributed"> & { attributed: number }>(sql, seq)
    .map((row) => ({ ...row, attributed: row.attributed === 1 }));
}

/** The last value that the patches after `seq` are known to have given each name in git, apart from those of one run. */
export function gitValuesAfter(store: Store, seq: number, exceptRun: string | null): Map<string, string | null> {
  const sql = `SELECT name, after FROM patch_git_changes JOIN patches ON seq = patch_seq
    WHERE seq > ? AND attributed AND status <> 'rolled_back' AND (run_id IS NULL OR run_id IS NOT ?) ORDER BY seq`;
  return new Map(store.all<GitChange>(sql, seq, exceptRun).map(({ name, after }) => [name, after]));
}

/** What has happened to one file, the latest first. */
export function changesAt(store: Store, path: string, limit: number): RecordedChange[] {
  const sql = `SELECT patch_files.*, kind FROM patch_files JOIN patches ON seq = patch_seq
    WHERE path = ? AND status IN ('applied', 'undone') ORDER BY patch_seq DESC LIMIT ?`;
  return store.all<FileRow & Pick<PatchRecord, "kind">>(sql, path, limit).map((row) => toChange(row, row.kind));
}

export function lastPatchSeq(store: Store): number {
  return store.get<{ seq: number | null }>("SELECT max(seq) AS seq FROM patches")?.seq ?? 0;
}

/** What the patches after `seq` have changed, apart from those of one run: by path, the earliest first. */
export function changesAfter(store: Store, seq: number, exceptRun: string | null): Map<string, OtherChange[]> {
  const sql = `SELECT patch_files.*, kind FROM patch_files JOIN patches ON seq = patch_seq
    WHERE seq > ? AND status <> 'rolled_back' AND (run_id IS NULL OR run_id IS NOT ?) ORDER BY seq`;
  const changes = new Map<string, OtherChange[]>();
  for (const row of store.all<FileRow & Pick<PatchRecord, "kind">>(sql, seq, exceptRun)) {
    changes.set(row.path, [...(changes.get(row.path) ?? []), { ...toChange(row, row.kind), kind: row.kind }]);
  }
  return changes;
}

function toChange(row: FileRow, kind: PatchRecord["kind"]): RecordedChange {
  return {
    path: row.path,
    movedFrom: row.moved_from ?? undefined,
    before: row.before_mode === null ? null : { mode: row.before_mode, sha256: row.before_sha256 },
    after: row.after_mode === null ? null : { mode: row.after_mode, sha256: row.after_sha256 },
    throughEditor: row.through_editor === 1,
    attributed: kind !== "command" || (row.attributed === null ? undefined : row.attributed === 1),
  };
}
