import * as z from "zod";
import { PalyraError, validate } from "../../../base/errors.ts";
import { pageOf } from "../../../base/page.ts";
import { operation } from "../../../platform/operation.ts";
import { editProfile } from "../../../platform/secrets/credentials.ts";
import type { Services } from "../../../platform/services.ts";
import { ProfileName, ProfileTable } from "../../../schema/settings/auth.ts";
import { editSettings } from "../../settings/edit-settings.ts";
import { checkedKey, findProvider } from "../select.ts";
import { describeProfile, ProfileRecord, refreshFailure } from "./health.ts";
import type { OAuthProfile } from "./oauth-token.ts";
import { clientName, findProfile, forgetLogin, listProfiles, type Profile, profileNamed } from "./profiles.ts";

const Named = z.object({ id: z.string().trim() });
const Secret = z.string().trim().min(1, "it is empty").max(16_384);

export const list = operation({
  name: "auth.profiles.list",
  input: z.object({}),
  output: pageOf(ProfileRecord),
  run: (context) => ({ items: listProfiles(context).map((profile) => describeProfile(context, profile)), next: null }),
});

/** `id` may also name a provider, and then stands for its profile. */
export const show = operation({
  name: "auth.profiles.show",
  input: Named,
  output: ProfileRecord.extend({ settings: ProfileTable.nullable() }),
  run(context, { id }) {
    const profile = profileNamed(context, id);
    return { ...describeProfile(context, profile), settings: context.settings().auth_profiles[profile.id] ?? null };
  },
});

/** Adds or replaces a profile: a stored `api_key`, or else the table in `settings`. */
export const set = operation({
  name: "auth.profiles.set",
  input: z.object({
    id: ProfileName,
    api_key: Secret.optional(),
    settings: z.record(z.string(), z.unknown()).optional(),
    client_secret: Secret.optional(),
    /** One that is to use it. */
    provider: z.string().trim().optional(),
  }),
  output: ProfileRecord,
  async run(context, input) {
    if (!input.api_key === !input.settings) {
      throw new PalyraError("invalid", "A profile is one of an API key, a variable, a command and an OAuth client.");
    }
    const api_key = input.api_key && checkedKey(input.api_key, "The key");
    const table = input.settings && validate(ProfileTable, input.settings, "The profile");
    const provider = input.provider && findProvider(context.settings(), input.provider, input.provider);
    const before = findProfile(context, input.id);
    const id = before?.id ?? input.id;
    const client = table?.oauth && clientName(table.oauth);
    const keepsLogin = client !== undefined && client === before?.secrets.client;

    if (before && !keepsLogin) await forgetLogin(context, before);
    editProfile(context, id, (secrets) => {
      if (!client) return api_key ? { api_key } : undefined;
      const kept = keepsLogin ? secrets : {};
      return { ...kept, client, client_secret: input.client_secret ?? kept.client_secret };
    });
    editSettings(context, (settings) => {
      if (table) settings.auth_profiles = { ...settings.auth_profiles, [id]: JSON.parse(JSON.stringify(table)) };
      else delete settings.auth_profiles?.[id];
      if (!provider) return;
      const linked = { ...settings.providers?.[provider], auth_profile: id };
      settings.providers = { ...settings.providers, [provider]: linked };
    });
    return describeProfile(context, profileNamed(context, id));
  },
});

/** `providers` are left without it. They are not moved to another credential unasked. */
export const remove = operation({
  name: "auth.profiles.delete",
  input: Named,
  output: ProfileRecord.pick({ id: true, providers: true }),
  async run(context, input) {
    const profile = findProfile(context, input.id);
    if (!profile) throw new PalyraError("not_found", `There is no auth profile "${input.id}".`);
    const { id, providers } = describeProfile(context, profile);
    await forgetLogin(context, profile);
    editProfile(context, id, () => undefined);
    editSettings(context, (settings) => delete settings.auth_profiles?.[id]);
    return { id, providers };
  },
});

/** With `refresh`, runs each command and refreshes each login, to see that they work. */
export const health = operation({
  name: "auth.profiles.health",
  input: Named.partial().extend({ refresh: z.boolean().default(false) }),
  output: pageOf(ProfileRecord),
  async run(context, { id, refresh }) {
    const check = async (profile: Profile): Promise<ProfileRecord> => {
      const failure = refresh ? await refreshFailure(context, profile) : undefined;
      const record = describeProfile(context, findProfile(context, profile.id) ?? profile);
      if (failure && record.status !== "expired") return { ...record, status: "failed", message: failure };
      const hasRun = refresh && record.status === "unchecked";
      return hasRun ? { ...record, status: "ok", message: "The command prints a token." } : record;
    };
    const profiles = id === undefined ? listProfiles(context) : [profileNamed(context, id)];
    return { items: await Promise.all(profiles.map(check)), next: null };
  },
});

/** The user is to open `url`. Without `redirect_uri` it is a device login, with a `user_code` to enter there. */
export const startOAuth = operation({
  name: "auth.oauth.start",
  input: Named.extend({ redirect_uri: z.url().optional() }),
  output: z.object({ url: z.string(), user_code: z.string().nullable() }),
  run: async (context, { id, redirect_uri }) =>
    (await import("./oauth.ts")).startLogin(context, oauthProfile(context, id), redirect_uri),
});

/** `query` is that with which the browser came back. A device login has none, and waits for the user. */
export const finishOAuth = operation({
  name: "auth.oauth.finish",
  input: Named.extend({ query: z.string().optional() }),
  output: ProfileRecord,
  async run(context, { id, query }) {
    await (await import("./oauth.ts")).finishLogin(context, oauthProfile(context, id), query);
    return describeProfile(context, profileNamed(context, id));
  },
});

function oauthProfile(services: Services, typed: string): OAuthProfile {
  const { id, oauth } = profileNamed(services, typed);
  if (!oauth) throw new PalyraError("invalid", `The auth profile ${id} is not an OAuth client.`);
  return { id, oauth };
}
