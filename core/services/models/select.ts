import { PalyraError, unlessItFails } from "../../base/errors.ts";
import { isThisMachine } from "../../base/hosts.ts";
import { BUILT_IN, type Kind, OFFICIAL_URLS, type Preset, presetOf } from "../../schema/settings/built-in-providers.ts";
import {
  type Effort,
  type ModelSettings,
  type ProviderSettings,
  ProviderTable,
} from "../../schema/settings/providers.ts";
import type { Credential } from "./auth/profiles.ts";

/** The credential of each auth profile, by its name. */
export type StoredKeys = ReadonlyMap<string, Credential>;

/** How to reach a provider's HTTP API. */
export interface Server {
  kind: Exclude<Kind, "deterministic">;
  provider: string;
  baseUrl: string;
  /** Undefined for a server that takes none. */
  key: Credential | undefined;
  /** The user's own, with names in lower case. */
  headers: Record<string, string>;
  firstByteSeconds: number;
  idleSeconds: number;
  keepAliveSeconds: number;
}

/** A model behind an HTTP API. */
export interface ApiChoice extends Server {
  /** `provider/model`. */
  name: string;
  id: string;
  /** The user's, over what is assumed of such a model. */
  settings: ModelSettings;
  effort: Exclude<Effort, "default"> | undefined;
}

export type ModelChoice = ApiChoice | { kind: "deterministic"; name: string };

/** The model that a run should use, or undefined when the user has set none up. */
export function selectModel(
  settings: ProviderSettings,
  env: NodeJS.ProcessEnv,
  requested?: string,
  stored: StoredKeys = new Map(),
): ModelChoice | undefined {
  const name =
    requested?.trim() || env.PALYRA_MODEL?.trim() || settings.model?.trim() || keyedProvider(settings, env, stored);
  if (name === undefined) return undefined;

  const [typedProvider = "", ...idParts] = name.split("/");
  const provider = findProvider(settings, typedProvider.trim(), name);
  const id = idParts.join("/").trim() || Object.keys(presetOf(provider)?.models ?? {})[0];
  if (id === undefined) {
    const wayOut = `Write it as ${provider}/MODEL. To see its models, run: palyra models discover ${provider}`;
    throw new PalyraError("invalid", `"${name}" names a provider but no model. ${wayOut}`);
  }

  const server = selectServer(settings, env, provider, stored);
  if (!server) return { kind: "deterministic", name: `${provider}/${id}` };
  const models = settings.providers[provider]?.models ?? {};
  const facts = { ...assumptionsAbout(server, id), ...models[findName(Object.keys(models), id) ?? id] };
  const effort = facts.reasoning === false ? undefined : settings.reasoning_effort;
  return {
    ...server,
    name: `${provider}/${id}`,
    id,
    settings: facts,
    effort: effort === "default" ? undefined : effort,
  };
}

/** Undefined for the offline stand-in, which has no server. */
export function selectServer(
  settings: ProviderSettings,
  env: NodeJS.ProcessEnv,
  provider: string,
  stored: StoredKeys,
): Server | undefined {
  const preset = presetOf(provider);
  const table = settings.providers[provider] ?? ProviderTable.parse({});
  const redirect = table.base_url || !preset?.urlVariable ? undefined : env[preset.urlVariable]?.trim() || undefined;
  const kind = table.kind ?? (redirect ? preset?.redirectedKind : undefined) ?? preset?.kind;
  if (kind === undefined) {
    const kinds = "openai-compatible, openai, anthropic or ollama";
    throw new PalyraError("invalid", `[providers.${provider}] needs a kind: ${kinds}.`);
  }
  if (kind === "deterministic") return undefined;

  const urlSource = (redirect && preset?.urlVariable) ?? `providers.${provider}.base_url`;
  // The vendors always need a key. Another server under their name may not.
  const needsKey =
    table.api_key_env !== undefined || (preset?.keyVariable !== undefined && !table.base_url && !redirect);
  return {
    kind,
    provider,
    baseUrl: baseUrlOf(kind, preset, table.base_url || redirect, urlSource),
    key: table.auth_profile
      ? chosenProfile(provider, table.auth_profile, stored)
      : findKey({ provider, needsKey, variable: table.api_key_env ?? preset?.keyVariable }, env, stored),
    headers: customHeaders(provider, table, env),
    firstByteSeconds: table.first_byte_timeout_seconds,
    idleSeconds: table.idle_timeout_seconds,
    keepAliveSeconds: table.keep_alive_timeout_seconds ?? table.first_byte_timeout_seconds + table.idle_timeout_seconds,
  };
}

