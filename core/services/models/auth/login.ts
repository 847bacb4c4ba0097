import * as z from "zod";
import { PalyraError } from "../../../base/errors.ts";
import { editProfile } from "../../../platform/secrets/credentials.ts";
import type { Services } from "../../../platform/services.ts";
import { BUILT_IN, type Kind, presetOf } from "../../../schema/settings/built-in-providers.ts";
import { type ProviderSettings, ProviderTable } from "../../../schema/settings/providers.ts";
import { editSettings } from "../../settings/edit-settings.ts";
import { chooseModel } from "../choose.ts";
import { baseUrlOf, checkedAddress, checkedKey, findProvider, selectModel } from "../select.ts";
import { findProfile, forgetLogin, profileCredentials } from "./profiles.ts";

export const Login = z.object({
  provider: z
    .string()
    .trim()
    .regex(/^[a-z][\w-]*$/i, "expected a name of letters, digits and dashes"),
  /** Without one, the provider keeps its credential, unless its address changes. */
  api_key: z.string().trim().max(16_384).optional(),
  base_url: z.string().trim().optional(),
  model: z.string().trim().optional(),
  /**
   * For a menu, where the user does not choose the provider's name. The login goes to the provider that is at
   * `base_url` already, or else to an unused name such as `custom-2`, so that no other server is replaced.
   */
  keep_other_servers: z.boolean().optional(),
});
type Login = z.infer<typeof Login>;

export const LoginResult = z.object({
  provider: z.string(),
  model: z.string(),
  /** Whether the provider had no server or models before. */
  is_new: z.boolean(),
  /** An environment variable that wins over what was just stored. */
  overridden_by: z.string().nullable(),
});

/** The provider that a login changes. `kind` is set if the login adds it. */
interface Target {
  provider: string;
  kind?: Kind;
  base_url: string | undefined;
}

export async function logIn(services: Services, input: Login): Promise<z.infer<typeof LoginResult>> {
  const key = input.api_key ? checkedKey(input.api_key, "The key") : undefined;
  const target = targetOf(services, input);
  const { provider, kind, base_url } = target;
  const movesServer = base_url !== undefined && !isAt(services, provider, base_url);
  // A credential that was meant for another address must not follow the provider to this one.
  const keepsCredential = !key && !movesServer;
  const model = resolveModel(services, target, input.model, key, keepsCredential);
  const former = unlistedDefault(services.settings());
  const is_new = !isInUse(services.settings(), provider);

  const before = findProfile(services, provider);
  const id = before?.id ?? provider;
  if (!keepsCredential) {
    if (before) await forgetLogin(services, before);
    editProfile(services, id, () => (key ? { api_key: key } : undefined));
  }
  editSettings(services, (settings) => {
    settings.model = model;
    if (!keepsCredential) {
      delete settings.auth_profiles?.[id];
      delete settings.providers?.[provider]?.auth_profile;
    }
    if (base_url) {
      const table = { ...(kind && { kind }), ...settings.providers?.[provider], base_url };
      settings.providers = { ...settings.providers, [provider]: table };
    }
    if (former && `${former.provider}/${former.id}` !== model && !(movesServer && former.provider === provider)) {
      const table = settings.providers?.[former.provider];
      const models = { ...table?.models, [former.id]: {} };
      settings.providers = { ...settings.providers, [former.provider]: { ...table, models } };
    }
  });
  return { provider, model, is_new, overridden_by: overridingVariable(services, model, key) };
}

function targetOf(services: Services, input: Login): Target {
  const settings = services.settings();
  const base_url = input.base_url ? checkedAddress(input.base_url, "the base URL") : undefined;
  const known = knownProvider(settings, input.provider);
  if (!known && !(base_url && input.model)) {
    throw new PalyraError("invalid", `${input.provider} is a new provider, so it needs a base URL and a model.`);
  }
  if (!input.api_key && !base_url && !input.model) {
    throw new PalyraError("invalid", "Give an API key, or a server's base URL.");
  }

  const kind = (known && kindOf(settings, known)) || "openai-compatible";
  const named = known ? { provider: known, base_url } : { provider: input.provider, kind, base_url };
  if (!input.keep_other_servers || !base_url) return named;

  const address = baseUrlOf(kind, presetOf(input.provider), base_url, "the base URL");
  const candidates = [known ?? [], Object.keys(settings.providers)].flat();
  const same = candidates.find((name) => kindOf(settings, name) === kind && isAt(services, name, address));
  if (same) return { provider: same, base_url: address };
  if (!known || !isInUse(settings, known)) return named;
  let number = 2;
  while (knownProvider(settings, `${known}-${number}`)) number++;
  return { provider: `${known}-${number}`, kind, base_url: address };
}

