import { PalyraError } from "../../base/errors.ts";
import type { Services } from "../../platform/services.ts";
import { findProvider, type ModelChoice, selectModel } from "../../services/models/select.ts";
import { priceOf, type TokenCounts } from "../../services/models/usage.ts";

/** In US dollars, or null where the price is unknown. */
export type Pricer = (model: string, tokens: TokenCounts, at: Date) => Promise<number | null>;

/** Prices by the user's settings as they are now, else by the catalogue's price at the time of the request. */
export function pricer(services: Services): Pricer {
  const choices = new Map<string, ModelChoice | undefined>();
  return async (model, tokens, at) => {
    if (!choices.has(model)) choices.set(model, withoutKey(services, model));
    const choice = choices.get(model);
    if (!choice) return null;
    return choice.kind === "deterministic" ? 0 : priceOf(choice, tokens, at);
  };
}

/** A price needs no credential, and the machine that reprojects may have none. Undefined for a provider that it lacks. */
function withoutKey(services: Services, model: string): ModelChoice | undefined {
  const settings = services.settings();
  try {
    const provider = findProvider(settings, model.split("/")[0] ?? "", model);
    const table = settings.providers[provider];
    const providers = table ? { [provider]: { ...table, auth_profile: undefined, header_env: undefined } } : {};
    return selectModel({ ...settings, providers }, services.env, model, new Map([[provider, { source: "nowhere" }]]));
  } catch (error) {
    if (error instanceof PalyraError) return undefined;
    throw error;
  }
}
