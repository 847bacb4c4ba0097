import { editProfile, storedProfiles } from "../../../platform/secrets/credentials.ts";
import type { Services } from "../../../platform/services.ts";
import { withProfileLock } from "./lock.ts";
import { loginFor, type Profile } from "./profiles.ts";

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
