import * as z from "zod";
import { timestamp } from "../../base/clock.ts";
import type { Services } from "../../platform/services.ts";
import type { Store } from "../../platform/store/store.ts";

/** How a running gateway's archiving stands. */
export const ArchiverStatus = z.object({ problem: z.string().nullable(), failing_since: z.string().nullable() });
export type ArchiverStatus = z.infer<typeof ArchiverStatus>;

/** From here on, `runs gc` knows that there is an archive, also in a shell that has no DSN. */
export function linkStore(store: Store, address: string): void {
  const sql = "INSERT INTO archive_link (id, address) VALUES (1, ?1) ON CONFLICT DO UPDATE SET address = ?1";
  store.durably(() => store.run(sql, address));
}

export function linkedAddress(store: Store): string | undefined {
  return store.get<{ address: string }>("SELECT address FROM archive_link")?.address;
}

/** Records that this process archives, and what keeps it from doing so. */
export function reportArchiverStatus({ store, owners, clock }: Services, problem: string | null): void {
  const sql = `UPDATE archive_link SET owner = ?1, problem = ?2,
    failing_since = iif(?2 IS NULL, NULL, coalesce(iif(owner = ?1, failing_since, NULL), ?3))`;
  store.run(sql, owners.self(), problem, timestamp(clock));
}

export function clearArchiverStatus(store: Store): void {
  store.run("UPDATE archive_link SET owner = NULL");
}

/** Null unless a gateway archives this store. */
export function archiverStatus({ store, owners }: Services): ArchiverStatus | null {
  const row = store.get<ArchiverStatus & { owner: string }>("SELECT * FROM archive_link WHERE owner IS NOT NULL");
  return row && owners.isAlive(row.owner) ? ArchiverStatus.parse(row) : null;
}
