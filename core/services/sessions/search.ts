import { PalyraError } from "../../base/errors.ts";
import { originalOf } from "../../base/project-folders.ts";
import type { OperationContext } from "../../platform/operation.ts";
import { rootsWithinReach } from "../../platform/remote-scope.ts";
import type { Store } from "../../platform/store/store.ts";

/** The index matches runs of three characters, so shorter words are looked for by scanning. */
const SHORTEST_INDEXED = 3;
const MAX_WORDS = 32;

const TEXT_OF_EVENT = `SELECT group_concat(value ->> 'text', ' ')
  FROM json_each(data, iif(events.type = 'user.message', '$.prompt', '$.parts'))
  WHERE 'text' IN (value ->> 'type', value ->> 'channel')`;

/** Indexes what was said since the last search. Doing it here keeps the cost out of every turn. */
function catchUp(store: Store): void {
  store.run(`INSERT INTO said (rowid, text) SELECT seq, (${TEXT_OF_EVENT}) FROM events
    WHERE seq > coalesce((SELECT rowid FROM said ORDER BY rowid DESC LIMIT 1), 0)
      AND type IN ('user.message', 'assistant.message')`);
}

/** For each word of `query`, the events in which it was said: SQL to select from, and its one value. */
export function wordsOf(store: Store, query: string): { word: string; events: string; value: string }[] {
  const words = query.trim().split(/\s+/);
  if (words.length > MAX_WORDS) {
    const message = `A search can have ${MAX_WORDS} words, and this one has ${words.length}. Leave some out.`;
    throw new PalyraError("invalid", message);
  }
  catchUp(store);
  return words.map((word) => {
    const indexed = Array.from(word).length >= SHORTEST_INDEXED;
    const inText = indexed ? "said MATCH ?" : "instr(lower(said.text), lower(?))";
    const value = indexed ? `"${word.replaceAll('"', '""')}"` : word;
    return { word, events: `said JOIN events ON seq = said.rowid WHERE ${inText}`, value };
  });
}

/** The ids of the sessions in which each word of `query` was said or names the session, the latest first. */
export function searchSessions(
  { store, caller }: OperationContext,
  query: string,
  cwd: string | undefined,
  limit: number,
): string[] {
  const conditions = wordsOf(store, query).map(({ word, events, value }) => ({
    sql: `(instr(lower(concat_ws(' ', label, key)), lower(?)) OR id IN (SELECT session_id FROM ${events}))`,
    values: [word, value],
  }));
  if (cwd) conditions.push({ sql: "project = ?", values: [originalOf(cwd)] });
  conditions.push({ sql: `routine_id IS NULL AND ${rootsWithinReach(caller)}`, values: [] });
  const where = conditions.map(({ sql }) => sql).join(" AND ");
  const sql = `SELECT id FROM sessions WHERE ${where} ORDER BY updated_at DESC, id DESC LIMIT ?`;
  return store.all<{ id: string }>(sql, ...conditions.flatMap(({ values }) => values), limit).map(({ id }) => id);
}

export function forgetSaid(store: Store, sessionId: string): void {
  store.run("DELETE FROM said WHERE rowid IN (SELECT seq FROM events WHERE session_id = ?)", sessionId);
}
