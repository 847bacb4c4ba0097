import * as z from "zod";
import { refuseInAgentShell } from "../../base/agent-shell.ts";
import { operation } from "../../platform/operation.ts";
import type { Services } from "../../platform/services.ts";
import { ArchiveState, checkArchive } from "./check.ts";
import { requiredDsn } from "./configured.ts";
import { Copied, copyToArchive } from "./copy.ts";
import { linkStore } from "./link.ts";
import { assertMigrated, migrateArchive } from "./migrate.ts";
import { type Postgres, withPostgres } from "./postgres.ts";
import { pricer } from "./prices.ts";
import { reproject as rebuild, Reprojected } from "./reproject.ts";

// No operation takes a DSN, so that no password is ever sent to a gateway. `id` is the archive's address.

export const migrate = operation({
  name: "db.migrate",
  input: z.object({}),
  output: z.object({ id: z.string(), schema_version_before: z.int(), schema_version: z.int() }),
  run: (context) =>
    changing(context, "migrate the archive", async (postgres) => {
      const { from, to } = await migrateArchive(postgres);
      linkStore(context.store, postgres.address);
      return { schema_version_before: from, schema_version: to };
    }),
});

export const check = operation({
  name: "db.check",
  input: z.object({}),
  output: ArchiveState,
  run: (context) => checkArchive(context, requiredDsn(context)),
});

export const archive = operation({
  name: "db.archive",
  input: z.object({}),
  output: Copied.extend({ id: z.string() }),
  run: (context) =>
    changing(context, "copy runs to an archive", async (postgres) => {
      await migrateArchive(postgres);
      linkStore(context.store, postgres.address);
      return copyToArchive(context, postgres);
    }),
});

/** `run_id` may be the start of an id. Without it, every run in the archive, whichever store it came from. */
export const reproject = operation({
  name: "db.reproject",
  input: z.object({ run_id: z.string().optional() }),
  output: Reprojected.extend({ id: z.string() }),
  run: (context, { run_id }) =>
    changing(context, "rebuild the archive's tables", async (postgres) => {
      await assertMigrated(postgres);
      return rebuild(postgres, pricer(context), run_id);
    }),
});

function changing<Result>(
  services: Services,
  deed: string,
  work: (postgres: Postgres) => Promise<Result>,
): Promise<Result & { id: string }> {
  refuseInAgentShell(services.env, deed);
  return withPostgres(requiredDsn(services), async (postgres) => ({ id: postgres.address, ...(await work(postgres)) }));
}
