import { createHmac, randomBytes } from "node:crypto";
import { PalyraError } from "../../base/errors.ts";
import { rememberSecret, storedSecrets, storeSecret } from "../../platform/secrets/credentials.ts";
import type { Services } from "../../platform/services.ts";

/** No name that a person can give has a dot, so Palyra's own secrets have one. */
const MASTER = "palyra.signing";

/** From the environment, or else the stored one: an installed gateway has only those. */
export function secretNamed({ env, paths }: Services, name: string): string {
  const value = env[name]?.trim() || storedSecrets(paths.stateRoot).get(name);
  if (!value)
    throw new PalyraError("auth", `There is no secret ${name}. Store it with palyra routines secrets set ${name}.`);
  rememberSecret(value);
  return value;
}

export function storedSecretNames({ paths }: Services): string[] {
  return [...storedSecrets(paths.stateRoot).keys()].filter((name) => !name.includes(".")).sort();
}

/**
 * What signs a routine's webhooks, both ways, in the form of Standard Webhooks. It is derived from one key that is kept
 * with the credentials, so neither the store nor an export holds it.
 */
export function signingSecretOf(services: Services, routineId: string): string {
  const sql = "SELECT id, secret_version AS version FROM routines WHERE id = ?";
  const { id, version } = services.store.get(sql, routineId) as { id: string; version: number };
  return `whsec_${createHmac("sha256", masterKey(services)).update(`${id} ${version}`).digest("base64")}`;
}

export function rotateSigningSecret({ store }: Services, routineId: string): void {
  store.durably(() => store.run("UPDATE routines SET secret_version = secret_version + 1 WHERE id = ?", routineId));
}

function masterKey(services: Services): string {
  const stored = (): string | undefined => storedSecrets(services.paths.stateRoot).get(MASTER);
  const make = (): string => {
    const key = randomBytes(32).toString("base64url");
    storeSecret(services, MASTER, key);
    return key;
  };
  // Looked for again under the lock, or two processes would each make their own.
  return stored() ?? services.store.transaction(() => stored() ?? make());
}
