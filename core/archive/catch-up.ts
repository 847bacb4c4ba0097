import type { Services } from "../services.ts";
import { lastFinishedBy } from "./changes.ts";
import { type Copied, copyToArchive } from "./copy.ts";
import type { Dsn } from "./dsn.ts";
import { migrateArchive } from "./migrate.ts";
import { withPostgres } from "./postgres.ts";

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
