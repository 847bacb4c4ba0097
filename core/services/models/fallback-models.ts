import { PalyraError, unlessItFails } from "../../base/errors.ts";
import type { Services } from "../../platform/services.ts";
import type { Model } from "../../schema/model.ts";
import { chooseModel, openModel } from "./choose.ts";
import { Breakers } from "./health.ts";

/** The models that a run may use, in the order in which to try them. */
export interface FallbackModels {
  names: string[];
  breakers: Breakers;
  open(name: string): Promise<Model>;
}

/** `preferred`, then the user's fallbacks. */
export function fallbackModelsFor(services: Services, preferred: string[]): FallbackModels {
  const fallbacks = (services.settings().fallback_models ?? []).map((typed) => fullName(services, typed));
  return {
    names: [...new Set([...preferred, ...fallbacks])],
    breakers: new Breakers(services),
    async open(name) {
      const choice = chooseModel(services, name);
      if (!choice) throw new PalyraError("invalid", `"${name}" names no model.`);
      return openModel(choice);
    },
  };
}

function fullName(services: Services, typed: string): string {
  // A fallback that cannot be used stops no run. Its turn, if that comes, says what is wrong with it.
  return unlessItFails(() => chooseModel(services, typed)?.name) ?? typed;
}
