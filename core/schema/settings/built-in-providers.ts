import { type CostTier, type ProviderSettings, ProviderTable } from "./providers.ts";

export type Kind = NonNullable<ProviderTable["kind"]>;

export interface Preset {
  kind: Kind;
  /** Where its kind's official address does not apply. */
  baseUrl?: string;
  /** Offered in model pickers, the default first. Any other id works too. */
  models: Record<string, CostTier>;
  /** Its name in the price catalogue. */
  catalogueId?: string;
  keyVariable?: string;
  urlVariable?: string;
  /** The kind of a server that `urlVariable` names, where it differs. */
  redirectedKind?: Kind;
  /** A program that the user runs. It needs no key, and has whichever models they gave it. */
  local?: boolean;
}

/** In the order in which a key alone selects them. */
export const BUILT_IN = new Map<string, Preset>([
  [
    "anthropic",
    {
      kind: "anthropic",
      models: {
        "claude-sonnet-5-5": "standard",
        "claude-opus-5-5": "premium",
        "claude-haiku-5-5": "low",
        "claude-sonnet-5-6": "standard",
        "claude-opus-5-6": "premium",
      },
      catalogueId: "anthropic",
      keyVariable: "ANTHROPIC_API_KEY",
      urlVariable: "ANTHROPIC_BASE_URL",
    },
  ],
  [
    "openai",
    {
      kind: "openai",
      models: { "gpt-6.1-sol": "standard", "gpt-6-astra": "premium", "gpt-6-luna": "low" },
      catalogueId: "openai",
      keyVariable: "OPENAI_API_KEY",
      urlVariable: "OPENAI_BASE_URL",
      redirectedKind: "openai-compatible",
    },
  ],
  [
    "openrouter",
    {
      kind: "openai-compatible",
      baseUrl: "https://openrouter.ai/api/v1",
      models: {
        "anthropic/claude-sonnet-5.5": "standard",
        "anthropic/claude-opus-5.5": "premium",
        "anthropic/claude-haiku-5.5": "low",
      },
      catalogueId: "openrouter",
      keyVariable: "OPENROUTER_API_KEY",
    },
  ],
  [
    "gemini",
    {
      kind: "openai-compatible",
      baseUrl: "https://generativelanguage.googleapis.com/v1beta/openai",
      models: { "gemini-3.8-flash": "standard", "gemini-3.5-flash-lite": "low" },
      catalogueId: "google",
      keyVariable: "GEMINI_API_KEY",
    },
  ],
  ["ollama", { kind: "ollama", models: {}, urlVariable: "OLLAMA_HOST", local: true }],
  ["lmstudio", { kind: "openai-compatible", baseUrl: "http://127.0.0.1:1234/v1", models: {}, local: true }],
  ["llamacpp", { kind: "openai-compatible", baseUrl: "http://127.0.0.1:8080/v1", models: {}, local: true }],
  ["deterministic", { kind: "deterministic", models: { default: "low" } }],
]);

export const OFFICIAL_URLS: Partial<Record<Kind, string>> = {
  anthropic: "https://api.anthropic.com",
  openai: "https://api.openai.com/v1",
  ollama: "http://127.0.0.1:11434",
};

export function presetOf(provider: string): Preset | undefined {
  return BUILT_IN.get(provider.toLowerCase());
}

/** The environment variables that hold model credentials, which child processes must not get. */
export function credentialVariables(settings: ProviderSettings): string[] {
  const builtIn = [...BUILT_IN.values()].map((preset) => preset.keyVariable);
  const configured = Object.values(settings.providers).flatMap((table) => [
    table.api_key_env,
    ...Object.values(table.header_env ?? {}),
  ]);
  const ofProfiles = Object.values(settings.auth_profiles).map((profile) => profile.env);
  return [...new Set([...builtIn, ...configured, ...ofProfiles])].filter((name) => name !== undefined);
}
