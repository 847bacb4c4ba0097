import { editProfile, type OAuthLogin, storedProfiles } from "../../../platform/secrets/credentials.ts";
import type { Services } from "../../../platform/services.ts";
import type { OAuthClient } from "../../../schema/settings/auth.ts";
import { ModelError } from "../model-error.ts";
import { withProfileLock } from "./lock.ts";
import { loginAdvice, loginFor } from "./profiles.ts";

const RETIRED_KEPT = 4;

export interface OAuthProfile {
  id: string;
  oauth: OAuthClient;
}

/** The stored access token, refreshed if it is about to run out or was `refused`. */
export async function oauthToken(
  services: Services,
  profile: OAuthProfile,
  signal: AbortSignal,
  refused?: string,
): Promise<string> {
  const lasts = (login: OAuthLogin, until: number | undefined): boolean =>
    login.access_token !== refused && services.clock.now() < (until ?? Infinity);
  const known = currentLogin(services, profile);
  if (lasts(known, known.refresh_at)) return known.access_token;

  const refreshIfStillDue = async (): Promise<string> => {
    const login = currentLogin(services, profile);
    if (lasts(login, login.refresh_at)) return login.access_token;
    try {
      return await refresh(services, profile, login);
    } catch (error) {
      // A refresh ahead of time may fail without harm.
      if (lasts(login, login.expires_at)) return login.access_token;
      throw error;
    }
  };
  return withProfileLock(services, profile.id, refreshIfStillDue, signal);
}

/** Read each time, since any process may refresh it. */
function currentLogin({ paths }: Services, { id, oauth }: OAuthProfile): OAuthLogin {
  const login = loginFor(oauth, storedProfiles(paths.stateRoot).get(id));
  if (login) return login;
  throw new ModelError("auth", `Nobody is logged in to ${id}.`, { advice: loginAdvice(id) });
}

/** No cancel stops it: the server may have spent the old refresh token, and the new one would be lost. */
async function refresh(services: Services, profile: OAuthProfile, login: OAuthLogin): Promise<string> {
  const { id } = profile;
  if (login.refresh_token) {
    const { refreshLogin } = await import("./oauth.ts");
    const renewed = await refreshLogin(services, profile, login.refresh_token);
    const ended = { access_token: login.access_token, refresh_at: 0, expires_at: services.clock.now() };
    editProfile(services, id, (secrets) => ({
      ...secrets,
      login: renewed ?? ended,
      retired: [login.access_token, ...(secrets.retired ?? [])].slice(0, RETIRED_KEPT),
    }));
    if (renewed) return renewed.access_token;
  }
  throw new ModelError("auth", `The login to ${id} has expired.`, { advice: loginAdvice(id) });
}
