import type { Store } from "../../platform/store/store.ts";
import type { MemoryScope } from "./notes.ts";

/** `terms` are joined by spaces. They are kept with the note, since only the very same ones take it out again. */
export interface Indexed {
  seq: number;
  scope_id: number;
  terms: string;
}

export function addToIndex(store: Store, note: Indexed): void {
  store.run("INSERT INTO note_index (rowid, terms) VALUES (?, ?)", note.seq, entryOf(note));
}

export function removeFromIndex(store: Store, note: Indexed): void {
  store.run("INSERT INTO note_index (note_index, rowid, terms) VALUES ('delete', ?, ?)", note.seq, entryOf(note));
}

/** The latest notes that have all of `terms`, the newest first. */
export function notesWith(store: Store, scopes: MemoryScope[], terms: string[], limit: number): number[] {
  const inScope = ({ id }: MemoryScope): string => terms.map((term) => `"${id}:${term}"`).join(" AND ");
  // One row of JSON crosses into JavaScript many times faster than a row for each note.
  const sql = `SELECT json_group_array(rowid) AS seqs
    FROM (SELECT rowid FROM note_index WHERE note_index MATCH ? ORDER BY rowid DESC LIMIT ?)`;
  const row = store.get<{ seqs: string }>(sql, scopes.map(inScope).join(" OR "), limit);
  return JSON.parse(row?.seqs ?? "[]") as number[];
}

/** Each term names its scope, so that other workspaces' notes neither slow a search nor sway its ranking. */
function entryOf({ scope_id, terms }: Indexed): string {
  return terms.replace(/[^ ]+/g, `${scope_id}:$&`);
}
