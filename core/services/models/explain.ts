import { PalyraError } from "../../base/errors.ts";
import type { Services } from "../../platform/services.ts";
import type { Explanation } from "../../schema/records/models.ts";
import { chooseModel, isRouted } from "./choose.ts";
import { fallbackModelsFor } from "./fallback-models.ts";
import { route } from "./routing/route.ts";

/** The model that a new session's first run would use for `prompt`, and why. */
export async function explainChoice(services: Services, prompt: string, requested?: string): Promise<Explanation> {
  const routed = isRouted(services, requested) ? await route(services, [{ type: "text", text: prompt }]) : undefined;
  const model = chooseModel(services, routed?.model ?? requested)?.name;
  if (!model) throw new PalyraError("precondition", "No model is set up. Run: palyra setup");
  const { names, breakers } = fallbackModelsFor(services, routed?.ranking ?? [model]);
  const rests = names.flatMap((name) => {
    const { resting_until, last_failure } = breakers.healthOf(name);
    return resting_until && names.length > 1 ? `${name} is tried last until ${resting_until}: ${last_failure}` : [];
  });
  return {
    model,
    complexity: routed?.complexity ?? null,
    reasons: [...(routed?.reasons ?? [originOf(services, requested)]), ...rests],
    fallbacks: names.slice(1),
  };
}

function originOf(services: Services, requested: string | undefined): string {
  if (requested?.trim()) return "It was asked for by name.";
  if (services.env.PALYRA_MODEL?.trim()) return "PALYRA_MODEL names it.";
  if (services.settings().model?.trim()) return "The setting model names it.";
  return "No model is named, and it is the default of the first provider that has a key.";
}