/** Selects the model as if the login were stored, so that one that would not work stores nothing. */
function resolveModel(
  services: Services,
  { provider, kind, base_url }: Target,
  id: string | undefined,
  key: string | undefined,
  keepsCredential: boolean,
): string {
  const settings = structuredClone(services.settings());
  const table = settings.providers[provider] ?? ProviderTable.parse({ kind });
  const auth_profile = keepsCredential ? table.auth_profile : undefined;
  settings.providers[provider] = { ...table, base_url: base_url ?? table.base_url, auth_profile };
  const fallback = isDefault(settings, provider) ? settings.model : undefined;
  const name = id ? `${provider}/${id}` : (fallback ?? `${provider}/${Object.keys(table.models)[0] ?? ""}`);
  const given = new Map(key ? [[provider, { value: key, source: "the login" }]] : []);
  return (
    selectModel(settings, services.env, name, keepsCredential ? profileCredentials(services) : given)?.name ?? name
  );
}

/** The default model, if no provider lists it. It would leave the pickers when another becomes the default. */
function unlistedDefault(settings: ProviderSettings): { provider: string; id: string } | undefined {
  const [, typed = "", id] = /^\s*(.+?)\s*\/\s*(.+?)\s*$/.exec(settings.model ?? "") ?? [];
  const provider = knownProvider(settings, typed);
  if (!provider || !id) return undefined;
  const listed = Object.keys({ ...presetOf(provider)?.models, ...settings.providers[provider]?.models });
  return listed.some((other) => other.toLowerCase() === id.toLowerCase()) ? undefined : { provider, id };
}

function knownProvider(settings: ProviderSettings, typed: string): string | undefined {
  const names = [...BUILT_IN.keys(), ...Object.keys(settings.providers)];
  const isKnown = names.some((name) => name.toLowerCase() === typed.toLowerCase());
  return isKnown ? findProvider(settings, typed, typed) : undefined;
}

function kindOf(settings: ProviderSettings, provider: string): Kind | undefined {
  return settings.providers[provider]?.kind ?? presetOf(provider)?.kind;
}

function isDefault(settings: ProviderSettings, provider: string): boolean {
  return settings.model?.toLowerCase().startsWith(`${provider.toLowerCase()}/`) ?? false;
}

function isInUse(settings: ProviderSettings, provider: string): boolean {
  const table = settings.providers[provider];
  return Boolean(table?.base_url) || Object.keys(table?.models ?? {}).length > 0 || isDefault(settings, provider);
}

/** Whether the provider's server is the one at `address`, however the two are spelled. */
function isAt(services: Services, provider: string, address: string): boolean {
  const settings = services.settings();
  const [preset, kind] = [presetOf(provider), kindOf(settings, provider)];
  if (!kind) return false;
  const normalized = (url: string | undefined, source: string): string =>
    new URL(baseUrlOf(kind, preset, url, source)).href.replace(/\/+$/, "");
  const [configured, variable = ""] = [settings.providers[provider]?.base_url, preset?.urlVariable];
  try {
    const current = configured ? normalized(configured, "") : normalized(services.env[variable]?.trim(), variable);
    return current === normalized(address, "");
  } catch {
    // The provider has no valid address, which this login may be about to fix.
    return false;
  }
}

function overridingVariable(services: Services, model: string, key: string | undefined): string | null {
  const choice = chooseModel(services, model);
  if (key && choice?.kind !== "deterministic" && choice?.key && choice.key.value !== key) return choice.key.source;
  const fromEnvironment = services.env.PALYRA_MODEL?.trim();
  return fromEnvironment && fromEnvironment !== model ? "PALYRA_MODEL" : null;
}