function customHeaders(provider: string, table: ProviderTable, env: NodeJS.ProcessEnv): Record<string, string> {
  const headers = Object.entries(table.headers ?? {});
  for (const [name, variable] of Object.entries(table.header_env ?? {})) {
    const value = env[variable]?.trim();
    if (!value) {
      const wayOut = `Set the variable that providers.${provider}.header_env names in Palyra's environment.`;
      throw new PalyraError("auth", `${provider} has no value for its ${name} header. ${wayOut}`);
    }
    headers.push([name, checkedKey(value, variable)]);
  }
  return Object.fromEntries(headers.map(([name, value]) => [name.toLowerCase(), value]));
}

/** The environment wins over the store, so that one command can use another key. */
function findKey(
  { provider, needsKey, variable }: { provider: string; needsKey: boolean; variable: string | undefined },
  env: NodeJS.ProcessEnv,
  stored: StoredKeys,
): ApiChoice["key"] {
  const fromEnvironment = variable && env[variable]?.trim();
  if (fromEnvironment) return { value: checkedKey(fromEnvironment, variable), source: variable };
  const own = usableProfile(provider, stored);
  if (own) return own;
  if (!needsKey) return undefined;

  // What does not look like a variable's name may be a key, pasted in the wrong place.
  const name = /[a-z]/.test(variable ?? "") ? `the variable that providers.${provider}.api_key_env names` : variable;
  const wayOut = `Set ${name} in Palyra's environment, or run: palyra auth login ${provider}`;
  throw new PalyraError("auth", `${provider} needs an API key. ${wayOut}`);
}

/** No other credential stands in for it, since that would bill another account. */
function chosenProfile(provider: string, name: string, stored: StoredKeys): Credential {
  const credential = usableProfile(name, stored);
  if (credential) return credential;
  const cause = `providers.${provider}.auth_profile names "${name}", which does not exist.`;
  throw new PalyraError("auth", `${cause} Add it with: palyra auth profiles set ${name}`);
}

function usableProfile(name: string, stored: StoredKeys): Credential | undefined {
  const credential = stored.get(findName([...stored.keys()], name) ?? name);
  if (credential?.problem) throw new PalyraError("auth", credential.problem);
  if (credential?.value) checkedKey(credential.value, credential.source);
  return credential;
}

export function checkedKey(key: string, source: string): string {
  if (!/[^ -~]/.test(key)) return key;
  throw new PalyraError("auth", `${source} holds a line break or a character that no key has. Copy it again.`);
}

/** The models that can be used as things stand: those in the settings, and the best known of each vendor with a key. */
export function usableModels(settings: ProviderSettings, env: NodeJS.ProcessEnv, stored: StoredKeys): string[] {
  const names = [
    ...[env.PALYRA_MODEL, settings.model].filter((name) => name !== undefined),
    ...(settings.routing?.models ?? []),
    ...(settings.fallback_models ?? []),
    ...Object.entries(settings.providers).flatMap(([name, { models }]) =>
      Object.keys(models).map((id) => `${name}/${id}`),
    ),
    ...[...BUILT_IN].flatMap(([name, preset]) =>
      hasKey(name, settings, env, stored) ? Object.keys(preset.models).map((id) => `${name}/${id}`) : [],
    ),
  ];
  const usable = names.flatMap((name) => {
    // Choosing it says what is wrong with it.
    return unlessItFails(() => selectModel(settings, env, name, stored)?.name) ?? [];
  });
  return [...new Set(usable)];
}

