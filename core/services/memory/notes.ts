import { createHash, randomUUID } from "node:crypto";
import { timestamp } from "../../base/clock.ts";
import { type Page, toPage } from "../../base/page.ts";
import { findProject, foldersOf, namesOf } from "../../base/project-folders.ts";
import type { Services } from "../../platform/services.ts";
import type { Store } from "../../platform/store/store.ts";
import type { Note, NoteScope } from "../../schema/note.ts";
import { termsOf } from "./terms.ts";
import { addToIndex, type Indexed, removeFromIndex } from "./word-index.ts";

/** Stands for the user's own scope in the column `workspace`. */
const USER = "";

/** The user's notes, or those of one workspace. It has a row for as long as it holds any. */
export interface MemoryScope {
  id: number;
  notes: number;
}

/** The workspace at `cwd` and the user or, without `cwd`, every workspace too. `scope` keeps one kind. */
export interface Reach {
  cwd?: string;
  scope?: NoteScope;
}

export function scopesIn(store: Store, { cwd, scope }: Reach): MemoryScope[] {
  const sql = `SELECT id, notes FROM note_scopes
    WHERE iif(workspace = '${USER}', ?1 IS NOT 'workspace', ?2 IS NOT 'user'
      AND (?3 IS NULL OR workspace IN (SELECT value FROM json_each(?3))))`;
  // Earlier versions stored a note for the very folder that it was saved in.
  const names = cwd === undefined ? null : JSON.stringify(namesOf(foldersOf(findProject(cwd))));
  return store.all<MemoryScope>(sql, scope ?? null, scope ?? null, names);
}

/** For `IN (SELECT value FROM json_each(?))`. */
export function idsOf(scopes: MemoryScope[]): string {
  return JSON.stringify(scopes.map(({ id }) => id));
}

export function notesIn(scopes: MemoryScope[]): number {
  return scopes.reduce((sum, { notes }) => sum + notes, 0);
}

function openScope(store: Store, cwd: string, scope: NoteScope): number {
  const workspace = scope === "user" ? USER : findProject(cwd).root.main;
  const sql = `INSERT INTO note_scopes (workspace, notes) VALUES (?, 0)
    ON CONFLICT (workspace) DO UPDATE SET notes = notes RETURNING id`;
  return Number(store.get<{ id: number }>(sql, workspace)?.id);
}

function recount(store: Store, scopeId: number, change: number): void {
  store.run("UPDATE note_scopes SET notes = notes + ? WHERE id = ?", change, scopeId);
  store.run("DELETE FROM note_scopes WHERE id = ? AND notes = 0", scopeId);
}

export type StoredNote = Note & { seq: number };

/** Where notes go, and where they come from. */
export interface Origin {
  cwd: string;
  scope: NoteScope;
  file?: string;
  sessionId?: string;
}

const SELECT_NOTES = `SELECT seq, notes.id, iif(workspace = '', 'user', 'workspace') AS scope,
    nullif(workspace, '') AS workspace, text, file, session_id, created_at
  FROM notes CROSS JOIN note_scopes ON note_scopes.id = scope_id`;

/** Gives the `seq` of each text's note. One that is there already is not stored again. */
export function addNotes(
  { store, clock }: Services,
  origin: Origin,
  texts: string[],
): { seqs: number[]; added: number } {
  const { cwd, scope, file = null, sessionId = null } = origin;
  const drafts = [...new Set(texts)].map((text) => ({ text, terms: termsOf(text).join(" ") }));
  const insert = `INSERT INTO notes (id, scope_id, digest, file, session_id, created_at, terms, text)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (digest) DO NOTHING`;
  return scrubbing(store, () => {
    const scope_id = openScope(store, cwd, scope);
    const rows = drafts.map(({ text, terms }) => {
      const digest = createHash("sha256").update(`${scope_id}\0${file}\0${text}`).digest();
      const isNew = store.run(insert, randomUUID(), scope_id, digest, file, sessionId, timestamp(clock), terms, text);
      const seq = Number(store.get<{ seq: number }>("SELECT seq FROM notes WHERE digest = ?", digest)?.seq);
      return { seq, scope_id, terms, isNew };
    });
    const added = rows.filter(({ isNew }) => isNew);
    // All together, since FTS5 writes a segment whenever another kind of statement comes between.
    for (const row of added) addToIndex(store, row);
    recount(store, scope_id, added.length);
    return { seqs: rows.map(({ seq }) => seq), added: added.length };
  });
}

/** In the order of `seqs`, less any that were deleted meanwhile. */
export function readNotes(store: Store, seqs: number[]): StoredNote[] {
  return seqs.flatMap((seq) => store.get<StoredNote>(`${SELECT_NOTES} WHERE seq = ?`, seq) ?? []);
}

export function noteWithId(store: Store, id: string): StoredNote | undefined {
  return store.get<StoredNote>(`${SELECT_NOTES} WHERE notes.id = ?`, id);
}

export function listNotes(
  store: Store,
  scopes: MemoryScope[],
  limit: number,
  after = Number.MAX_SAFE_INTEGER,
): Page<Note> {
  const sql = `${SELECT_NOTES} WHERE +scope_id IN (SELECT value FROM json_each(?)) AND seq < ? ORDER BY seq DESC LIMIT ?`;
  const rows = store.all<StoredNote>(sql, idsOf(scopes), after, limit + 1);
  const { items, next } = toPage(rows, limit, ({ seq }) => String(seq));
  return { items: items.map(withoutSeq), next };
}

export function seqsIn(store: Store, scopes: MemoryScope[], filter: { file?: string; before?: string } = {}): number[] {
  const sql = `SELECT seq FROM notes WHERE scope_id IN (SELECT value FROM json_each(?))
    AND (? IS NULL OR file = ?) AND coalesce(created_at < ?, true) ORDER BY seq`;
  const { file = null, before = null } = filter;
  return store.all<{ seq: number }>(sql, idsOf(scopes), file, file, before).map(({ seq }) => seq);
}

export function withoutSeq(stored: StoredNote): Note {
  const { seq: _, ...note } = stored;
  return note;
}

const BATCH = 200;
/** As long as the pauses between SQLite's tries for a lock, so that another process's run gets its turn. */
const PAUSE_MS = 25;

/** A transaction that zeroes the space that it frees. Adding needs it too: that moves other notes' words about. */
export function scrubbing<Result>(store: Store, work: () => Result): Result {
  store.exec("PRAGMA secure_delete = ON");
  try {
    return store.durably(work);
  } finally {
    store.exec("PRAGMA secure_delete = OFF");
  }
}

/** Takes notes out of the store's files, with their words and vectors. Gives a warning if a copy had to stay. */
export async function eraseNotes({ store, clock }: Services, seqs: number[]): Promise<string[]> {
  if (seqs.length === 0) return [];
  const sql = "DELETE FROM notes WHERE seq IN (SELECT value FROM json_each(?)) RETURNING seq, scope_id, terms";
  for (let start = 0; start < seqs.length; start += BATCH) {
    if (start > 0) await clock.sleep(PAUSE_MS);
    scrubbing(store, () => {
      const erased = store.all<Indexed>(sql, JSON.stringify(seqs.slice(start, start + BATCH)));
      for (const note of erased) removeFromIndex(store, note);
      for (const note of erased) recount(store, note.scope_id, -1);
    });
  }
  // The write-ahead log still holds the pages as they were.
  if (!store.get<{ busy: number }>("PRAGMA wal_checkpoint(TRUNCATE)")?.busy) return [];
  return [`Another process is using ${store.file}, so a copy stays on disk until every Palyra has exited.`];
}
