import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, isAbsolute, join } from "node:path";
import { migrations } from "../../core/app/migrations.ts";
import { migrate } from "../../core/platform/store/migrate.ts";
import { Store } from "../../core/platform/store/store.ts";
import { currentTestFile } from "./cleanup.ts";
import { folder } from "./folder.ts";

let template;

/**
 * Copies an empty store into a state folder that does not exist yet, in a tenth of the time that the migrations take.
 * A test that has put anything there gets the store that Palyra makes.
 */
export function seedStore({ PALYRA_STATE_ROOT: root }) {
  if (!currentTestFile() || !root || !isAbsolute(root) || existsSync(root) || !existsSync(dirname(root))) return;
  mkdirSync(root, { mode: 0o700 });
  writeFileSync(join(root, "palyra.db"), (template ??= emptyStore()));
}

function emptyStore() {
  const store = new Store(folder().root);
  migrate(store, migrations);
  store.exec("PRAGMA wal_checkpoint(TRUNCATE)");
  store.close();
  return readFileSync(store.file);
}
