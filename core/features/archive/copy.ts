import * as z from "zod";
import { redactor } from "../../platform/secrets/redact.ts";
import type { Services } from "../../platform/services.ts";
import { recoverRuns } from "../../services/sessions/runs/ownership.ts";
import { hasRun } from "../../services/sessions/runs/records.ts";
import { copyRequests } from "./copy-requests.ts";
import { RowsRefused } from "./failures.ts";
import { eventBatches, finishedRuns, type LocalRun, type PendingRun, pendingRuns } from "./local-runs.ts";
import type { Postgres } from "./postgres.ts";
import { projectMessages } from "./project.ts";
import { insertInto, originOf, toJsonb } from "./rows.ts";

const SESSIONS = `SELECT sessions.id, sessions.project, routine_id, routines.name AS routine, key, label, title, sessions.created_at
  FROM sessions LEFT JOIN routines ON routines.id = routine_id WHERE sessions.id IN (SELECT value FROM json_each(?))`;

const SESSION_COLUMNS = "id, host, binding, project, routine_id, routine, key, label, title, created_at";
const INSERT_SESSIONS = `${insertInto("sessions", SESSION_COLUMNS)}
  ON CONFLICT (id) DO UPDATE SET label = excluded.label, title = excluded.title, routine = excluded.routine`;
const INSERT_RUNS = `${insertInto("runs", "id, session_id, status, mode, started_at, finished_at")} ON CONFLICT DO NOTHING`;
const INSERT_EVENTS = `${insertInto("events", "run_id, seq, at, type, data")} ON CONFLICT DO NOTHING`;

export const Copied = z.object({
  runs: z.int(),
  events: z.int(),
  requests: z.int(),
  /** Runs that Postgres would not take. They stay in the store. */
  refused: z.array(z.object({ id: z.string(), reason: z.string() })),
});
export type Copied = z.infer<typeof Copied>;

/** Copies what the archive lacks: of all finished runs, or of those in `runIds`. */
export async function copyToArchive(services: Services, postgres: Postgres, runIds?: string[]): Promise<Copied> {
  const { store } = services;
  recoverRuns(services);
  // First, so that a reader who sees a run also sees what it cost.
  const requests = await copyRequests(store, postgres, runIds);
  const copied: Copied = { runs: 0, events: 0, requests, refused: [] };
  for (const runs of finishedRuns(store, { runIds })) await copyRuns(services, postgres, runs, copied);
  return copied;
}

/** Copies what the archive lacks of `runs`, and adds that to `tally`. A run that Postgres refuses holds up no other. */
async function copyRuns(services: Services, postgres: Postgres, runs: LocalRun[], tally: Copied): Promise<void> {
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
  const exists = ({ id }: LocalRun): boolean => hasRun(store, id);
  const idsOf = (some: LocalRun[]): string[] => some.map(({ id }) => id);
  const insert = (sql: string, rows: object[]): Promise<number> => postgres.run(sql, toJsonb(redact(rows)));

  const origin = originOf(store);
  const sessionIds = JSON.stringify(pending.map(({ session_id }) => session_id));
  const sessions = store.all<object>(SESSIONS, sessionIds).map((session) => ({ ...session, ...origin }));
  const runs = pending.filter(exists);
  if (runs.length === 0) return [];
  await postgres.run("SAVEPOINT runs");
  const endedOtherwise = runs.filter(({ held, status }) => held && held.status !== status);
  await postgres.run("DELETE FROM palyra.runs WHERE id = ANY ($1)", idsOf(endedOtherwise));
  await insert(INSERT_SESSIONS, sessions);
  await insert(INSERT_RUNS, runs);
  for (const batch of eventBatches(store, runs)) await insert(INSERT_EVENTS, batch);
  if (!runs.every(exists)) {
    // Only part of such a run was read.
    await postgres.run("ROLLBACK TO runs");
    return write(services, postgres, runs);
  }
  await projectMessages(postgres, idsOf(runs));
  return runs;
}
