import { PalyraError } from "../../base/errors.ts";
import type { Migration } from "../../platform/store/migrate.ts";
import type { Postgres } from "./postgres.ts";
import { archiveMigrations } from "./schema.ts";

/** SQL_ASCII keeps bytes as they come. Any other encoding would refuse some runs. */
const ENCODINGS = ["UTF8", "SQL_ASCII"];

/** Returns the versions before and after. One that is up to date needs no right to create anything. */
export async function migrateArchive(
  postgres: Postgres,
  migrations: readonly Migration[] = archiveMigrations,
): Promise<{ from: number; to: number }> {
  const found = await schemaVersion(postgres, migrations);
  if (found >= migrations.length) return { from: found, to: found };
  return postgres.writing(async () => {
    // Read again under the lock: another process may have migrated meanwhile.
    const from = await schemaVersion(postgres, migrations);
    if (from === 0) await createSchema(postgres);
    for (const { sql, minCompatible = 1 } of migrations.slice(from)) {
      await postgres.run(sql);
      const bump = "UPDATE palyra.format SET version = version + 1, min_compatible = greatest(min_compatible, $1)";
      await postgres.run(bump, minCompatible);
    }
    return { from, to: Math.max(from, migrations.length) };
  });
}

/** 0 where there is no schema. A newer one is used as it is, if it says that it can be. */
export async function schemaVersion(
  postgres: Postgres,
  migrations: readonly Migration[] = archiveMigrations,
): Promise<number> {
  // Not `to_regclass`, whose cache can miss a table that was created while this waited for the lock.
  const tables = await postgres.all("SELECT 1 FROM pg_tables WHERE schemaname = 'palyra' AND tablename = 'format'");
  if (tables.length === 0) return 0;
  const [format] = await postgres.all<{ version: number; min_compatible: number }>("SELECT * FROM palyra.format");
  if (!format) {
    const wayOut = "Restore it, or to start anew, run DROP SCHEMA palyra CASCADE there and then palyra db migrate.";
    throw new PalyraError("precondition", `The table palyra.format at ${postgres.address} is empty. ${wayOut}`);
  }
  if (format.min_compatible <= migrations.length) return format.version;
  const versions = `schema ${format.version}; this one knows ${migrations.length}`;
  const cause = `The archive at ${postgres.address} was migrated by a newer Palyra (${versions}).`;
  throw new PalyraError("unsupported", `${cause} Update Palyra.`);
}

export async function assertMigrated(postgres: Postgres): Promise<number> {
  const version = await schemaVersion(postgres);
  if (version >= archiveMigrations.length) return version;
  const state = version === 0 ? "has no archive yet" : `has schema ${version} of ${archiveMigrations.length}`;
  throw new PalyraError(
    "precondition",
    `Postgres at ${postgres.address} answers, but ${state}. Run: palyra db migrate`,
  );
}

async function createSchema(postgres: Postgres): Promise<void> {
  const { encoding, exists } = await postgres.one<{ encoding: string; exists: boolean }>(
    "SELECT current_setting('server_encoding') AS encoding, EXISTS (SELECT FROM pg_namespace WHERE nspname = 'palyra')",
  );
  if (!ENCODINGS.includes(encoding)) {
    const wayOut = "Use one made with: createdb --encoding UTF8 --template template0";
    throw new PalyraError("unsupported", `The database ${postgres.address} is in ${encoding}. ${wayOut}`);
  }
  // IF NOT EXISTS would need the right to create one, even where an administrator has made it for this user.
  if (!exists) await postgres.run("CREATE SCHEMA palyra");
  await postgres.run(`CREATE TABLE palyra.format (version integer PRIMARY KEY, min_compatible integer NOT NULL);
    INSERT INTO palyra.format VALUES (0, 1)`);
}
