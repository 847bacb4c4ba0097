import { redactor } from "../approvals/redact.ts";
import type { Services } from "../services.ts";
import { RowsRefused } from "./failures.ts";
import { toJsonb } from "./json.ts";
import { eventBatches, type LocalRun } from "./local-runs.ts";
import { originOf } from "./origin.ts";
import { type PendingRun, pendingRuns } from "./pending.ts";
import type { Postgres } from "./postgres.ts";
import { projectMessages } from "./project.ts";

export interface RunsCopied {
  runs: number;
  events: number;
  refused: { id: string; reason: string }[];
}

const SESSIONS = `SELECT sessions.id, sessions.project, routine_id, routines.name AS routine, key, label, title, sessions.created_at
  FROM sessions LEFT JOIN routines ON routines.id = routine_id WHERE sessions.id IN (SELECT value FROM json_each(?))`;

/** Copies what the archive lacks of `runs`, and adds that to `tally`. A run that Postgres refuses holds up no other. */
export async function copyRuns(
  services: Services,
  postgres: Postgres,
  runs: LocalRun[],
  tally: RunsCopied,
): Promise<void> {
  // Most pages need nothing, and so no lock.
  const wanted = await pendingRuns(postgres, runs);
  const [first] = wanted;
  if (!first) return;
  try {
    const copied = await postgres.writing(async () => write(services, postgres, await pendingRuns(postgres, wanted)));
    tally.runs += copied.length;
    for (const { events, held, status } of copied) tally.events += events - (held?.status === status ? held.events : 0);
  } catch (error) {
    if (!(error instanceof RowsRefused)) throw error;
    if (wanted.length === 1) tally.refused.push({ id: first.id, reason: error.message });
    else for (const run of wanted) await copyRuns(services, postgres, [run], tally);
  }
}

/** Returns the runs that it wrote. Their sessions may be deleted at any moment before that. */
async function write(services: Services, postgres: Postgres, pending: PendingRun[]): Promise<PendingRun[]> {
  const { store } = services;
  const redact = redactor(services);
  const exists = ({ id }: LocalRun): boolean => store.get("SELECT 1 FROM runs WHERE id = ?", id) !== undefined;
  const idsOf = (some: LocalRun[]): string[] => some.map(({ id }) => id);
  const insert = (table: string, rows: object[], onConflict = "DO NOTHING"): Promise<number> =>
    postgres.run(
      `INSERT INTO palyra.${table} SELECT * FROM jsonb_populate_recordset(NULL::palyra.${table}, $1) ON CONFLICT ${onConflict}`,
      toJsonb(redact(rows)),
    );

  const origin = originOf(store);
  const sessions = store.all<object>(SESSIONS, JSON.stringify(pending.map(({ session_id }) => session_id)));
  const runs = pending.filter(exists);
  if (runs.length === 0) return [];
  await postgres.run("SAVEPOINT runs");
  const endedOtherwise = runs.filter(({ held, status }) => held && held.status !== status);
  await postgres.run("DELETE FROM palyra.runs WHERE id = ANY ($1)", idsOf(endedOtherwise));
  const renamed = "(id) DO UPDATE SET label = excluded.label, title = excluded.title, routine = excluded.routine";
  await insert(
    "sessions",
    sessions.map((session) => ({ ...session, ...origin })),
    renamed,
  );
  await insert("runs", runs);
  for (const batch of eventBatches(store, runs)) await insert("events", batch);
  if (!runs.every(exists)) {
    // Only part of such a run was read.
    await postgres.run("ROLLBACK TO runs");
    return write(services, postgres, runs);
  }
  await projectMessages(postgres, idsOf(runs));
  return runs;
}
