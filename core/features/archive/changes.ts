import type { Services } from "../../platform/services.ts";
import type { Store } from "../../platform/store/store.ts";
import { type Copied, copyToArchive } from "./copy.ts";
import type { Dsn } from "./dsn.ts";
import { migrateArchive } from "./migrate.ts";
import { withPostgres } from "./postgres.ts";

/** Beyond this, comparing everything costs little more. */
const MOST_RUNS = 1000;

/** The finished runs with events after `seq`, and the runs of each session that has a marker after it. */
const CHANGED = `SELECT id FROM runs WHERE finished_at IS NOT NULL AND id IN (
    SELECT run_id FROM events NOT INDEXED WHERE seq > ?1 UNION
    SELECT id FROM runs WHERE session_id IN (SELECT session_id FROM events NOT INDEXED WHERE seq > ?1 AND run_id IS NULL))
  LIMIT ${MOST_RUNS}`;

export function newestSeq(store: Store): number {
  return store.get<{ seq: number | null }>("SELECT max(seq) AS seq FROM events")?.seq ?? 0;
}

/** Undefined where they are too many to list. */
export function runsChangedAfter(store: Store, seq: number): string[] | undefined {
  const ids = store.all<{ id: string }>(CHANGED, seq).map(({ id }) => id);
  return ids.length < MOST_RUNS ? ids : undefined;
}

/** The last run to have finished by `seq`, as a list of at most one. */
function lastFinishedBy(store: Store, seq: number): string[] {
  const sql = `SELECT run_id FROM events WHERE seq <= ? AND type = 'run.finished'
    AND NOT (SELECT is_copy FROM runs WHERE id = run_id) ORDER BY seq DESC LIMIT 1`;
  return store.all<{ run_id: string }>(sql, seq).map(({ run_id }) => run_id);
}

/** The runs that have changed since the event `seq`, up to which the archive was whole. */
export interface News {
  seq: number;
  runIds: string[];
}

/** Copies the `news`, or without any compares everything. */
export function catchUp(services: Services, dsn: Dsn, news: News | undefined, signal: AbortSignal): Promise<Copied> {
  return withPostgres(
    dsn,
    async (postgres) => {
      await migrateArchive(postgres);
      if (!news) return copyToArchive(services, postgres);
      // An archive that was emptied or restored has lost the last run that it was given, before any other.
      const last = lastFinishedBy(services.store, news.seq);
      const kept = await postgres.all("SELECT FROM palyra.runs WHERE id = ANY ($1)", last);
      return copyToArchive(services, postgres, kept.length === last.length ? news.runIds : undefined);
    },
    signal,
  );
}
