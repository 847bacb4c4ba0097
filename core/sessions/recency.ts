import type { Services } from "../services.ts";

/**
 * The `updated_at` of a session that is used now. It sorts after all others, also when the clock has been set back.
 * Events and runs keep the times that they were given.
 */
export function timeOfUse({ store, clock }: Services): string {
  const now = clock.now();
  const at = (time: number): string => new Date(time).toISOString();
  const sql = "SELECT id, updated_at FROM sessions WHERE updated_at > ? ORDER BY updated_at DESC, id DESC";
  const ahead = store.all<{ id: string; updated_at: string }>(sql, at(now));
  if (!ahead[0]) return at(now);

  // A clock that is from before the first session is the one at fault, so the others' dates stay.
  const hasBegun = store.get(
    "SELECT 1 FROM sessions WHERE created_at <= ? AND rowid = (SELECT min(rowid) FROM sessions)",
    at(now),
  );
  if (!hasBegun) return at(Date.parse(ahead[0].updated_at) + 1);
  store.transaction(() => {
    for (const [place, { id }] of ahead.entries()) {
      store.run("UPDATE sessions SET updated_at = ? WHERE id = ?", at(now - place - 1), id);
    }
  });
  return at(now);
}
