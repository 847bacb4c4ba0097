import { projectOf } from "../../base/project.ts";
import type { Store } from "../../platform/store/store.ts";
import type { NoteScope } from "../../schema/note.ts";

/** Stands for the user's own scope in the column `workspace`. */
const USER = "";

/** The user's notes, or those of one workspace. It has a row for as long as it holds any. */
export interface Scope {
  id: number;
  notes: number;
}

/** The workspace at `cwd` and the user or, without `cwd`, every workspace too. `scope` keeps one kind. */
export interface Reach {
  cwd?: string;
  scope?: NoteScope;
}

export function scopesIn(store: Store, { cwd, scope }: Reach): Scope[] {
  const sql = `SELECT id, notes FROM note_scopes
    WHERE iif(workspace = '${USER}', ? IS NOT 'workspace', ? IS NOT 'user' AND coalesce(workspace = ?, true))`;
  return store.all<Scope>(sql, scope ?? null, scope ?? null, cwd === undefined ? null : projectOf(cwd));
}

/** For `IN (SELECT value FROM json_each(?))`. */
export function idsOf(scopes: Scope[]): string {
  return JSON.stringify(scopes.map(({ id }) => id));
}

export function notesIn(scopes: Scope[]): number {
  return scopes.reduce((sum, { notes }) => sum + notes, 0);
}

export function openScope(store: Store, cwd: string, scope: NoteScope): number {
  const workspace = scope === "user" ? USER : projectOf(cwd);
  const sql = `INSERT INTO note_scopes (workspace, notes) VALUES (?, 0)
    ON CONFLICT (workspace) DO UPDATE SET notes = notes RETURNING id`;
  return Number(store.get<{ id: number }>(sql, workspace)?.id);
}

export function recount(store: Store, scopeId: number, change: number): void {
  store.run("UPDATE note_scopes SET notes = notes + ? WHERE id = ?", change, scopeId);
  store.run("DELETE FROM note_scopes WHERE id = ? AND notes = 0", scopeId);
}
