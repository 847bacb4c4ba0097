import * as z from "zod";
import { toFailure } from "../../../base/errors.ts";
import type { Services } from "../../../platform/services.ts";
import { BUILT_IN } from "../../../schema/settings/built-in-providers.ts";
import { credentialOf, loginAdvice, loginFor, type Profile } from "./profiles.ts";

export const ProfileRecord = z.object({
  id: z.string(),
  kind: z.enum(["api-key", "env", "command", "oauth"]),
  /** The variable, the command or the authorisation server. Never a secret. */
  source: z.string().nullable(),
  /** The providers that are set to use it. */
  providers: z.array(z.string()),
  /** `unchecked`: only running the command would tell. `failed`: it was asked for a token and gave none. */
  status: z.enum(["ok", "unchecked", "missing", "expired", "failed"]),
  /** What was found and, unless it is fine, how to fix it. */
  message: z.string(),
  /** Of the access token. */
  expires_at: z.string().nullable(),
});
export type ProfileRecord = z.infer<typeof ProfileRecord>;

type Health = Pick<ProfileRecord, "status" | "message">;

/** From what is stored: it runs and contacts nothing. */
export function describeProfile(services: Services, profile: Profile): ProfileRecord {
  const { id, oauth, secrets } = profile;
  const expiry = oauth && loginFor(oauth, secrets)?.expires_at;
  return {
    id,
    ...originOf(profile),
    providers: usersOf(services, id),
    ...healthOf(services, profile),
    expires_at: expiry ? new Date(expiry).toISOString() : null,
  };
}

/** Gets a new token, as after a 401. Undefined if that works, or the profile has none to get. */
export async function refreshFailure(services: Services, profile: Profile): Promise<string | undefined> {
  const { login } = profile.secrets;
  const { tokens } = credentialOf(services, profile);
  try {
    await tokens?.get(new AbortController().signal, login?.refresh_token && login.access_token);
    return undefined;
  } catch (error) {
    return toFailure(error).message;
  }
}

export function isUsable({ status }: ProfileRecord): boolean {
  return status === "ok" || status === "unchecked";
}

function originOf({ env, command, oauth }: Profile): Pick<ProfileRecord, "kind" | "source"> {
  if (env) return { kind: "env", source: env };
  if (command) return { kind: "command", source: command };
  if (oauth) return { kind: "oauth", source: oauth.issuer ?? oauth.token_url ?? null };
  return { kind: "api-key", source: null };
}

function usersOf(services: Services, id: string): string[] {
  const tables = new Map(Object.entries(services.settings().providers));
  const names = [...new Set([...BUILT_IN.keys(), ...tables.keys()])];
  return names.filter((name) => (tables.get(name)?.auth_profile ?? name).toLowerCase() === id.toLowerCase());
}

function healthOf(services: Services, profile: Profile): Health {
  const { id, env, command, oauth, secrets } = profile;
  const { problem } = credentialOf(services, profile);
  if (problem) return { status: "missing", message: problem };
  if (command) return { status: "unchecked", message: "The command runs when a token is needed." };
  if (!oauth) return { status: "ok", message: env ? "The variable is set." : "A key is stored." };

  const { refresh_token, expires_at = Infinity } = secrets.login ?? {};
  if (refresh_token) return { status: "ok", message: "Logged in. The token is refreshed when it runs out." };
  if (services.clock.now() < expires_at) return { status: "ok", message: "Logged in, with no refresh token." };
  return { status: "expired", message: `The login to ${id} has expired. ${loginAdvice(id)}` };
}
