import { PalyraError } from "../../../base/errors.ts";
import {
  editProfile,
  type OAuthLogin,
  type ProfileSecrets,
  storedProfiles,
} from "../../../platform/secrets/credentials.ts";
import type { Services } from "../../../platform/services.ts";
import type { OAuthClient, ProfileTable } from "../../../schema/settings/auth.ts";
import { withProfileLock } from "./lock.ts";

/** What a request proves itself with. That is all that request logic knows of auth profiles. */
export interface Credential {
  /** Where it is kept, for messages. */
  source: string;
  /** A key, which does not change. */
  value?: string;
  tokens?: TokenSource;
  /** Why it cannot be used, and the way out. */
  problem?: string;
}

/** Tokens that run out. */
export interface TokenSource {
  /** Whether they can only be OAuth bearer tokens. What a command prints may as well be an API key. */
  bearerOnly: boolean;
  /** A token to use now. `refused` is one that the server has just turned down. */
  get(signal: AbortSignal, refused?: string): Promise<string>;
}

/** A way to get a credential: its table in the settings, if it has one, with its secrets. */
export interface Profile extends ProfileTable {
  id: string;
  secrets: ProfileSecrets;
}

export function listProfiles(services: Services): Profile[] {
  const tables = new Map(Object.entries(services.settings().auth_profiles));
  const stored = storedProfiles(services.paths.stateRoot);
  const withKey = [...stored.keys()].filter((id) => stored.get(id)?.api_key);
  const ids = [...new Set([...tables.keys(), ...withKey])].sort();
  return ids.map((id) => ({ id, ...tables.get(id), secrets: stored.get(id) ?? {} }));
}

export function findProfile(services: Services, typed: string): Profile | undefined {
  const profiles = listProfiles(services);
  return profiles.find(({ id }) => id === typed) ?? profiles.find(({ id }) => id.toLowerCase() === typed.toLowerCase());
}

/** The profile of that name, or else the one that the provider of that name uses. */
export function profileFor(services: Services, typed: string): Profile | undefined {
  const tables = Object.entries(services.settings().providers);
  const linked = tables.find(([name]) => name.toLowerCase() === typed.toLowerCase())?.[1].auth_profile;
  return findProfile(services, typed) ?? (linked ? findProfile(services, linked) : undefined);
}

export function profileNamed(services: Services, typed: string): Profile {
  const profile = profileFor(services, typed);
  if (profile) return profile;
  throw new PalyraError("not_found", `There is no auth profile "${typed}". See: palyra auth profiles list`);
}

/** By the profile's name. Nothing is run, loaded or contacted until a request needs a token. */
export function profileCredentials(services: Services): Map<string, Credential> {
  return new Map(listProfiles(services).map((profile) => [profile.id, credentialOf(services, profile)]));
}

export function credentialOf(services: Services, profile: Profile): Credential {
  const { id, env, command, oauth, secrets } = profile;
  const source = `the auth profile ${id}`;
  if (env) {
    const value = services.env[env]?.trim();
    // What does not look like a variable's name may be a key, pasted in the wrong place.
    const name = /[a-z]/.test(env) ? `the variable that auth_profiles.${id}.env names` : env;
    return value ? { source: env, value } : { source, problem: `Set ${name} in Palyra's environment, for ${source}.` };
  }
  if (command) {
    const get = async (signal: AbortSignal, refused?: string): Promise<string> =>
      (await import("./command-token.ts")).commandToken(services, { ...profile, command }, signal, refused);
    return { source, tokens: { bearerOnly: false, get } };
  }
  if (oauth) {
    if (!loginFor(oauth, secrets)) return { source, problem: `Nobody is logged in to ${id}. ${loginAdvice(id)}` };
    const get = async (signal: AbortSignal, refused?: string): Promise<string> =>
      (await import("./oauth-token.ts")).oauthToken(services, { id, oauth }, signal, refused);
    return { source, tokens: { bearerOnly: true, get } };
  }
  return { source: "Palyra's store (palyra auth login)", value: secrets.api_key };
}

/** Secrets are tied to the client that they are for, so that no edit of the settings sends them to another server. */
export function clientName({ issuer, token_url, client_id }: OAuthClient): string {
  return JSON.stringify([issuer, token_url, client_id]);
}

export function loginFor(client: OAuthClient, secrets: ProfileSecrets | undefined): OAuthLogin | undefined {
  return secrets?.client === clientName(client) ? secrets.login : undefined;
}

export function loginAdvice(id: string): string {
  return `Run: palyra auth login ${id}`;
}

/**
 * Removes the profile's key or tokens, and keeps what it takes to log in again.
 * Resolves to whether the authorisation server has ended the login too, or null where there was none.
 */
export function forgetLogin(services: Services, { id, oauth }: Profile): Promise<boolean | null> {
  // In turn, or a refresh that is under way would store its tokens afterwards.
  return withProfileLock(services, id, async () => {
    const login = oauth && loginFor(oauth, storedProfiles(services.paths.stateRoot).get(id));
    editProfile(services, id, ({ client, client_secret }) => (client_secret ? { client, client_secret } : undefined));
    if (!login) return null;
    return (await import("./oauth.ts")).revokeLogin(services, { id, oauth }, login);
  });
}