function keyedProvider(settings: ProviderSettings, env: NodeJS.ProcessEnv, stored: StoredKeys): string | undefined {
  return [...BUILT_IN].find(([name, { local }]) => !local && hasKey(name, settings, env, stored))?.[0];
}

function hasKey(builtIn: string, settings: ProviderSettings, env: NodeJS.ProcessEnv, stored: StoredKeys): boolean {
  const provider = findProvider(settings, builtIn, builtIn);
  const variable = settings.providers[provider]?.api_key_env ?? BUILT_IN.get(builtIn)?.keyVariable;
  const profile = settings.providers[provider]?.auth_profile ?? provider;
  return findName([...stored.keys()], profile) !== undefined || Boolean(variable && env[variable]?.trim());
}

export function findProvider(settings: ProviderSettings, typed: string, model: string): string {
  const known = [...new Set([...Object.keys(settings.providers), ...BUILT_IN.keys()])];
  const provider =
    findName(Object.keys(settings.providers), typed) ??
    findName(known, typed) ??
    findName(known, typed.replace(/[ ._-]/g, ""));
  if (provider !== undefined) return provider;
  throw new PalyraError(
    "invalid",
    `The model "${model}" names no known provider. Write it as PROVIDER/MODEL with one of ${known.join(", ")}, ` +
      "or add a [providers.NAME] table to config.toml.",
  );
}

function findName(names: string[], typed: string): string | undefined {
  return names.includes(typed) ? typed : names.find((name) => name.toLowerCase() === typed.toLowerCase());
}

const OLLAMA_PORT = 11_434;

export function checkedAddress(text: string | undefined, source: string): string {
  if (text !== undefined && /^https?:\/\//i.test(text) && URL.canParse(text)) return text;
  throw new PalyraError("invalid", `Set ${source} to an http or https address, such as http://127.0.0.1:8080/v1.`);
}

/** The base URL of a provider's API, from the address that the user gave in `source`, if they gave one. */
export function baseUrlOf(kind: Kind, preset: Preset | undefined, given: string | undefined, source: string): string {
  if (!given)
    return checkedAddress((kind === preset?.kind ? preset.baseUrl : undefined) ?? OFFICIAL_URLS[kind], source);
  const address = checkedAddress(source === "OLLAMA_HOST" ? fromOllamaHost(given) : given, source);
  // A local server has two APIs, one at its root and one under /v1, and people paste either address.
  if (kind === "ollama") return address.replace(/\/v1\/?$/, "");
  return preset?.local && /^https?:\/\/[^/?]+\/?$/i.test(address) ? address.replace(/\/?$/, "/v1") : address;
}

/** Ollama's own variable may leave out the scheme and the port, and often says where to listen. */
function fromOllamaHost(host: string): string {
  const withPort = /:\d+(\/|$)/.test(host) ? host : `${host}:${OLLAMA_PORT}`;
  const address = host.includes("://") ? host : `http://${withPort}`;
  return address.replace(/\/\/(0\.0\.0\.0|(?=:))/, "//127.0.0.1");
}

/** Room for real work, in memory that a laptop has. */
export const LOCAL_CONTEXT_WINDOW = 32_768;

const SEES_AND_REASONS = /claude-(3[-.]7|[a-z]+-([4-9]|\d\d))|gpt-([5-9]|\d\d\b(?!-turbo))|gemini-(2\.5|[3-9])/i;

/** What holds for a model unless the settings say otherwise. It needs neither the catalogue nor the server. */
function assumptionsAbout({ provider, kind, baseUrl }: Server, id: string): ModelSettings {
  const preset = presetOf(provider);
  if (preset?.local || kind === "ollama") {
    // Ollama passes its cloud models on to a paid service.
    const isFree = isThisMachine(new URL(baseUrl).hostname) && !/[:-]cloud$/.test(id);
    return { context_window: LOCAL_CONTEXT_WINDOW, ...(isFree && { input_usd_per_mtok: 0, output_usd_per_mtok: 0 }) };
  }
  return {
    ...(SEES_AND_REASONS.test(id) && { vision: true, reasoning: true }),
    ...(preset && Object.hasOwn(preset.models, id) && { cost_tier: preset.models[id] }),
  };
}
