import type { Services } from "../../platform/services.ts";
import type { ModelRecord } from "../../schema/records/models.ts";
import type { CostTier } from "../../schema/settings/providers.ts";
import { chooseModel, openModel } from "./choose.ts";
import { Breakers } from "./health.ts";
import { NO_TOKENS } from "./usage.ts";

/** Few enough to stay below the higher rates of long prompts. */
const SAMPLE_TOKENS = 1000;

/** All that is known of these models, without contacting them. It loads the price catalogue. */
export async function describeModels(services: Services, names: string[]): Promise<ModelRecord[]> {
  const breakers = new Breakers(services);
  const choices = names.flatMap((name) => chooseModel(services, name) ?? []);
  return Promise.all(
    choices.map(async (choice) => {
      const model = await openModel(choice);
      const { contextWindow, maxOutputTokens } = await model.limits();
      const { vision = null, reasoning = null, cost_tier } = choice.kind === "deterministic" ? {} : choice.settings;
      const outputPrice = perMillion(await model.cost({ ...NO_TOKENS, output_tokens: SAMPLE_TOKENS }));
      return {
        id: choice.name,
        context_window: contextWindow,
        max_output_tokens: maxOutputTokens,
        vision,
        reasoning,
        input_usd_per_mtok: perMillion(await model.cost({ ...NO_TOKENS, input_tokens: SAMPLE_TOKENS })),
        output_usd_per_mtok: outputPrice,
        cost_tier: cost_tier ?? tierAt(outputPrice),
        health: breakers.healthOf(choice.name),
      };
    }),
  );
}

function perMillion(sampleCost: number | null): number | null {
  return sampleCost === null ? null : Number(((sampleCost * 1e6) / SAMPLE_TOKENS).toPrecision(6));
}

function tierAt(outputPrice: number | null): CostTier | null {
  if (outputPrice === null) return null;
  if (outputPrice <= 5) return "low";
  return outputPrice < 20 ? "standard" : "premium";
}
