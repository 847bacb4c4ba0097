import * as z from "zod";
import { PalyraError } from "../../base/errors.ts";
import type { Services } from "../../platform/services.ts";
import type { Store } from "../../platform/store/store.ts";
import { recoverRuns } from "../../services/sessions/runs/ownership.ts";
import { configuredDsn, WAYS_TO_NAME } from "./configured.ts";
import { pendingRequests } from "./copy-requests.ts";
import type { Dsn } from "./dsn.ts";
import { ArchiverStatus, archiverStatus, linkedAddress } from "./link.ts";
import { finishedRuns, pendingRuns } from "./local-runs.ts";
import { assertMigrated, schemaVersion } from "./migrate.ts";
import { type Postgres, withPostgres } from "./postgres.ts";

export const ArchiveState = z.object({
  /** Its address. */
  id: z.string(),
  server_version: z.string(),
  schema_version: z.int(),
  /** Of every store. */
  archived_runs: z.int(),
  /** Of this store. */
  pending_runs: z.int(),
  pending_requests: z.int(),
  gateway: ArchiverStatus.nullable(),
});
export type ArchiveState = z.infer<typeof ArchiveState>;

/** Changes nothing in Postgres. */
export async function checkArchive(services: Services, dsn: Dsn): Promise<ArchiveState> {
  try {
    return await withPostgres(dsn, (postgres) => stateOf(services, postgres));
  } catch (error) {
    const since = archiverStatus(services)?.failing_since;
    if (!since || !(error instanceof PalyraError)) throw error;
    const news = `The gateway has failed to archive since ${since}, and keeps trying.`;
    throw new PalyraError(error.kind, `${error.message}\n${news}`);
  }
}

async function stateOf(services: Services, postgres: Postgres): Promise<ArchiveState> {
  const { store } = services;
  const schema_version = await assertMigrated(postgres);
  const held = await postgres.one<{ server_version: string; archived_runs: number }>(
    "SELECT split_part(current_setting('server_version'), ' ', 1) AS server_version, count(*)::float8 AS archived_runs FROM palyra.runs",
  );
  recoverRuns(services);
  const pending = { pending_runs: 0, pending_requests: 0 };
  for (const runs of finishedRuns(store, {})) pending.pending_runs += (await pendingRuns(postgres, runs)).length;
  for await (const requests of pendingRequests(store, postgres)) pending.pending_requests += requests.length;
  return { id: postgres.address, schema_version, ...held, ...pending, gateway: archiverStatus(services) };
}

const SESSIONS_AT_ONCE = 200;
const WITHOUT_ARCHIVE = "To delete without an archive, give --postgres-dsn off.";

/** Asks Postgres which of these sessions are not archived yet. Throws if it cannot be reached. */
export async function unarchivedSessions(services: Services, ids: string[]): Promise<Set<string>> {
  const { store } = services;
  const dsn = configuredDsn(services);
  if (dsn === "off" || ids.length === 0) return new Set();
  if (dsn === undefined) {
    const address = linkedAddress(store);
    if (address === undefined) return new Set();
    const cause = `Nothing was deleted: this store is archived to ${address}, and there is no DSN to ask it with.`;
    throw new PalyraError("precondition", `${cause} ${WAYS_TO_NAME}. ${WITHOUT_ARCHIVE}`);
  }
  try {
    return await withPostgres(dsn, (postgres) => askArchive(store, postgres, ids));
  } catch (error) {
    if (!(error instanceof PalyraError)) throw error;
    throw new PalyraError(error.kind, `Nothing was deleted. ${error.message} ${WITHOUT_ARCHIVE}`);
  }
}

async function askArchive(store: Store, postgres: Postgres, ids: string[]): Promise<Set<string>> {
  const isEmpty = (await schemaVersion(postgres)) === 0;
  const unarchived = new Set<string>();
  for (let start = 0; start < ids.length; start += SESSIONS_AT_ONCE) {
    for (const runs of finishedRuns(store, { sessionIds: ids.slice(start, start + SESSIONS_AT_ONCE) })) {
      for (const { session_id } of isEmpty ? runs : await pendingRuns(postgres, runs)) unarchived.add(session_id);
    }
  }
  return unarchived;
}
