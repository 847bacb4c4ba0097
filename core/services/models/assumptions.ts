import { isThisMachine } from "../../base/hosts.ts";
import { presetOf } from "../../schema/settings/built-in-providers.ts";
import type { ModelSettings } from "../../schema/settings/providers.ts";
import type { Server } from "./select.ts";

/** Room for real work, in memory that a laptop has. */
export const LOCAL_CONTEXT_WINDOW = 32_768;

const SEES_AND_REASONS = /claude-(3[-.]7|[a-z]+-([4-9]|\d\d))|gpt-([5-9]|\d\d\b(?!-turbo))|gemini-(2\.5|[3-9])/i;

/** What holds for a model unless the settings say otherwise. It needs neither the catalogue nor the server. */
export function assumptionsAbout({ provider, kind, baseUrl }: Server, id: string): ModelSettings {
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
