import type { Services } from "../../platform/services.ts";
import type { Store } from "../../platform/store/store.ts";
import { recount } from "./scopes.ts";
import { type Indexed, removeFromIndex } from "./word-index.ts";

const BATCH = 200;
/** As long as the pauses between SQLite's tries for a lock, so that another process's run gets its turn. */
const PAUSE_MS = 25;

/** A transaction that zeroes the space that it frees. Adding needs it too: that moves other notes' words about. */
export function scrubbing<Result>(store: Store, work: () => Result): Result {
  store.exec("PRAGMA secure_delete = ON");
  try {
    return store.durably(work);
  } finally {
    store.exec("PRAGMA secure_delete = OFF");
  }
}

/** Takes notes out of the store's files, with their words and vectors. Gives a warning if a copy had to stay. */
export async function eraseNotes({ store, clock }: Services, seqs: number[]): Promise<string[]> {
  if (seqs.length === 0) return [];
  const sql = "DELETE FROM notes WHERE seq IN (SELECT value FROM json_each(?)) RETURNING seq, scope_id, terms";
  for (let start = 0; start < seqs.length; start += BATCH) {
    if (start > 0) await clock.sleep(PAUSE_MS);
    scrubbing(store, () => {
      const erased = store.all<Indexed>(sql, JSON.stringify(seqs.slice(start, start + BATCH)));
      for (const note of erased) removeFromIndex(store, note);
      for (const note of erased) recount(store, note.scope_id, -1);
    });
  }
  // The write-ahead log still holds the pages as they were.
  if (!store.get<{ busy: number }>("PRAGMA wal_checkpoint(TRUNCATE)")?.busy) return [];
  return [`Another process is using ${store.file}, so a copy stays on disk until every Palyra has exited.`];
}
