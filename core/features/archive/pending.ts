import type { LocalRun } from "./local-runs.ts";
import type { Postgres } from "./postgres.ts";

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
