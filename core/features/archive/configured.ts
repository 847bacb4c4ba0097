import { PalyraError } from "../../base/errors.ts";
import { storedSecrets } from "../../platform/secrets/credentials.ts";
import type { Services } from "../../platform/services.ts";
import { DSN_VARIABLE } from "../../schema/settings/archive.ts";
import { type Dsn, isOff, parseDsn } from "./dsn.ts";

export const WAYS_TO_NAME = `Give --postgres-dsn, or set ${DSN_VARIABLE} or archive.postgres_dsn`;

/** The archive that the user has named. `off` says that there is none, whatever a weaker source says. */
export function configuredDsn(services: Services): Dsn | "off" | undefined {
  const { env, paths } = services;
  const sources: Record<string, () => string | undefined> = {
    [`--postgres-dsn or ${DSN_VARIABLE}`]: () => env[DSN_VARIABLE],
    "The setting archive.postgres_dsn": () => services.settings().archive?.postgres_dsn,
    [`The stored secret ${DSN_VARIABLE}`]: () => storedSecrets(paths.stateRoot).get(DSN_VARIABLE),
  };
  for (const [source, read] of Object.entries(sources)) {
    const text = read()?.trim();
    if (text) return isOff(text) ? "off" : withDefaults(parseDsn(text, source), env);
  }
  return undefined;
}

export function requiredDsn(services: Services): Dsn {
  const dsn = configuredDsn(services);
  if (typeof dsn === "object") return dsn;
  const cause = dsn === "off" ? "The archive is turned off" : "No archive is configured";
  throw new PalyraError("invalid", `${cause}. ${WAYS_TO_NAME}, as in postgres://USER:PASSWORD@HOST/DATABASE.`);
}

/** A gateway's settings can be fixed while it runs. Its flag and its environment cannot. */
export function assertGivenDsnIsValid(services: Services): void {
  if (services.env[DSN_VARIABLE]?.trim()) configuredDsn(services);
}

/** What a DSN leaves out comes from the same variables as for psql. */
function withDefaults(dsn: Dsn, env: NodeJS.ProcessEnv): Dsn {
  const mode = env.PGSSLMODE?.trim();
  return {
    host: env.PGHOST || undefined,
    port: Number(env.PGPORT) || undefined,
    dbname: env.PGDATABASE || undefined,
    user: env.PGUSER || undefined,
    password: env.PGPASSWORD || undefined,
    ...(mode && !dsn.sslmode && parseDsn(`sslmode=${mode}`, "PGSSLMODE")),
    ...dsn,
  };
}
