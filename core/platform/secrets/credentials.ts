import { statSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { PalyraError } from "../../base/errors.ts";
import { readSettingsText, replaceFile } from "../../base/whole-files.ts";
import type { Services } from "../services.ts";

/** Times are in milliseconds since the epoch, and absent where the server gave no lifetime. */
const OAuthLogin = z.object({
  access_token: z.string(),
  refresh_token: z.string().optional(),
  refresh_at: z.number().optional(),
  expires_at: z.number().optional(),
});
export type OAuthLogin = z.infer<typeof OAuthLogin>;

const PendingLogin = z.union([
  z.object({ redirect_uri: z.string(), verifier: z.string(), state: z.string() }),
  z.object({
    device_code: z.string(),
    user_code: z.string(),
    verification_uri: z.string(),
    expires_in: z.number(),
    interval: z.number().optional(),
  }),
]);
export type PendingLogin = z.infer<typeof PendingLogin>;

const ProfileSecrets = z.looseObject({
  api_key: z.string().optional(),
  /** The OAuth client that the rest belongs to. */
  client: z.string().optional(),
  client_secret: z.string().optional(),
  login: OAuthLogin.optional(),
  pending: PendingLogin.optional(),
  /** The newest tokens that were replaced. They may still be valid, and so are still redacted. */
  retired: z.array(z.string()).optional(),
});
export type ProfileSecrets = z.infer<typeof ProfileSecrets>;

/** Loose, so that what a newer version stores survives a write by this one. */
const Credentials = z.looseObject({
  profiles: z.record(z.string(), ProfileSecrets).default({}),
  /** OAuth logins, by the server's address. */
  mcp: z.record(z.string(), z.looseObject({})).optional(),
  /** Those that routines use, by name. */
  secrets: z.record(z.string(), z.looseObject({ api_key: z.string() })).optional(),
});
type Credentials = z.infer<typeof Credentials>;

const SECRET_FIELDS = new Set(["api_key", "client_secret", "access_token", "refresh_token", "retired"]);

const unstoredSecrets = new Set<string>();

export function storedProfiles(stateRoot: string): Map<string, ProfileSecrets> {
  return new Map(Object.entries(readCredentials(stateRoot).profiles));
}

/** Replaces the profile's secrets, or with none removes them. */
export function editProfile(
  services: Services,
  id: string,
  edit: (secrets: ProfileSecrets) => ProfileSecrets | undefined,
): void {
  editCredentials(services, ({ profiles }) => {
    const secrets = edit(Object.hasOwn(profiles, id) ? { ...profiles[id] } : {});
    if (secrets) profiles[id] = secrets;
    else delete profiles[id];
  });
}

/** Has a secret redacted that only this process's memory holds. */
export function rememberSecret(secret: string): void {
  unstoredSecrets.add(secret);
}

/** Every key and token, those of MCP servers too. */
export function knownSecrets(stateRoot: string): string[] {
  return [...unstoredSecrets, ...secretsIn(readCredentials(stateRoot))];
}

function secretsIn(value: unknown): string[] {
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([name, inner]: [string, unknown]) => {
    const texts = SECRET_FIELDS.has(name) ? [inner].flat().filter((text) => typeof text === "string") : [];
    return [...texts, ...secretsIn(inner)];
  });
}

export function storedMcpLogin(stateRoot: string, url: string): object | undefined {
  return readCredentials(stateRoot).mcp?.[url];
}

/** Stores the login to an MCP server, or with none removes it. */
export function storeMcpLogin(services: Services, url: string, login: Record<string, unknown> | undefined): void {
  editCredentials(services, (credentials) => {
    if (login) credentials.mcp = { ...credentials.mcp, [url]: login };
    else delete credentials.mcp?.[url];
  });
}

export function storedSecrets(stateRoot: string): Map<string, string> {
  return new Map(
    Object.entries(readCredentials(stateRoot).secrets ?? {}).map(([name, { api_key }]) => [name, api_key]),
  );
}

/** With no value, removes it. */
export function storeSecret(services: Services, name: string, value: string | undefined): void {
  editCredentials(services, (credentials) => {
    if (value) credentials.secrets = { ...credentials.secrets, [name]: { api_key: value } };
    else delete credentials.secrets?.[name];
  });
}

function editCredentials({ store, paths: { stateRoot } }: Services, edit: (credentials: Credentials) => void): void {
  store.transaction(() => {
    const credentials = readCredentials(stateRoot);
    edit(credentials);
    replaceFile(credentialsFile(stateRoot), `${JSON.stringify(credentials, null, 2)}\n`, 0o600);
  });
}

/** Apart from the database, so that a copy of the sessions holds no key. */
function credentialsFile(stateRoot: string): string {
  return join(stateRoot, "credentials.json");
}

function readCredentials(stateRoot: string): Credentials {
  const file = credentialsFile(stateRoot);
  // Every redaction asks, and an exception for a file that is not there would be most of its cost.
  const text = statSync(file, { throwIfNoEntry: false }) && readSettingsText(file);
  if (!text) return { profiles: {} };
  try {
    return Credentials.parse(JSON.parse(text));
  } catch {
    // The parser's own message would quote the file.
    throw new PalyraError("auth", `${file} is damaged. Remove it, and run palyra auth login again.`);
  }
}
