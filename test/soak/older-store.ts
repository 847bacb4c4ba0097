import { renameSync, rmSync } from "node:fs";
import { migrations } from "../../core/app/migrations.ts";
import { migrate } from "../../core/platform/store/migrate.ts";
import { Store } from "../../core/platform/store/store.ts";

const TABLES = `SELECT name FROM pragma_table_list
  WHERE schema = 'main' AND type = 'table' AND name NOT LIKE 'sqlite%' AND name <> 'format'
    AND name IN (SELECT name FROM pragma_table_list WHERE schema = 'newer')`;

/** Rewrites a closed store in an older format, with all of its rows that the format has a place for. */
export function rewriteInFormat(stateRoot, version) {
  const file = `${stateRoot}/palyra.db`;
  const older = new Store(`${stateRoot}/older`);
  migrate(older, migrations.slice(0, version));
  older.exec("PRAGMA foreign_keys = OFF");
  older.run("ATTACH ? AS newer", file);
  older.transaction(() => {
    for (const { name } of older.all(TABLES)) {
      const columns = older.all("SELECT name FROM pragma_table_info(?, 'main')", name).map((row) => `"${row.name}"`);
      older.exec(`INSERT OR REPLACE INTO main.${name} (${columns.join()}) SELECT ${columns.join()} FROM newer.${name}`);
    }
  });
  // The fallback driver closes only once its statements are collected, so let go of both logs now.
  older.exec("DETACH newer; PRAGMA journal_mode = DELETE");
  older.close();
  renameSync(older.file, file);
  rmSync(`${stateRoot}/older`, { recursive: true });
  // Back to WAL mode, as an older Palyra leaves it.
  new Store(stateRoot).close();
}
