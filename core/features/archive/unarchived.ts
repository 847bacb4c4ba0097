import { PalyraError } from "../../base/errors.ts";
import type { Services } from "../../platform/services.ts";
import type { Store } from "../../platform/store/store.ts";
import { configuredDsn, WAYS_TO_NAME } from "./configured.ts";
import { linkedAddress } from "./link.ts";
import { finishedRuns, pendingRuns } from "./local-runs.ts";
import { schemaVersion } from "./migrate.ts";
import { type Postgres, withPostgres } from "./postgres.ts";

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
