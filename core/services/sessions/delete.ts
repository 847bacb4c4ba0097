import { rmSync } from "node:fs";
import { PalyraError } from "../../base/errors.ts";
import { outputFolderOf } from "../../base/state-paths.ts";
import type { Services } from "../../platform/services.ts";
import type { Store } from "../../platform/store/store.ts";
import { assertIdle, recoverRuns } from "./runs/ownership.ts";
import { QUARANTINED_RUNS } from "./runs/records.ts";
import { forgetSaid } from "./search.ts";

/** SQL for the sessions that were not used since `?1`, each with its number of runs. Callers may add conditions. */
export const UNUSED_SESSIONS = `SELECT id, (SELECT count(*) FROM runs WHERE session_id = sessions.id AND NOT is_copy) AS runs
  FROM sessions WHERE updated_at < ?1
    AND NOT EXISTS (SELECT 1 FROM runs WHERE session_id = sessions.id AND coalesce(finished_at, '9') >= ?1)
    AND NOT EXISTS (SELECT 1 ${QUARANTINED_RUNS} AND session_id = sessions.id)`;

/** Its audit records stay, and so do its patches, which can still be undone. */
export function deleteSession(services: Services, id: string): void {
  const { store, paths } = services;
  recoverRuns(services);
  store.transaction(() => {
    assertNotNeeded(store, id);
    assertIdle(store, id);
    forgetSaid(store, id);
    store.run("DELETE FROM sessions WHERE id = ?", id);
  });
  rmSync(outputFolderOf(paths, id), { recursive: true, force: true });
}

/** An execution may wait after its run has ended, as for leave to run a check. It goes on from this journal. */
function assertNotNeeded(store: Store, id: string): void {
  const sql = "SELECT coalesce(task_id, id) AS id, task_id FROM executions WHERE session_id = ? AND status = 'waiting'";
  const work = store.get<{ id: string; task_id: string | null }>(sql, id);
  if (!work) return;
  const [noun, group] = work.task_id ? ["a task", "tasks"] : ["an execution", "routines"];
  const wayOut = `Stop it first: palyra ${group} cancel ${work.id.slice(0, 8)}`;
  throw new PalyraError("precondition", `This session belongs to ${noun} that is waiting. ${wayOut}`);
}
