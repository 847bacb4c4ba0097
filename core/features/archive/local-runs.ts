import { allOf, type Store } from "../../platform/store/store.ts";
import type { Postgres } from "./postgres.ts";

const RUNS_PER_PAGE = 200;
/** An event that is longer goes alone. */
const BATCH_CHARACTERS = 1_000_000;
const BATCH_EVENTS = 2000;

/**
 * A finished run, as far as the store has it now. A reset or a rewind belongs to no run there. It is archived with the
 * run before it, which is why a finished run can gain events.
 */
export interface LocalRun {
  id: string;
  session_id: string;
  status: string;
  mode: string;
  started_at: string;
  finished_at: string;
  first_seq: number;
  last_seq: number;
  /** Where the session's next run starts. */
  next_seq: number;
  events: number;
}

type RunRow = Omit<LocalRun, "first_seq" | "last_seq" | "next_seq" | "events">;

interface EventRow {
  run_id: string;
  seq: number;
  at: string;
  type: string;
  data: unknown;
}

/** Without either, all of the store's. */
export interface Selection {
  runIds?: string[];
  sessionIds?: string[];
}

/** The `+` keeps SQLite to the session's index. */
const OF_RUN = "session_id = ?1 AND (+run_id = ?2 OR (+run_id IS NULL AND seq < ?3))";

/** The oldest first, a page at a time. A branch's copies are left out, or they would be counted twice. */
export function* finishedRuns(store: Store, { runIds, sessionIds }: Selection): Generator<LocalRun[]> {
  const { where, values } = allOf([
    ["id IN (SELECT value FROM json_each(?))", runIds && JSON.stringify(runIds)],
    ["session_id IN (SELECT value FROM json_each(?))", sessionIds && JSON.stringify(sessionIds)],
  ]);
  const sql = `SELECT id, session_id, status, mode, started_at, finished_at FROM runs
    WHERE ${where} AND finished_at IS NOT NULL AND NOT is_copy AND (started_at, id) > (?, ?)
    ORDER BY started_at, id LIMIT ${RUNS_PER_PAGE}`;
  for (let last: RunRow | undefined; ;) {
    const rows = store.all<RunRow>(sql, ...values, last?.started_at ?? "", last?.id ?? "");
    last = rows.at(-1);
    if (!last) return;
    yield rows.map((row) => measure(store, row));
  }
}

/** The runs' events, in batches of a bounded size however large a run is. */
export function* eventBatches(store: Store, runs: LocalRun[]): Generator<EventRow[]> {
  const sql = `SELECT ?2 AS run_id, seq, at, type, data FROM events
    WHERE ${OF_RUN} AND seq > ?4 AND seq <= ?5 ORDER BY seq LIMIT 1`;
  let batch: EventRow[] = [];
  let characters = 0;
  for (const { id, session_id, first_seq, last_seq, next_seq } of runs) {
    const after = (seq: number): (EventRow & { data: string }) | undefined =>
      store.get(sql, session_id, id, next_seq, seq, last_seq);
    for (let row = after(first_seq - 1); row; row = after(row.seq)) {
      batch.push({ ...row, data: JSON.parse(row.data) });
      characters += row.data.length;
      if (characters < BATCH_CHARACTERS && batch.length < BATCH_EVENTS) continue;
      yield batch;
      [batch, characters] = [[], 0];
    }
  }
  if (batch.length > 0) yield batch;
}

function measure(store: Store, run: RunRow): LocalRun {
  const ownSql = "SELECT count(*) AS events, min(seq) AS first, max(seq) AS last FROM events WHERE run_id = ?";
  const own = store.get(ownSql, run.id) as { events: number; first: number; last: number };
  const nextSql =
    "SELECT seq FROM events WHERE session_id = ? AND seq > ? AND type = 'run.started' ORDER BY seq LIMIT 1";
  const next_seq = store.get<{ seq: number }>(nextSql, run.session_id, own.first)?.seq ?? Number.MAX_SAFE_INTEGER;
  const markersSql = `SELECT count(*) AS events, max(seq) AS last FROM events INDEXED BY events_by_session
    WHERE session_id = ? AND seq > ? AND seq < ? AND run_id IS NULL`;
  const markers = store.get(markersSql, run.session_id, own.first, next_seq) as { events: number; last: number | null };
  const last_seq = Math.max(own.last, markers.last ?? 0);
  return { ...run, first_seq: own.first, last_seq, next_seq, events: own.events + markers.events };
}

export interface PendingRun extends LocalRun {
  /** What the archive has of it. */
  held?: { status: string; events: number };
}

/**
 * Those of `runs` that the archive does not hold whole. It counts the very rows, and no mark on either side, so the
 * answer is right for a database that was emptied, restored or swapped for another.
 */
export async function pendingRuns(postgres: Postgres, runs: LocalRun[]): Promise<PendingRun[]> {
  const rows = await postgres.all<{ id: string; status: string; events: number }>(
    `SELECT id, status, (SELECT count(*) FROM palyra.events WHERE run_id = runs.id)::integer AS events
      FROM palyra.runs WHERE id = ANY ($1)`,
    runs.map(({ id }) => id),
  );
  const held = new Map(rows.map((row) => [row.id, row]));
  return runs.map((run) => ({ ...run, held: held.get(run.id) })).filter(isPending);
}

function isPending({ held, status, events }: PendingRun): boolean {
  if (!held) return true;
  // A backup that was made in mid-run ends that run as interrupted. The original has its true end.
  return held.status === status ? held.events < events : status !== "interrupted";
}
