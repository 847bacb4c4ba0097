import { unarchivedSessions } from "../features/archive/check.ts";
import type { Services } from "../platform/services.ts";
import { deleteSession, UNUSED_SESSIONS } from "../services/sessions/delete.ts";
import { lastSeq } from "../services/sessions/journal.ts";
import { recoverRuns } from "../services/sessions/runs/ownership.ts";

/** Reviewing a routine's patch shows the commands of its session, and can go on in chat from there. */
const UNUSED = `${UNUSED_SESSIONS} AND NOT EXISTS (
  SELECT 1 FROM executions WHERE session_id = sessions.id AND (patch_status = 'waiting' OR status IN ('running', 'waiting')))`;

/** Each session is its own transaction, so that other processes' runs are never held up for long. */
export async function deleteUnusedSince(
  services: Services,
  time: string,
  dryRun: boolean,
): Promise<{ sessions: number; runs: number; unarchived_sessions: number }> {
  const { store } = services;
  recoverRuns(services);
  const unused = store
    .all<{ id: string; runs: number }>(UNUSED, time)
    .map((row) => ({ ...row, seq: lastSeq(store, row.id) }));
  const unarchived = await unarchivedSessions(
    services,
    unused.map(({ id }) => id),
  );
  const deleted = unused.filter(({ id, seq }) => {
    if (unarchived.has(id)) return false;
    if (dryRun) return true;
    return store.transaction(() => {
      // Somebody may have come back to it meanwhile, if only to add a marker that the archive was not asked about.
      const isUnused = store.get(`${UNUSED} AND id = ?2`, time, id) !== undefined && lastSeq(store, id) === seq;
      if (isUnused) deleteSession(services, id);
      return isUnused;
    });
  });
  const runs = deleted.reduce((sum, session) => sum + session.runs, 0);
  return { sessions: deleted.length, runs, unarchived_sessions: unarchived.size };
}
