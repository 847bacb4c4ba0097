import { PalyraError } from "../../base/errors.ts";
import type { Store } from "./store.ts";

export interface Migration {
  sql: string;
  /** Set only when older code can no longer use the store: the oldest format version that still can. */
  minCompatible?: number;
}

interface Format {
  version: number;
  min_compatible: number;
}

/** Brings the store to the last of `migrations`. A newer store is used as it is, if it says that it can be. */
export function migrate(store: Store, migrations: readonly Migration[]): void {
  const format = readFormat(store);
  if (format.min_compatible > migrations.length) {
    const message = `${store.file} was written by a newer Palyra (format ${format.version}; this one knows ${migrations.length}). Update Palyra.`;
    throw new PalyraError("unsupported", message);
  }
  if (format.version >= migrations.length) return;

  store.transaction(() => {
    store.exec(`CREATE TABLE IF NOT EXISTS format (version INTEGER NOT NULL, min_compatible INTEGER NOT NULL) STRICT;
      INSERT INTO format SELECT 0, 1 WHERE NOT EXISTS (SELECT 1 FROM format)`);
    // Read again under the lock: another process may have migrated meanwhile.
    for (const { sql, minCompatible = 1 } of migrations.slice(readFormat(store).version)) {
      store.exec(sql);
      store.run("UPDATE format SET version = version + 1, min_compatible = max(min_compatible, ?)", minCompatible);
    }
  });
}

export function readFormat(store: Store): Format {
  const exists = store.get("SELECT 1 FROM sqlite_schema WHERE name = 'format'") !== undefined;
  const stored = exists ? store.get<Format>("SELECT version, min_compatible FROM format") : undefined;
  return stored ?? { version: 0, min_compatible: 1 };
}
